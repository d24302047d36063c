package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// AwaitTime is how long await_approval waits. It stays under the minute that clients allow.
const AwaitTime = 45 * time.Second

// A heldResult is the sealed result of an approved call.
type heldResult struct {
	Method  string         `json:"method"`
	Outcome Outcome        `json:"outcome"`
	Body    jsontext.Value `json:"body,omitzero"`
	Error   *wire.Error    `json:"error,omitzero"`
	Text    string         `json:"text,omitempty"`
}

// held is the result in the form that is stored, or sent to another replica.
func (r *Result) held(method string) *heldResult {
	held := &heldResult{Method: method, Outcome: r.Outcome, Error: r.Error, Text: r.Text}
	if r.Body != nil {
		held.Body = r.Body.JSON()
	}
	return held
}

func (h *heldResult) result() *Result {
	return &Result{Outcome: h.Outcome, Body: rawjson.Fields(h.Body), Error: h.Error, Text: h.Text}
}

func outcomeOf(r *approval.Request, status callstatus.Status, reason, format string, args ...any) *Result {
	return &Result{
		Outcome: Outcome{Status: status, ExecutionID: r.ID, Action: r.Action, Account: r.Account, Reason: reason},
		Text:    fmt.Sprintf(format, args...),
	}
}

func (b *Broker) approvalURL(r *approval.Request) string {
	return b.opts.PublicURL + "/approvals/" + r.ID
}

func (b *Broker) pending(r *approval.Request) *Result {
	who := "Show the user this link, where they can read the exact call and approve or deny it:"
	for _, d := range r.Demands {
		if len(d.Approvers) > 0 || r.Caller.Unattended() {
			who = "An approver must open this link to read the exact call and approve or deny it:"
		}
	}
	expires := r.Expires.UTC().Truncate(time.Second)
	result := outcomeOf(r, callstatus.PendingApproval, ReasonRequireApproval,
		"Not run yet: %s is waiting for approval. %s\n%s\nApproving runs the call once, so do not send it again or change it. "+
			"Call await_approval with execution_id %q to get its result. The request expires at %s.",
		r.Action, who, b.approvalURL(r), r.ID, expires.Format(time.RFC3339))
	if r.Source == policy.SourceRiskRose || r.Source == policy.SourcePin {
		result.Held = r.Description
		result.Text += "\n" + result.Held
	}
	result.ApprovalURL = b.approvalURL(r)
	result.ExpiresAt = expires
	return result
}

