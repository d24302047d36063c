package notify

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// An event is a webhook's body, in the shape that Standard Webhooks advises.
type event[T any] struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}

// A heldCall is what a webhook is told of a request. It never holds a result,
// and nothing that the model or an approver wrote, unless arguments are asked for.
type heldCall struct {
	ExecutionID  string            `json:"execution_id"`
	URL          string            `json:"approval_url"`
	BatchURL     string            `json:"batch_url"`
	Status       callstatus.Status `json:"status"`
	Project      string            `json:"project"`
	Caller       string            `json:"caller"`
	Client       string            `json:"client,omitempty"`
	Action       string            `json:"action"`
	Risk         policy.Risk       `json:"risk"`
	Account      account.Ref       `json:"account"`
	Needs        []approval.Demand `json:"needs"`
	Expires      time.Time         `json:"expires_at"`
	ApprovedBy   []string          `json:"approved_by,omitempty"`
	DeniedBy     string            `json:"denied_by,omitempty"`
	Arguments    jsontext.Value    `json:"arguments,omitzero"`
	ArgumentsCut bool              `json:"arguments_cut,omitzero"`
}

// Receivers names the receivers in m that are to hear of a request that is being made or ended.
func Receivers(m *manifest.Manifest, r *approval.Request) (names []string) {
	slug, name, _ := strings.Cut(r.Action, ".")
	for _, receiver := range m.Notify {
		if receiver.Hears(eventType(r.Status.Ended()), policy.Action{Connector: slug, Name: name}) {
			names = append(names, receiver.Name)
		}
	}
	return names
}

func eventType(ended bool) string {
	if ended {
		return manifest.ApprovalEnded
	}
	return manifest.ApprovalRequested
}

// deliverNotice makes one attempt at a webhook's oldest notice that is due, and reports whether another could follow at once.
func (d *delivery) deliverNotice(ctx context.Context) (more bool, _ error) {
	r, notice := d.opts.Approvals.OldestDue(d.to.project, d.to.Name)
	if r == nil {
		return false, nil
	}
	state, err := d.readState(ctx)
	if err != nil || !state.ready() {
		return false, err
	}
	// The request is read again from the store, since another process may have delivered the notice a moment ago.
	r, err = d.opts.Approvals.Get(ctx, r.ID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err != nil || !slices.ContainsFunc(r.Owed, notice.Is) {
		return false, err
	}
	if !notice.Ended { // The body must be the same at every attempt, so it has the arguments from before any edit.
		r.Edit = nil
	}
	var args Arguments
	if d.to.Arguments {
		args, err = d.readArguments(ctx, r, notice)
		if err != nil {
			return false, err
		}
	}
	return d.takeTurn(ctx, state, func(state *receiverState) error {
		id := "msg_" + r.ID + "_" + strings.TrimPrefix(eventType(notice.Ended), "approval.")
		f := d.to.post(ctx, d.opts.Guard, id, d.compose(r, notice, args))
		if f != nil && ctx.Err() != nil {
			return ctx.Err() // A shutdown is not the receiver's failure.
		}
		return d.saveOutcome(context.WithoutCancel(ctx), state, r.ID, notice, f)
	})
}

// readArguments returns a request's arguments. If it cannot, it puts the notice off, so that it does not hold up the others.
func (d *delivery) readArguments(ctx context.Context, r *approval.Request, notice approval.Notice) (Arguments, error) {
	args, err := d.opts.Arguments(ctx, r)
	if err != nil {
		postponeErr := d.opts.Approvals.Postpone(ctx, r.ID, notice, time.Now().Add(longestWait))
		return Arguments{}, errors.Join(err, postponeErr)
	}
	return args, nil
}

// isMalformed reports whether Slack has refused a message that it would never take. f may be nil.
func (f *failure) isMalformed() bool { return f != nil && f.status == http.StatusBadRequest }

// mayBeAboutNotice reports whether the receiver may have failed only because of what was in this one notice.
func (f *failure) mayBeAboutNotice() bool {
	switch f.status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge,
		http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return true
	}
	return false
}

// saveOutcome acts on an attempt, for which f is nil if it delivered. A failure that may be about this one notice
// puts off only that notice. Any other puts off the whole receiver, so that its notices stay in order.
func (d *delivery) saveOutcome(ctx context.Context, state *receiverState, requestID string, notice approval.Notice, f *failure) error {
	if f != nil && !f.mayBeAboutNotice() {
		d.noteFailed(state, f)
		return nil
	}
	d.noteAnswered(state)
	if f == nil {
		return d.opts.Approvals.Delivered(ctx, requestID, notice)
	}
	due := f.nextAttempt(notice.Refusals)
	d.log.Warn().Str("execution_id", requestID).Str("cause", f.cause).Time("next_attempt", due).Msg("a receiver refused a notice")
	return d.opts.Approvals.Postpone(ctx, requestID, notice, due)
}

// compose returns a webhook's body, which is the same at every attempt.
func (d *delivery) compose(r *approval.Request, n approval.Notice, args Arguments) []byte {
	call := heldCall{
		ExecutionID: r.ID,
		URL:         d.opts.Link(r),
		BatchURL:    d.opts.BatchLink(r.Batch()),
		Status:      callstatus.Pending,
		Project:     r.Project,
		Caller:      r.Caller.Name(),
		Client:      r.Caller.Client,
		Action:      r.Action,
		Risk:        r.Risk,
		Account:     r.Account,
		Needs:       r.Demands,
		Expires:     r.Expires.UTC().Truncate(time.Second),
	}
	if n.Ended {
		call.Status = r.Status
		call.ApprovedBy = r.ApprovedBy()
		call.DeniedBy = r.DeniedBy
	}
	if args.JSON != "" {
		call.Arguments = jsontext.Value(args.JSON)
		call.ArgumentsCut = args.Cut
	}
	return rawjson.Marshal(event[heldCall]{Type: eventType(n.Ended), Timestamp: r.Happened(n).UTC(), Data: call})
}
