package broker

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

const (
	maxReason = 2000
	// rivalPatience is how long another replica is given to store a request that it has counted.
	rivalPatience = 500 * time.Millisecond
)

// errLimited stops a request from being stored.
var errLimited = errors.New("the rate limits refuse the call")

// hold stores the call for a person to decide, or finds the request that stands for it already. Only a call
// that makes a request is held to the rate limits. That happens in the caller's turn at the queue, so that of
// several identical calls one is counted and the others join it.
func (c *call) hold(ctx context.Context) *Result {
	if c.Method == wire.Complete || c.Method == wire.Subscribe {
		return c.refuseWithinLimits(c.denied(ReasonRequireApproval,
			"Not run: %s needs approval each time, so it cannot be completed or subscribed to.", c.item.full))
	}
	demands, ttl := approval.Demands(c.decision)
	request := &approval.Request{
		ID:          c.id,
		Project:     c.project.Project,
		Caller:      *c.caller,
		Epoch:       c.caller.Epoch,
		Action:      c.item.full,
		Risk:        c.item.Risk,
		Account:     c.account.Ref(),
		Target:      c.connector.target,
		Fingerprint: c.fingerprint(),
		Manifest:    c.project.Hash,
		Source:      c.decision.Source,
		Rule:        c.decision.Rule.String(),
		Description: c.decision.Description,
		Demands:     demands,
		Status:      callstatus.Pending,
		Created:     c.began,
		Expires:     c.began.Add(ttl),
		Basis:       c.basis(),
	}
	held := heldCall{
		Method: c.Method, Args: c.args, Reason: rawjson.Cut(c.Reason, maxReason), Shown: notify.MaskArguments(c.args, c),
	}
	recorded := false
	var limited *Result
	standing, err := c.broker.approvals.Hold(ctx, request, held.encode(), c.Again, func() error {
		limited = c.applyLimits(false)
		if limited != nil {
			return errLimited
		}
		err := c.broker.audit.Record(c.record(c.broker.pending(request)), true)
		recorded = !surelyUnrecorded(err)
		return err
	})
	switch {
	case limited != nil:
		return c.joinOrRefuse(ctx, request.Fingerprint, limited)
	case errors.Is(err, approval.ErrTooMany), errors.Is(err, approval.ErrTooLarge):
		refusal := c.noRoomToHold(request, err)
		if !recorded {
			return c.refuseWithinLimits(refusal)
		}
		// Another replica took the room after the call was recorded.
		c.uncount()
		c.recordOutcome(refusal)
		return refusal
	case err != nil && !recorded:
		return c.refuseUnrecorded(err)
	case err != nil:
		c.broker.audit.Finish(audit.Outcome{ExecutionID: c.id, Project: request.Project, Status: callstatus.Error, Reason: ReasonStore})
		return c.unrecorded(err)
	case standing.ID == c.id:
		c.broker.approvals.Sketch(c.id, c.args) // so that no page has to unseal the call to compare it
		return c.broker.pending(request)
	case recorded: // another replica was quicker
		c.uncount()
		c.broker.audit.Finish(
			audit.Outcome{ExecutionID: c.id, Project: request.Project, Status: callstatus.Repeat, Reason: "same as " + standing.ID},
		)
		return c.answerWith(ctx, standing)
	}
	return c.repeats(ctx, standing)
}

// noRoomToHold words the refusal of a request that does not fit beside its caller's open ones.
func (c *call) noRoomToHold(r *approval.Request, why error) *Result {
	const makeRoom = "Ask the user to approve or deny some of them first."
	opts := c.broker.opts
	if errors.Is(why, approval.ErrTooMany) {
		return c.denied(ReasonRateLimited, "Not run: you have %d calls waiting for approval, which is the limit. %s",
			opts.MaxPending, makeRoom)
	}
	size := humanize.Bytes(uint64(r.CallSize))
	limit := humanize.Bytes(uint64(opts.MaxHeld))
	if r.CallSize > opts.MaxHeld {
		return c.denied(ReasonRateLimited, "Not run: this call needs approval, and at %s it is over the limit of %s for "+
			"held calls. Send less, or ask the user to have --max-held raised.", size, limit)
	}
	return c.denied(ReasonRateLimited, "Not run: this call needs approval, and its %s do not fit beside your calls that are "+
		"waiting or running. Together they may take %s. %s", size, limit, makeRoom)
}

// joinOrRefuse ends a call for which the limits allow no new request. Replicas do not take turns,
// so the same call at another one may have just taken the last place, and this one then joins it.
func (c *call) joinOrRefuse(ctx context.Context, fingerprint string, limited *Result) *Result {
	if c.broker.opts.Fleet == nil {
		return c.refuseLimited(limited)
	}
	select {
	case <-time.After(rivalPatience):
	case <-ctx.Done():
	}
	standing, err := c.broker.approvals.Standing(ctx, fingerprint, c.Again)
	if err != nil || standing == nil {
		return c.refuseLimited(limited)
	}
	return c.repeats(ctx, standing)
}
