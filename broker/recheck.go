package broker

import (
	"context"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/judge"
	"gatehouse/broker/project"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// This file checks a held call again, as things are now. That is done when it is approved,
// again just before it is sent, and whenever something that it was judged by changes.

// A VoidError means that a held call can no longer run as it was shown. Its text completes "it was cancelled, because".
type VoidError string

func (e VoidError) Error() string { return string(e) }

// A Checked is a held call that has passed every check again.
type Checked struct {
	Caller     *policy.Caller
	Connector  *project.Connector
	Connection *project.Connection
	Action     *project.Action
	// Arguments can still be decided, to see what other rules would make of the call.
	Arguments *judge.Arguments
	Memory    policy.Memory
}

// Recheck takes a pending request through the pipeline's checks, and sends nothing. The error is a VoidError
// if the request can no longer run. After any other error it is not known whether it can.
func (b *Broker) Recheck(ctx context.Context, r *approval.Request) (*Checked, error) {
	c := b.newHeldCall(r)
	if err := c.recheck(ctx); err != nil {
		return nil, err
	}
	return &Checked{
		Caller:     c.caller,
		Connector:  c.connector,
		Connection: c.connection,
		Action:     c.action,
		Arguments:  &c.args,
		Memory:     &c.memory,
	}, nil
}

// recheck is Recheck for a call from newHeldCall.
func (c *call) recheck(ctx context.Context) error {
	if err := c.loadHeld(ctx); err != nil {
		return err
	}
	refusal := c.check(ctx)
	switch {
	case refusal == nil:
		return nil
	case refusal.Reason == ReasonCancelled:
		return VoidError(refusal.Text)
	}
	return errkind.Errorf(
		errkind.ErrConflict,
		"The call cannot be checked while its connector or the store is unavailable. Try again later.",
	)
}

// newHeldCall returns the call of a request, without its arguments, and with its caller as they were then.
func (b *Broker) newHeldCall(r *approval.Request) *call {
	c := b.newCall(r.ID, &r.Caller, &Request{
		Project:       r.Project,
		Method:        inbox.MethodOf(r),
		Action:        r.Action,
		Account:       r.Account.ConnectionID,
		HangUpCancels: true,
		counted:       true,
	})
	c.held = r
	c.name = project.Name{Action: r.Action}
	return c
}

// loadHeld gives a held call its caller as they are now, and reads its arguments from the store.
func (c *call) loadHeld(ctx context.Context) error {
	caller, active := c.broker.Current(c.caller)
	if !active {
		return VoidError("its client was revoked or its caller lost access")
	}
	c.caller = caller
	held, err := c.broker.Inbox.ReadCall(ctx, c.held)
	if err != nil {
		return err
	}
	c.Method = held.Method
	c.Reason = held.Reason
	c.args.Replace(held.Args)
	if held.Method != wire.CallTool {
		c.Params = rawjson.Fields(held.Args)
	}
	return nil
}

// compareWithHeld ends the checks of a held call, given the refusal that they came to, or nil. It returns nil only if the
// call is still the one that its approvers are shown. If the connector or the store is out of order,
// nothing is known, and that refusal stays.
func (c *call) compareWithHeld(refusal *Result) *Result {
	if c.connector != nil && c.connector.FullAddress != c.held.Target {
		return c.cancelled("the connector's address has changed")
	}
	if refusal != nil && (refusal.Reason == ReasonUnavailable || refusal.Reason == ReasonStore) {
		return refusal
	}
	if refusal != nil {
		return c.cancelled(whyRefused(refusal.Reason))
	}

	demands, _ := approval.Demands(c.decision)
	fingerprint, approvedDemands := c.held.AsApproved()
	switch {
	case c.fingerprint() != fingerprint:
		return c.cancelled("the account's credential or the connector's settings have changed")
	case c.action.Risk.Rank() > c.held.Risk.Rank():
		return c.cancelled("the action has become riskier")
	case c.decision.Verdict == policy.AlwaysRun:
		return nil // The rules now allow it. It still waits for its person, since its caller was told that it does.
	case approval.NeedsPasskey(demands) && !approval.NeedsPasskey(approvedDemands):
		return c.cancelled("approving it now takes a passkey")
	case !approval.SameDemands(demands, approvedDemands):
		return c.cancelled("its approvers have changed")
	}
	return nil
}

// cancelled refuses a held call whose request must be cancelled. The result's text is the reason, as for a VoidError.
func (c *call) cancelled(why string) *Result {
	return c.result(callstatus.Denied, ReasonCancelled, why)
}

func whyRefused(reason string) string {
	switch reason {
	case ReasonBlock:
		return "the policy now blocks it"
	case ReasonGuardrail:
		return "a guardrail now blocks its arguments"
	case ReasonNoApprover:
		return "its approvers cannot give the approvals that it needs"
	case ReasonNotAssigned:
		return "its caller lost access to the connector"
	case ReasonNotConnected:
		return "its caller lost the account"
	}
	return "the action has changed or is gone"
}

// cancelVoid cancels a pending request that is void. If it was held under another manifest and
// the replicas differ, it may still be good at another replica. It is then left until they agree.
func (b *Broker) cancelVoid(ctx context.Context, r *approval.Request, why VoidError) error {
	p := b.Projects.Named(r.Project)
	if p != nil && p.Hash != r.Manifest {
		differ, err := b.Replicas.Differ(ctx, r.Project, p.Hash)
		if err != nil {
			return err
		}
		if differ {
			return errkind.Errorf(errkind.ErrConflict, "Gatehouse's replicas run different manifests just now, "+
				"and under this one's the request cannot run: %s. It is still waiting. Try again shortly.", why)
		}
	}
	_, err := b.Inbox.Queue.Cancel(ctx, r.ID, callstatus.Pending, string(why))
	return err
}
