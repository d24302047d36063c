package broker

import (
	"context"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/pass"
	"gatehouse/broker/project"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// This file says what a pass is bound to, and lets a held call through under one.

// passScope returns the scope of a call that has been judged.
func (c *call) passScope() pass.Scope {
	scope := pass.Scope{Route: c.passRoute(), Risk: c.action.Risk, Holds: c.holdDigests()}
	for _, other := range c.args.AlsoCalls {
		scope.AlsoCalls = append(scope.AlsoCalls, other.String())
	}
	return scope
}

// holdDigests names the rules that hold a call which has been judged.
func (c *call) holdDigests() (digests []string) {
	for _, hold := range c.decision.Holds {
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
	return c.Method == wire.CallTool && !c.action.AwaitsAdmin() && inbox.Passable(c.project, c.action.Risk, demands)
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
	for _, name := range terms.Fixed {
		if !approved.args.Parsed.Get(name).Exists() {
			return nil, errkind.Errorf(errkind.ErrInvalid,
				"The call has no argument %.80q to fix, so nothing was done. Untick it, and approve again.", name)
		}
	}
	p.Fixed = pass.Fix(c.broker.Key, approved.args.Parsed, terms.Fixed, c)
	return p, nil
}

func errNoPass() error {
	return errkind.Errorf(errkind.ErrForbidden, "No pass can be given for this call, so nothing was done. Approve it without one.")
}

// whyPassIsVoid says what has changed that a pass was bound to. It is "" if nothing has, or if that cannot be told just now.
// Each call is checked against its pass anyway. This is for ending the pass, so that undoing the change does not bring it back.
func (b *Broker) whyPassIsVoid(p *pass.Pass) string {
	caller, active := b.Current(&p.Caller)
	if !active {
		return "its client was revoked or its caller lost access"
	}
	if !b.Inbox.GiverStands(p) {
		return "the person who gave it can no longer approve such a call"
	}
	c := b.newCall(p.ID, caller, &Request{Project: p.Project, Method: wire.CallTool, Action: p.Action, Account: p.Account.ConnectionID})
	refusal := c.resolve(project.WithoutWaiting(b.life))
	if refusal != nil && refusal.Reason == ReasonUnavailable {
		return ""
	}
	if refusal != nil {
		return whyRefused(refusal.Reason)
	}
	ruleIsGone := func(digest string) bool { return !c.project.Rules.HasHold(c.connector.Slug, digest) }
	switch {
	case c.project.NoPasses:
		return "passes were turned off"
	case c.passRoute() != p.Scope.Route || c.action.Risk.Rank() > p.Scope.Risk.Rank():
		return "the action, the account or the connector's settings have changed"
	case slices.ContainsFunc(p.Scope.Holds, ruleIsGone):
		return "the rule that held the call has changed"
	}
	return ""
}
