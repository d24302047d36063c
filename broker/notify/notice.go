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

// A heldCall is what a receiver is told of a request. It never holds a result,
// and nothing that the model or an approver wrote, unless arguments are asked for.
type heldCall struct {
	ExecutionID  string            `json:"execution_id"`
	URL          string            `json:"approval_url"`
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

// Receivers names those of m that are to hear of a request that is being made or ended.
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

func (d *delivery) deliverNotice(ctx context.Context) (bool, error) {
	r, n := d.opts.Approvals.OldestDue(d.project, d.Name)
	if r == nil {
		return false, nil
	}
	t, open, err := d.nextTurn(ctx)
	if !open {
		return false, err
	}
	// Another process may have delivered it a moment ago.
	r, err = d.opts.Approvals.Get(ctx, r.ID)
	if errors.Is(err, store.ErrNotFound) || err == nil && !slices.ContainsFunc(r.Owed, n.Is) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var args Arguments
	if d.Arguments {
		args, err = d.opts.Arguments(ctx, r)
	}
	if err != nil {
		return false, errors.Join(err, d.opts.Approvals.Postpone(ctx, r.ID, n, time.Now().Add(longestWait)))
	}
	return d.take(ctx, t, func(t *turn) error {
		id := "msg_" + r.ID + "_" + strings.TrimPrefix(eventType(n.Ended), "approval.")
		f := d.post(ctx, d.opts.Guard, id, d.compose(r, n, args))
		if d.Arguments && d.isFinal(f) { // what the caller wrote must not keep approvers from hearing of the call
			f = d.post(ctx, d.opts.Guard, id, d.compose(r, n, Arguments{}))
		}
		if f != nil && ctx.Err() != nil {
			return ctx.Err() // a shutdown is not the receiver's failure
		}
		return d.settle(context.WithoutCancel(ctx), t, r.ID, n, f)
	})
}

// isFinal reports whether Slack has refused a message that it would never take.
func (d *delivery) isFinal(f *failure) bool {
	return f != nil && d.Type == manifest.Slack && f.status == http.StatusBadRequest
}

// settle acts on an attempt's outcome. An answer that may be about this one notice
// holds up no other, and any other failure rests the receiver and keeps the order.
func (d *delivery) settle(ctx context.Context, t *turn, id string, n approval.Notice, f *failure) error {
	aboutNotice := []int{
		http.StatusBadRequest,
		http.StatusConflict,
		http.StatusRequestEntityTooLarge,
		http.StatusUnprocessableEntity,
		http.StatusInternalServerError,
	}
	if f != nil && !slices.Contains(aboutNotice, f.status) {
		d.failed(t, f)
		return nil
	}
	d.answered(t)
	switch {
	case f == nil:
	case d.isFinal(f):
		d.log.Error().Str("execution_id", id).Str("cause", f.cause).Msg("Slack refused a notice as malformed, so it is dropped")
	default:
		due := f.nextAttempt(n.Refusals)
		d.log.Warn().Str("execution_id", id).Str("cause", f.cause).Time("next_attempt", due).Msg("a receiver refused a notice")
		return d.opts.Approvals.Postpone(ctx, id, n, due)
	}
	return d.opts.Approvals.Delivered(ctx, id, n)
}

// compose returns a notice's body. A webhook's is the same at every attempt. People read Slack's
// as news, so one that comes late says how the request stands by then.
func (d *delivery) compose(r *approval.Request, n approval.Notice, args Arguments) []byte {
	call := heldCall{
		ExecutionID: r.ID,
		URL:         d.opts.Link(r),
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
	if n.Ended || d.Type == manifest.Slack {
		call.Status = r.Status
		call.ApprovedBy = r.ApprovedBy()
		call.DeniedBy = r.DeniedBy
	}
	if d.Type == manifest.Slack {
		return slackMessage(call, args.Slack)
	}
	if args.JSON != "" {
		call.Arguments = jsontext.Value(args.JSON)
		call.ArgumentsCut = args.Cut
	}
	return rawjson.Marshal(event[heldCall]{Type: eventType(n.Ended), Timestamp: r.Happened(n).UTC(), Data: call})
}
