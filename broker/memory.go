package broker

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/tools"
)

// This file has what calls cost of the memory budget. Each way in opens a lease for its request and puts it in
// the context, and whatever reads a body, a reply or a stored call takes room on that.

// RequestWeight is how many bytes a call holds, at worst, for each byte of its request: the request itself, and
// the copies that checking, recording, holding or sending it may make.
const RequestWeight = 6

// storedResultWeight is tools.ResultWeight for a result that is read from the store, unsealed and decoded.
const storedResultWeight = 4

// Lease opens a lease on the caller's share of the memory budget. It must be closed.
func (b *Broker) Lease(caller *policy.Caller) *memory.Lease {
	return b.opts.Memory.Open(memory.Owner(holderOf(caller)))
}

// Memory is the budget that leases draw on. It may be nil.
func (b *Broker) Memory() *memory.Budget { return b.opts.Memory }

// RequestCost is what a request of up to limit bytes takes of a lease. It leaves room for a result,
// so that requests can never fill the memory that they need in order to end.
func (b *Broker) RequestCost(limit int64) memory.Cost {
	return memory.Cost{Limit: limit, Weight: RequestWeight, Further: b.opts.MaxResult * tools.ResultWeight}
}

// ownLease returns a context with a lease for a call that no request of its caller's is open for, such as
// an approved one. The lease waits for room for as long as the context lasts, and must be closed.
func (b *Broker) ownLease(ctx context.Context, caller *policy.Caller) (context.Context, *memory.Lease) {
	lease := b.Lease(caller)
	lease.Insist()
	return memory.With(ctx, lease), lease
}

// roomForCall takes room on the context's lease for a held call that is about to be read from the store.
func (b *Broker) roomForCall(ctx context.Context, r *approval.Request) error {
	if r.Dropped {
		return nil
	}
	cost := b.RequestCost(r.CallSize)
	return memory.From(ctx).Take(ctx, r.CallSize*cost.Weight, cost.Further)
}

// BusyReason returns the reason that an Outcome gives for a refusal of the memory budget.
func BusyReason(refusal error) string {
	if errors.Is(refusal, memory.ErrCallerBusy) {
		return ReasonCallerBusy
	}
	return ReasonOverloaded
}

// noRoomForResult words a read that was sent, and whose reply there was no room for.
func (c *call) noRoomForResult(refusal error) *Result {
	return c.result(callstatus.Error, BusyReason(refusal), fmt.Sprintf(
		"%s was sent to %s, but %v. It only reads, so wait a few seconds and call again.", c.item.full, c.connector.Slug, refusal))
}

// noRoomForOutcome tells how an approved call ended, where there is no room to give its result. The status is the call's own.
func noRoomForOutcome(r *approval.Request, refusal error) *Result {
	reason := BusyReason(refusal)
	next := fmt.Sprintf("Wait a few seconds, and call await_approval with execution_id %q to get it.", r.ID)
	if !memory.Busy(refusal) {
		reason = ReasonWithheld
		next = "A read can show what it did."
	}
	return outcomeOf(r, r.Status, reason, "%s was approved, and ended with the outcome %s. Do not send it again. "+
		"There is no room for its result: %v. %s", r.Action, r.Status, refusal, next)
}
