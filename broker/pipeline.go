package broker

import (
	"context"

	"gatehouse/internal/audit"
	"gatehouse/policy"
)

// Call makes one governed call. It always returns a result: a refusal is one too.
func (b *Broker) Call(ctx context.Context, caller *policy.Caller, req *Request) *Result {
	c := b.newCall(audit.NewID(), caller, req)
	ctx = c.startSpan(ctx)
	result := c.run(ctx)
	c.warnOfEarlierRun(result)
	c.report(ctx, result)
	return result
}

// run is the pipeline, and the only way to a downstream. An approved call takes the same steps as a new one:
//
//	in flight → grant → account → action → repair and validate → policy → pass → repeat? → rates ─┬→ record → refuse or hold
//	                                                                                              └→ budget → trail → record → send
//
// Each step returns nil to let the call go on, or the result that ends it.
func (c *call) run(ctx context.Context) *Result {
	defer c.freeSlots()
	if refusal := c.enter(ctx); refusal != nil {
		return c.recordInBulk(refusal)
	}

	refusal := c.check(ctx)
	if len(c.decision.Charges) == 0 { // Otherwise it may be judged again when it pays.
		c.args.Forget()
	}
	if refusal != nil {
		return c.refuse(refusal)
	}
	if c.decision.Verdict == policy.RequireApproval && c.held == nil && !c.findPass(ctx) {
		return c.hold(ctx)
	}
	if earlier := c.heldEarlier(); earlier != nil {
		return c.repeat(ctx, earlier)
	}
	if limited := c.countRates(); limited != nil {
		return c.recordLimited(limited)
	}
	if c.openAt != "" {
		return c.handOver(ctx)
	}

	if refusal := c.enterConnector(); refusal != nil {
		return c.recordInBulk(refusal)
	}
	if ended := c.commit(ctx); ended != nil {
		c.refund()
		return ended
	}
	result := c.send(ctx)
	_ = c.markTrail() // A window runs from the result. If this cannot be stored, it runs from when the call left.
	c.recordOutcome(result)
	return result
}

// commit stores all that must outlast a crash before the call leaves: what it spends, that its client has run it, and its record.
func (c *call) commit(ctx context.Context) *Result {
	if ended := c.pay(ctx); ended != nil {
		return ended
	}
	if ended := c.spendPass(ctx); ended != nil {
		return ended
	}
	if err := c.markTrail(); err != nil {
		return c.refuseUnstored(err)
	}
	if err := c.recordStart(); err != nil {
		return c.refuseUnrecorded(err)
	}
	return nil
}

// check takes the steps from the grant to the policy. It sends and records nothing. If it returns
// nil, c.decision says whether the call is allowed or must be held.
func (c *call) check(ctx context.Context) *Result {
	refusal := c.resolve(ctx)
	if refusal == nil {
		refusal = c.judge()
	}
	if c.held != nil {
		return c.compareWithHeld(refusal)
	}
	return refusal
}
