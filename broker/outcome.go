package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// This file tells a requester what has become of a held call.

// storedResultWeight is [tools.ResultWeight] for a result that is read from the store, unsealed and decoded.
const storedResultWeight = 4

// aboutRequest returns a result that names a request, with no body.
func aboutRequest(r *approval.Request, status callstatus.Status, reason, format string, args ...any) *Result {
	return &Result{
		Outcome: Outcome{Status: status, ExecutionID: r.ID, Action: r.Action, Account: r.Account, Reason: reason},
		Text:    fmt.Sprintf(format, args...),
	}
}

// pending returns the result of a call that waits for a person.
func (b *Broker) pending(r *approval.Request) *Result {
	who := "Show the user this link, where they can read the exact call and approve or deny it:"
	for _, demand := range r.Demands {
		if len(demand.Approvers) > 0 || r.Caller.Unattended() {
			who = "An approver must open this link to read the exact call and approve or deny it:"
		}
	}
	result := aboutRequest(r, callstatus.PendingApproval, ReasonRequireApproval, "")
	result.ApprovalURL = b.Inbox.URL(r)
	result.ExpiresAt = r.Expires.UTC().Truncate(time.Second)
	links := who + "\n" + result.ApprovalURL
	wait := fmt.Sprintf("call await_approval with execution_id %q to get its result", r.ID)
	if waiting := b.Inbox.Queue.CountPending(r.Batch()); waiting > 1 {
		result.BatchURL = b.Inbox.BatchURL(r.Batch())
		links = fmt.Sprintf("Show the user only this link, where all %d of your waiting calls can be read and decided at once:\n%s\n"+
			"(This call alone is at %s )", waiting, result.BatchURL, result.ApprovalURL)
		wait = fmt.Sprintf("call await_approval once, with all their ids as execution_ids. This call's execution_id is %q", r.ID)
	}
	if r.NeedsPasskey() {
		links += "\nApproving it takes a person's passkey, so it cannot be done for them."
	}
	result.Text = fmt.Sprintf(
		"Not run yet: %s is waiting for approval. Approving runs the call once, so do not send it again or change it.\n"+
			"If you have more calls to make that do not depend on this one, make them all first: they are approved together, "+
			"and run in the order that you made them.\n%s\nThen %s. The request expires at %s.",
		r.Action,
		links,
		wait,
		timestamp(result.ExpiresAt),
	)
	if r.Source == policy.SourceRiskRose || r.Source == policy.SourcePin {
		result.Held = r.Description
	}
	if r.Cause != nil {
		result.Held = r.Cause.Text
	}
	if result.Held != "" {
		result.Text += "\n" + result.Held
	}
	return result
}

// resultForClient is resultOf for a result that goes to a client, and so on its trail.
func (b *Broker) resultForClient(ctx context.Context, caller *policy.Caller, r *approval.Request) (_ *Result, method string, _ error) {
	if err := b.markResult(caller, r); err != nil {
		return nil, "", err
	}
	return b.resultOf(ctx, r)
}

