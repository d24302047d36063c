package approval

import (
	"context"
	"errors"
	"time"
)

// An Edit is an approver's change to a call's arguments. It is stored by the write that makes
// the request running, so a pending request has none, and its arguments never change.
type Edit struct {
	// By names the approver.
	By string `json:"by"`
	// Fingerprint and Demands are as in Request, for the edited call. There are no demands if the rules allow that.
	Fingerprint string   `json:"fingerprint"`
	Demands     []Demand `json:"demands,omitempty"`
	// Likeness takes the place of the request's.
	Likeness string `json:"-"`
	// Size is the bytes of the sealed call.
	Size int64 `json:"size"`
}

// AsApproved returns the fingerprint and the demands of the call that may be sent.
func (r *Request) AsApproved() (fingerprint string, demands []Demand) {
	if r.Edit != nil {
		return r.Edit.Fingerprint, r.Edit.Demands
	}
	return r.Fingerprint, r.Demands
}

// IsFor reports whether the call with this fingerprint is the request's, as it was held or as it was edited.
func (r *Request) IsFor(fingerprint string) bool {
	return r.Fingerprint == fingerprint || r.Edit != nil && r.Edit.Fingerprint == fingerprint
}

// StoreEdited stores the edited call of a request. Only the one whose vote started the request does that, before the call runs.
// From then on the request also answers a repeat of the edited call, unless another request for that call is open.
func (q *Queue) StoreEdited(ctx context.Context, r *Request, call []byte) error {
	kept := r.Deadline.Add(retention + time.Minute)
	last, open, err := q.newest(ctx, r.Edit.Fingerprint, true)
	if err != nil {
		return err
	}
	if open == nil {
		_, err = q.succeed(ctx, r.Edit.Fingerprint, last, r.ID, kept)
	}
	if err != nil && !errors.Is(err, ErrMoved) {
		return err
	}
	return q.edits.create(ctx, r.ID, editContext(r), call, kept)
}

// EditedCall returns what StoreEdited stored. Before that, and once it has been dropped, it returns store.ErrNotFound.
func (q *Queue) EditedCall(ctx context.Context, r *Request) ([]byte, error) {
	return q.edits.open(ctx, r.ID, editContext(r))
}

func editContext(r *Request) string { return "approval edit " + r.ID + " " + r.Edit.Fingerprint }
