package inbox

import (
	"context"
	"errors"
	"strings"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// maxNote is how many bytes of an approver's note are kept.
const maxNote = 2000

// FindPending is Find for a request that must still be waiting for a decision. Any other gives errkind.ErrConflict.
func (in *Inbox) FindPending(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	a, err := in.Find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	if a.Status != callstatus.Pending {
		return nil, noLongerPending(a.Request)
	}
	return a, nil
}

// Deny ends a pending request with a note for the model. Its requester may do that, and so may anyone who could approve it.
func (in *Inbox) Deny(ctx context.Context, person *policy.Caller, id, note string) error {
	a, err := in.FindPending(ctx, person, id)
	if err != nil {
		return err
	}
	if !a.Mine && in.DemandsMet(person, a.Request) == nil {
		return errkind.Errorf(errkind.ErrForbidden, "%s", a.WhyNot)
	}
	// The note is stored unsealed, so any credential in it is masked.
	note = strings.TrimSpace(strings.ToValidUTF8(note, "?"))
	note = strings.ReplaceAll(note, "\r\n", "\n") // Browsers send every line end that way.
	note = audit.MaskText(note, maxNote, in.secretsOf(a.Request))
	_, err = in.Queue.Deny(ctx, id, person.Name(), note)
	return in.ExplainMoved(ctx, person, id, err)
}

// Withdraw cancels a pending request for the one who made it.
func (in *Inbox) Withdraw(ctx context.Context, requester *policy.Caller, id string) error {
	a, err := in.Find(ctx, requester, id)
	if err != nil {
		return err
	}
	if !a.Mine {
		return errkind.Errorf(errkind.ErrForbidden, "Only the one who made a request can cancel it. An approver can deny it.")
	}
	_, err = in.Queue.Cancel(ctx, id, callstatus.Pending, "its requester withdrew it")
	return in.ExplainMoved(ctx, requester, id, err)
}

// ExplainMoved turns approval.ErrMoved, which means that someone else changed the request first,
// into a refusal that gives the request's status now. It returns any other error, or nil, as it is.
func (in *Inbox) ExplainMoved(ctx context.Context, viewer *policy.Caller, id string, err error) error {
	if !errors.Is(err, approval.ErrMoved) {
		return err
	}
	a, err := in.Find(ctx, viewer, id)
	if err != nil {
		return err
	}
	return noLongerPending(a.Request)
}

func noLongerPending(r *approval.Request) error {
	return errkind.Errorf(errkind.ErrConflict, "This request is no longer waiting for a decision: its status is %s.", r.Status)
}
