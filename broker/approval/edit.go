package approval

import (
	"context"
	"time"

	"gatehouse/policy"
)

// An Edit is an approver's change to a call's arguments. It is stored by the write that makes
// the request running, so a pending request has none, and its arguments never change.
type Edit struct {
	// By names the approver.
	By string `json:"by"`
	// Fingerprint, Risk and Demands are as in Request, for the edited call. There are no demands if the rules allow that.
	Fingerprint string      `json:"fingerprint"`
	Risk        policy.Risk `json:"risk"`
	Demands     []Demand    `json:"demands,omitempty"`
	// Likeness takes the place of the request's.
	Likeness string `json:"-"`
	// Size is the bytes of the sealed call.
	Size int64 `json:"size"`
}

// AsApproved returns the fingerprint, the risk and the demands of the call that may be sent.
func (r *Request) AsApproved() (fingerprint string, risk policy.Risk, demands []Demand) {
	if r.Edit != nil {
		return r.Edit.Fingerprint, r.Edit.Risk, r.Edit.Demands
	}
	return r.Fingerprint, r.Risk, r.Demands
}

// StoreEdited stores the edited call of a request. Only the one whose vote started the request does that, before the call runs.
func (q *Queue) StoreEdited(ctx context.Context, r *Request, call []byte) error {
	return q.edits.create(ctx, r.ID, editContext(r), call, r.Deadline.Add(retention+time.Minute))
}

// EditedCall returns what StoreEdited stored. Before that, and once it has been dropped, it returns store.ErrNotFound.
func (q *Queue) EditedCall(ctx context.Context, r *Request) ([]byte, error) {
	return q.edits.open(ctx, r.ID, editContext(r))
}

func editContext(r *Request) string { return "approval edit " + r.ID + " " + r.Edit.Fingerprint }
