package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/pass"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// This file says what a pass is bound to, and lets a held call through under one. pass_end.go ends it.

// passScope returns the scope of a call that has been judged.
func (c *call) passScope() pass.Scope { return c.scopeOf(c.decision) }

// scopeOf returns the scope that the call has under a decision.
func (c *call) scopeOf(d policy.Decision) pass.Scope {
	scope := pass.Scope{Route: c.passRoute(), Risk: c.action.Risk, Holds: holdDigests(d)}
	for _, other := range c.args.AlsoCalls {
		scope.AlsoCalls = append(scope.AlsoCalls, other.String())
	}
	if d.Cause == nil {
		return scope
	}
	scope.After = c.homesOf(d.Cause.Steps)
	for _, host := range d.Cause.Hosts {
		scope.Hosts = append(scope.Hosts, c.broker.Key.Digest("pass host", []byte(host)))
	}
	return scope
}

// holdDigests names the rules that hold a call.
func holdDigests(d policy.Decision) (digests []string) {
	for _, hold := range d.Holds {
		digests = append(digests, hold.Digest)
	}
	return digests
}

// passRoute returns the [pass.Scope.Route] of a tool call that has been resolved.
func (c *call) passRoute() string {
	return c.broker.Key.Digest("pass route",
		[]byte(c.project.Project), []byte(c.session()), []byte(c.caller.Epoch),
		[]byte(c.action.FullName), []byte(c.action.Current.Digest), c.action.Current.Detail,
		[]byte(c.account.ID), []byte(c.account.Revision), []byte(c.connector.DeliveryDigest))
}

// passable reports whether the hold on a call that has been judged is of the kind that a pass can lift.
func (c *call) passable() bool {
	demands, _ := approval.Demands(c.decision)
	overBudget := c.decision.Cause != nil && len(c.decision.Cause.Over) > 0
	return c.Method == wire.CallTool && !c.action.AwaitsAdmin() && !overBudget && inbox.Passable(c.project, c.action.Risk, demands)
}

// findPass looks for a pass that covers a call which the rules hold, and reports whether it has put one in c.pass.
func (c *call) findPass(ctx context.Context) bool {
	in := c.broker.Inbox
	passes := in.Passes.For(c.caller.TokenID, c.action.FullName)
	if len(passes) == 0 || !c.passable() {
		return false
	}
	scope := c.passScope()
	i := slices.IndexFunc(passes, func(p *pass.Live) bool {
		return p.Scope.Covers(scope) && p.Fits(c.broker.Key, c.args.Parsed) && in.GiverStands(p.Pass)
	})
	if i < 0 {
		return false
	}
	earlier, err := in.Queue.Answering(ctx, c.fingerprint(), false)
	if err != nil || earlier != nil && !c.passMayRepeat(earlier) {
		return false
	}
	c.pass = passes[i]
	return true
}

// passMayRepeat reports whether a pass may run a call that repeats a recent request. If not, the call is held, and so answered
// from that request or made into a new one. A pass never runs what is pending, or what a person has just denied.
func (c *call) passMayRepeat(earlier *approval.Request) bool {
	if !earlier.Status.Ended() || earlier.Status == callstatus.Denied {
		return false
	}
	return c.Again || c.action.Reads() && earlier.Answered() // An approved read does no harm when it runs again.
}

// spendPass counts the call against its pass, if it has one, and makes it an allowed call.
// If the pass has just ended, the call is held after all.
func (c *call) spendPass(ctx context.Context) *Result {
	if c.pass == nil {
		return nil
	}
	covered, err := c.pass.Spend(context.WithoutCancel(ctx))
	if err != nil {
		c.pass = nil
		return c.refuseUnrecorded(err)
	}
	if !covered {
		c.pass = nil
		c.counted = true
		return c.hold(ctx)
	}
	c.decision = policy.Decision{Verdict: policy.AlwaysRun, Source: policy.SourcePass, Rule: c.decision.Rule}
	return nil
}

// draftPass returns the pass that the terms ask for with a held call that has been checked again. Approved is the call
// that will be sent: c, or c as it was edited. The pass is nil if the rules now allow the call, since it would lift nothing.
func (c *call) draftPass(person *policy.Caller, terms Terms, approved *call) (*pass.Pass, error) {
	if c.decision.Verdict == policy.AlwaysRun {
		return nil, nil
	}
	if !c.passable() {
		return nil, errNoPass()
	}
	// A pass lifts only the rules that the person was shown, and that hold what they approve.
	scope := c.passScope()
	if !slices.Equal(scope.Holds, c.held.Holds) {
		return nil, errkind.Errorf(errkind.ErrConflict,
			"The rule that holds this call has changed since it was made, so nothing was done. Approve it without a pass.")
	}
	if edited := approved.passScope(); !scope.Covers(edited) || !edited.Covers(scope) {
		return nil, errkind.Errorf(errkind.ErrInvalid,
			"The edited call is not held by the same rule, so nothing was done. Approve the edit without a pass.")
	}
	if err := c.checkCause(terms); err != nil {
		return nil, err
	}
	now := time.Now()
	p := &pass.Pass{
		ID:      c.id,
		Project: c.project.Project,
		Caller:  *c.caller,
		Epoch:   c.caller.Epoch,
		Action:  c.action.FullName,
		Account: c.account.Ref(),
		Scope:   scope,
		GivenBy: pass.Giver{User: person.User, Name: person.Name(), Epoch: person.Epoch},
		Created: now,
		Expires: now.Add(terms.Pass),
	}
	if len(scope.Hosts) > 0 {
		p.Scope.AnyHost = terms.AnyHost
		p.Hosts = c.cause().Hosts
	}
	if p.Scope.AnyHost {
		p.Hosts = []string{"*"}
	}
	for _, name := range terms.Fixed {
		if !approved.args.Parsed.Get(name).Exists() {
			return nil, errkind.Errorf(errkind.ErrInvalid,
				"The call has no argument %.80q to fix, so nothing was done. Untick it, and approve again.", name)
		}
	}
	p.Fixed = pass.Fix(c.broker.Key, approved.args.Parsed, terms.Fixed, c)
	return p, nil
}

// checkCause refuses a pass that would reach further than the person was shown, or than they chose.
func (c *call) checkCause(terms Terms) error {
	now := c.cause()
	if now == nil {
		return nil
	}
	shown := cmp.Or(c.held.Cause, new(approval.Cause))
	if slices.ContainsFunc(now.After, func(home string) bool { return !slices.Contains(shown.After, home) }) {
		return errkind.Errorf(errkind.ErrConflict,
			"The client has read from a further connector since it asked, so nothing was done. Approve the call without a pass.")
	}
	if now.UnknownHost && !terms.AnyHost {
		return errkind.Errorf(errkind.ErrInvalid,
			"The call's host cannot be told, so no pass can be for that host, and nothing was done. Approve it without a pass.")
	}
	return nil
}

func errNoPass() error {
	return errkind.Errorf(errkind.ErrForbidden, "No pass can be given for this call, so nothing was done. Approve it without one.")
}
