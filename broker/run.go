package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// rejudge takes a held call through the broker's checks as things stand now. It
// returns the call, or why the request is void. An error means that neither is known.
func (b *Broker) rejudge(ctx context.Context, r *approval.Request) (c *call, void string, err error) {
	caller, ok := b.opts.Current(&r.Caller)
	if !ok {
		return nil, "its client was revoked or its caller lost access", nil
	}
	if err := b.roomForCall(ctx, r); err != nil {
		return nil, "", err
	}
	held, err := b.heldCall(context.WithoutCancel(ctx), r)
	if err != nil {
		return nil, "", err
	}
	req := &Request{
		Project: r.Project, Method: held.Method, Action: r.Action, Account: r.Account.ConnectionID, Args: held.Args, HangUpCancels: true,
	}
	if held.Method != wire.CallTool {
		req.Params = rawjson.Fields(req.Args)
	}
	c = b.newCall(r.ID, caller, req)
	refusal := c.resolve(ctx)
	if refusal == nil {
		refusal = c.judge()
	}
	demands, _ := approval.Demands(c.decision)
	switch {
	case c.connector != nil && c.connector.target != r.Target:
		return nil, "the connector's address has changed", nil
	case refusal == nil && c.fingerprint() != r.Fingerprint:
		return nil, "the account's credential or the connector's settings have changed", nil
	case refusal != nil && refusal.Reason == ReasonUnavailable:
		return nil, "", errkind.Errorf(
			errkind.ErrConflict,
			"The call cannot be checked while its connector is unavailable. Try again later.",
		)
	case refusal != nil:
		return nil, voidBecause(refusal.Reason), nil
	case c.item.Risk.Rank() > r.Risk.Rank():
		return nil, "the action has become riskier", nil
	case c.decision.Verdict == policy.AlwaysRun && r.Status == callstatus.Running:
		// It was approved, and is now allowed as well.
	case c.decision.Verdict != policy.RequireApproval:
		return nil, "the policy no longer holds this call", nil
	case !approval.SameDemands(demands, r.Demands):
		return nil, "its approvers have changed", nil
	}
	return c, "", nil
}

func voidBecause(reason string) string {
	switch reason {
	case ReasonBlock:
		return "the policy now blocks it"
	case ReasonGuardrail:
		return "a guardrail now blocks its arguments"
	case ReasonNotAssigned:
		return "its caller lost access to the connector"
	case ReasonNotConnected:
		return "its caller lost the account"
	}
	return "the action has changed or is gone"
}

// run sends an approved call. Only the holder of the swap to running gets here, once.
func (b *Broker) run(r *approval.Request) {
	ctx, cancel := context.WithDeadline(b.life, r.Deadline.Add(-finishTime/2))
	defer cancel()
	ctx, lease := b.ownLease(ctx, &r.Caller)
	defer lease.Close()
	c, void, err := b.rejudge(ctx, r)
	if err == nil && void == "" {
		err = b.audit.FinishDurably(
			audit.Outcome{ExecutionID: r.ID, Project: r.Project, Status: callstatus.Running, ApprovedBy: r.ApprovedBy()},
		)
	}
	if err != nil {
		b.opts.Log.Error().Err(err).Str("execution_id", r.ID).Msg("an approved call was not sent")
		void = "Gatehouse could not check or record it as it was about to run"
	}
	if void != "" {
		b.persist(r, func(ctx context.Context) error {
			_, err := b.approvals.Cancel(ctx, r.ID, callstatus.Running, void)
			return err
		})
		return
	}
	ctx = c.traced(ctx)
	result := c.send(ctx)
	c.report(ctx, result)
	// The log hears first, so that no crash leaves it behind the request. An outcome that fails stays queued.
	_ = b.audit.FinishDurably(audit.Outcome{
		ExecutionID: r.ID, Project: r.Project, Status: result.Status, Reason: result.Reason,
		Duration: time.Since(c.began), ApprovedBy: r.ApprovedBy(),
	})
	b.persist(r, func(ctx context.Context) error { return b.finish(ctx, r, c.Method, result) })
}

// finish ends a running request with its result. If the store has no room for that, the request still says how it ended.
func (b *Broker) finish(ctx context.Context, r *approval.Request, method string, result *Result) error {
	ctx = store.WithNeed(ctx, store.Urgent)
	status := result.Status
	if result.Status == callstatus.Denied {
		status = callstatus.Error
	}
	err := b.approvals.Finish(ctx, r, status, rawjson.Marshal(result.held(method)))
	if !errors.Is(err, store.ErrFull) || status == callstatus.Unknown {
		return err
	}
	brief := withoutResult(r, status, time.Now(), "Its result could not be kept, because the store was full.")
	return b.approvals.Finish(ctx, r, status, rawjson.Marshal(brief.held(method)))
}

// persist keeps trying to end a running request until its deadline, so that a short outage of the store loses no outcome.
func (b *Broker) persist(r *approval.Request, end func(context.Context) error) {
	for {
		err := end(context.WithoutCancel(b.life))
		if err == nil || errors.Is(err, approval.ErrMoved) {
			return
		}
		if time.Now().After(r.Deadline) || b.life.Err() != nil {
			b.opts.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not store the outcome of an approved call")
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// recordEnd writes the outcome of a request that ended without a result; run records the others.
func (b *Broker) recordEnd(r *approval.Request) error {
	o := audit.Outcome{ExecutionID: r.ID, Project: r.Project, Status: r.Status, ApprovedBy: r.ApprovedBy(), DeniedBy: r.DeniedBy}
	switch r.Status {
	case callstatus.Denied:
		o.Reason = ReasonDenied
	case callstatus.Expired:
		o.Reason = ReasonExpired
	case callstatus.Cancelled:
		o.Reason = fmt.Sprintf("%s: %s", ReasonCancelled, r.Note)
	}
	return b.audit.FinishDurably(o)
}