// resultOf returns a request as its requester is told of it. The method is known only
// once the call has run. If the context's memory lease has no room for the result, the error is its refusal.
func (b *Broker) resultOf(ctx context.Context, r *approval.Request) (_ *Result, method string, _ error) {
	const ifStillWanted = "If it is still wanted, use call_connector with again: true."
	var result *Result
	switch r.Status {
	case callstatus.Pending:
		result = b.pending(r)
		if b.Inbox.Queue.IsQueued(r) {
			result.Text = fmt.Sprintf("Not run yet: %s was approved in a batch, and waits for the calls before it. Do not send it again. "+
				"Call await_approval with execution_id %q to get its result.", r.Action, r.ID)
		}
	case callstatus.Running:
		result = aboutRequest(r, callstatus.PendingApproval, ReasonRunning, "%s was approved and is running. Do not send it again. "+
			"Call await_approval with execution_id %q to get its result.", r.Action, r.ID)
		result.ApprovalURL = b.Inbox.URL(r)
	case callstatus.Denied:
		next := "Do not send it again unless the user asks you to."
		if r.Note != "" {
			next = "If their note asks for a change, make it and send the corrected call. " +
				"Otherwise do not send it again unless the user asks you to. Their note:\n" + r.Note
		}
		result = aboutRequest(r, callstatus.Denied, ReasonDenied, "Not run: %s was denied by %s. %s", r.Action, r.DeniedBy, next)
	case callstatus.Expired:
		result = aboutRequest(r, callstatus.Denied, ReasonExpired,
			"Not run: nobody approved %s before the request expired. %s", r.Action, ifStillWanted)
	case callstatus.Cancelled:
		result = aboutRequest(r, callstatus.Denied, ReasonCancelled,
			"Not run: the request for %s was cancelled, because %s. %s", r.Action, r.Note, ifStillWanted)
	default:
		result, method, err := b.readResult(ctx, r)
		if err == nil && r.Edit != nil {
			err = b.noteEdit(ctx, r, result)
		}
		return result, method, err
	}
	return result, "", nil
}

// readResult is resultOf for a request that ran, or may have.
func (b *Broker) readResult(ctx context.Context, r *approval.Request) (_ *Result, method string, _ error) {
	if !r.Dropped {
		if err := memory.From(ctx).Take(ctx, r.ResultSize*storedResultWeight, 0); err != nil {
			return nil, "", err
		}
	}
	stored, err := b.Inbox.Queue.Result(ctx, r)
	missing := errors.Is(err, store.ErrNotFound)
	switch {
	case missing && r.Answered():
		const why = "Its result is no longer kept, because newer held calls of yours needed the room."
		return withoutResult(r, r.Status, r.Ended, why), "", nil
	case missing:
		why := cmp.Or(r.Note, "It was approved and may have been sent, but no result was recorded.")
		return aboutRequest(r, callstatus.Unknown, ReasonDownstream, "The outcome of %s is unknown. %s "+
			"It may have taken effect, so do not send it again: check with a read, or ask the user.", r.Action, why), "", nil
	case err != nil:
		return nil, "", err
	}
	result, method, err := decodeResult(stored)
	if err != nil {
		return nil, "", err
	}
	return b.guardStored(r, result), method, nil
}

// withoutResult tells how an approved call ended, where its result is not to be had. Why is a whole sentence.
func withoutResult(r *approval.Request, status callstatus.Status, ended time.Time, why string) *Result {
	if status == callstatus.OK {
		return aboutRequest(r, callstatus.OK, ReasonDropped, "%s was approved, ran once and succeeded at %s. %s "+
			"Do not send it again: use a read if you need to see what it did.", r.Action, timestamp(ended), why)
	}
	return aboutRequest(r, callstatus.Error, ReasonDropped, "%s was approved, and ended in an error at %s. %s "+
		"It may have taken effect, so check with a read before you send it again.", r.Action, timestamp(ended), why)
}

// noRoomForResult tells how an approved call ended, where the memory budget refuses its result. The status is the call's own.
func noRoomForResult(r *approval.Request, refusal error) *Result {
	reason := BusyReason(refusal)
	next := fmt.Sprintf("Wait a few seconds, and call await_approval with execution_id %q to get it.", r.ID)
	if !memory.Busy(refusal) { // The result will never fit.
		reason = ReasonWithheld
		next = "A read can show what it did."
	}
	result := aboutRequest(r, r.Status, reason, "%s was approved, and ended with the outcome %s. Do not send it again. "+
		"There is no room for its result: %v. %s", r.Action, r.Status, refusal, next)
	if r.Edit != nil {
		result.Edited = true
		result.addNote(r.Edit.By + " edited the arguments before approving.")
	}
	return result
}