// outcome is a request as its requester is told of it. The method is known once the call has run.
// If the context's memory lease has no room for the result, the error is its refusal.
func (b *Broker) outcome(ctx context.Context, r *approval.Request) (_ *Result, method string, _ error) {
	switch r.Status {
	case callstatus.Pending:
		return b.pending(r), "", nil
	case callstatus.Running:
		result := outcomeOf(
			r,
			callstatus.PendingApproval,
			ReasonRunning,
			"%s was approved and is running. Do not send it again. Call await_approval with execution_id %q to get its result.",
			r.Action,
			r.ID,
		)
		result.ApprovalURL = b.approvalURL(r)
		return result, "", nil
	case callstatus.Denied:
		note := ""
		if r.Note != "" {
			note = fmt.Sprintf(" Their note: %q.", r.Note)
		}
		return outcomeOf(
			r,
			callstatus.Denied,
			ReasonDenied,
			"Not run: %s was denied by %s.%s Do not send it again unless the user asks you to.",
			r.Action,
			r.DeniedBy,
			note,
		), "", nil
	case callstatus.Expired:
		return outcomeOf(r, callstatus.Denied, ReasonExpired, "Not run: nobody approved %s before the request expired. "+
			"If it is still wanted, use call_connector with again: true.", r.Action), "", nil
	case callstatus.Cancelled:
		return outcomeOf(r, callstatus.Denied, ReasonCancelled, "Not run: the request for %s was cancelled, because %s. "+
			"If it is still wanted, use call_connector with again: true.", r.Action, r.Note), "", nil
	}
	if !r.Dropped {
		if err := memory.From(ctx).Take(ctx, r.ResultSize*storedResultWeight, 0); err != nil {
			return nil, "", err
		}
	}
	sealed, err := b.approvals.Result(ctx, r)
	if errors.Is(err, store.ErrNotFound) && r.Answered() {
		const why = "Its result is no longer kept, because newer held calls of yours needed the room."
		return withoutResult(r, r.Status, r.Ended, why), "", nil
	}
	if errors.Is(err, store.ErrNotFound) {
		why := cmp.Or(r.Note, "It was approved and may have been sent, but no result was recorded.")
		return outcomeOf(r, callstatus.Unknown, ReasonDownstream, "The outcome of %s is unknown. %s "+
			"It may have taken effect, so do not send it again: check with a read, or ask the user.", r.Action, why), "", nil
	}
	var held heldResult
	if err == nil {
		err = json.Unmarshal(sealed, &held, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	return b.guardStored(r, held.result()), held.Method, err
}

// withoutResult tells how an approved call ended, where its result is not to be had. Why is a sentence.
func withoutResult(r *approval.Request, status callstatus.Status, ended time.Time, why string) *Result {
	if status == callstatus.OK {
		return outcomeOf(r, callstatus.OK, ReasonDropped, "%s was approved, ran once and succeeded at %s. %s "+
			"Do not send it again: use a read if you need to see what it did.", r.Action, timeOf(ended), why)
	}
	return outcomeOf(r, callstatus.Error, ReasonDropped, "%s was approved, and ended in an error at %s. %s "+
		"It may have taken effect, so check with a read before you send it again.", r.Action, timeOf(ended), why)
}

// Await waits up to patience for one of the caller's requests to end, and returns it as it then stands, as the result
// of a tool. The caller is judged as they then stand too. If they have too many waits open, it returns memory.ErrCallerBusy.
func (b *Broker) Await(ctx context.Context, caller *policy.Caller, id string, patience time.Duration) (*Result, error) {
	listening := ctx // a client that has hung up is given nothing
	now, r, err := b.awaited(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if !r.Status.Ended() && patience > 0 {
		if err := b.waitForEnd(ctx, now, id, patience); err != nil {
			return nil, err
		}
		ctx = context.WithoutCancel(ctx)
		now, r, err = b.awaited(ctx, caller, id)
		if err != nil {
			return nil, err
		}
	}
	result, method, err := b.outcome(ctx, r)
	if memory.Refused(err) {
		return noRoomForOutcome(r, err), nil
	}
	if err != nil {
		return nil, err
	}
	if listening.Err() == nil {
		b.noteGiven(ctx, now, r, method)
	}
	return result.forTool(method), nil
}

// awaited returns the caller and one of their requests, both as they stand now.
func (b *Broker) awaited(ctx context.Context, caller *policy.Caller, id string) (*policy.Caller, *approval.Request, error) {
	r, err := b.approvals.Get(ctx, id)
	now, active := b.opts.Current(caller)
	if !active {
		return nil, nil, errkind.Errorf(errkind.ErrForbidden, "your access ended while you waited: sign in again, or use another token")
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && !b.mayAwait(now, r) {
		return nil, nil, errkind.Errorf(errkind.ErrNotFound, "you have no request %.80q: leave out execution_id to list your recent ones. "+
			"An old one may have run and no longer be kept, and the audit log then has its outcome", id)
	}
	return now, r, err
}

// waitForEnd returns when the request has ended, patience has passed or ctx has ended.
func (b *Broker) waitForEnd(ctx context.Context, caller *policy.Caller, id string, patience time.Duration) error {
	ended, stop, err := b.approvals.Watch(caller, id)
	if err != nil {
		return errkind.Errorf(memory.ErrCallerBusy, "you have %d waits for approvals open, which is the limit. "+
			"The request has not ended yet, so do not send its call again: wait for it again in a minute", b.opts.MaxWaits)
	}
	defer stop()
	await(ctx, ended, patience)
	return nil
}

func (b *Broker) mayAwait(caller *policy.Caller, r *approval.Request) bool {
	_, err := b.open(caller, r.Project)
	return err == nil && r.RequestedBy(caller)
}

// ResultFor returns what an ended request came to, shaped as a tool's result, for its requester to look at. That does
// not count as giving it to the caller. It returns nil for anyone else, and while the request is open.
func (b *Broker) ResultFor(ctx context.Context, a *Approval) (result *Result, _ error) {
	if !a.Mine || !a.Status.Ended() {
		return result, nil
	}
	result, method, err := b.outcome(ctx, a.Request)
	if memory.Refused(err) {
		return noRoomForOutcome(a.Request, err), nil
	}
	if err != nil {
		return nil, err
	}
	return result.forTool(method), nil
}

// forTool changes the outcome of a held call of any method into what a tool can return.
func (r *Result) forTool(method string) *Result {
	r.Error = nil
	if r.Body != nil && cmp.Or(method, wire.CallTool) != wire.CallTool {
		text := wire.TextContent(string(r.Body.Without("_meta").JSON()))
		r.Body = rawjson.Object{{Name: "content", Value: rawjson.Array(text)}}
	}
	return r
}
