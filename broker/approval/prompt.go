package approval

import (
	"context"
	"errors"
	"slices"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// NeedsApprover reports whether the request needs the approval of someone other than its requester.
func (r *Request) NeedsApprover() bool {
	return r.Caller.Unattended() || slices.ContainsFunc(r.Demands, func(d Demand) bool { return len(d.Approvers) > 0 })
}

// WaitsForRequester reports whether the request is pending, and lacks an approval that the person who made it can give.
func (r *Request) WaitsForRequester() bool {
	if r.Status != callstatus.Pending || r.Caller.Unattended() || r.VotedBy(r.Caller.User) {
		return false
	}
	return slices.ContainsFunc(r.Meets(&r.Caller, false), func(demand int) bool { return r.Missing(demand) > 0 })
}

// ClaimPrompt sets Prompted on each request of a batch that waits for its requester, and reports whether its caller is
// the one to prompt for them. Of any number of callers that find the same requests, in any processes, only one is.
func (q *Queue) ClaimPrompt(ctx context.Context, batch BatchID) (claimed bool, err error) {
	// Another replica may have held a call a moment ago.
	if err := q.requests.CatchUp(ctx); err != nil {
		return false, err
	}
	// The oldest request decides, and is marked last. So a rival that comes halfway through contends for the same one.
	for _, r := range slices.Backward(q.PendingIn(batch)) {
		if r.Prompted || !r.WaitsForRequester() {
			continue
		}
		claimed, err = q.markPrompted(ctx, r.ID)
		if err != nil {
			return false, err
		}
	}
	return claimed, nil
}

// markPrompted sets Prompted by compare-and-swap, and reports whether it was this call that did.
func (q *Queue) markPrompted(ctx context.Context, id string) (bool, error) {
	_, err := q.requests.Update(context.WithoutCancel(ctx), id, func(row *store.Row[Request]) error {
		if !row.Exists || row.Value.Prompted {
			return ErrMoved
		}
		row.Value.Prompted = true
		return nil
	})
	if errors.Is(err, ErrMoved) {
		return false, nil
	}
	return err == nil, err
}
