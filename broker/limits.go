package broker

import (
	"context"
	"errors"

	"gatehouse/broker/limit"
)

// enter takes the call's slot among its caller's calls in flight. A new call that finds none is refused at once.
func (c *call) enter(ctx context.Context) *Result {
	if c.held != nil {
		return c.enterApproved(ctx)
	}
	return c.takeSlot(limit.CallerSlot(c.caller))
}

// enterConnector takes the call's slot at its connector, which it needs only if it is sent. An approved call has that already.
func (c *call) enterConnector() *Result {
	if c.held != nil {
		return nil
	}
	return c.takeSlot(limit.ConnectorSlot(c.caller, c.connector.StoreKey, int64(len(c.args.JSON))))
}

func (c *call) takeSlot(slot limit.Slot) *Result {
	if err := c.broker.InFlight.Take(slot); err != nil {
		return c.overloaded(err)
	}
	c.slots[c.slotCount] = slot
	c.slotCount++
	return nil
}

func (c *call) freeSlots() {
	for _, slot := range c.slots[:c.slotCount] {
		c.broker.InFlight.Free(slot)
	}
	c.slotCount = 0
}

// rateLimits returns the limits that apply to the call, or nil if none do.
func (c *call) rateLimits() *limit.Table {
	if c.counted {
		return nil
	}
	if c.project != nil {
		return c.project.RateLimits
	}
	// Naming a project that is not there must not be a way around the limits.
	projects := c.broker.Projects
	if own := projects.RateLimits(c.caller.Project); own != nil {
		return own
	}
	// A token from `gatehouse login` has no project of its own.
	if open := projects.Reachable(c.caller); len(open) > 0 {
		return projects.RateLimits(open[0])
	}
	return nil
}

// forLimits returns what the rate limits need to know of the call.
func (c *call) forLimits() limit.Call {
	counted := limit.Call{Caller: c.caller, Action: c.knownAction(), AlsoCalls: c.args.AlsoCalls}
	if c.account != nil {
		counted.AccountID = c.account.ID
	}
	return counted
}

// countRates counts the call against each rate limit that covers it. If one has no
// room, it counts it against none and returns the refusal, which has not been recorded yet.
func (c *call) countRates() *Result {
	limits := c.rateLimits()
	if limits == nil {
		return nil
	}
	receipt, err := c.broker.Rates.Count(c.broker.life, limits, new(c.forLimits()))
	if usedUp, ok := errors.AsType[*limit.UsedUpError](err); ok {
		return c.rateLimited(usedUp)
	}
	if err != nil {
		return c.storeFailed(err)
	}
	c.receipt = receipt
	return nil
}

// uncount takes a call that surely did not run back from the long rate limits.
func (c *call) uncount() {
	c.broker.Rates.GiveBack(c.broker.life, c.receipt)
	c.receipt = nil
}
