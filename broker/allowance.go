package broker

import (
	"context"
	"errors"

	"gatehouse/internal/audit"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// This file ends the calls and changes that the store has no room for, either at all or for their caller.

// StoreSpace returns the room that the store has, or the zero Space if it does not answer.
func (b *Broker) StoreSpace(ctx context.Context) store.Space {
	space, _ := b.store.Space(ctx)
	return space
}

// accountChangeCost is about the bytes that a change to an account, or a login under way, has stored.
const accountChangeCost = 800

// admitAccountChange counts a change to an account against whoever makes it. The owner is not bounded.
func (b *Broker) admitAccountChange(by *policy.Caller, chosen int) error {
	if by.Owner {
		return nil
	}
	return b.audit.Admit(by.Name(), accountChangeCost+chosen)
}

// surelyUnrecorded reports whether a failure to record a call has left no record of it.
func surelyUnrecorded(err error) bool {
	return errors.Is(err, audit.ErrAllowance) || errors.Is(err, store.ErrFull)
}

// refuseUnrecorded ends a call whose record could not be written. Where it surely has none, it uses
// up no long limit, and is counted in a record that is written once the store takes it.
func (c *call) refuseUnrecorded(err error) *Result {
	if !surelyUnrecorded(err) {
		return c.unrecorded(err)
	}
	c.uncount()
	if errors.Is(err, store.ErrFull) {
		return c.refuseInBulk(c.unrecorded(err))
	}
	return c.refuseInBulk(c.denied(ReasonRateLimited,
		"Not run: your writes and held calls have used up today's room in the audit log, and none is sent without a record "+
			"of its arguments. Calls with short arguments still work. The room is renewed at 00:00 UTC, "+
			"and an admin can raise it with --max-recorded-per-day. Tell the user."))
}
