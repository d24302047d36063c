package broker

import (
	"slices"

	"gatehouse/broker/pass"
	"gatehouse/broker/project"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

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
	case c.hasOutrun(p):
		return "its client read from a further connector"
	}
	return ""
}

// hasOutrun reports whether a pass is on a hold that the trail caused, and its client has since read from a further such connector.
func (c *call) hasOutrun(p *pass.Pass) bool {
	if len(p.Scope.After) == 0 {
		return false
	}
	return slices.ContainsFunc(c.memory.Trail(), func(step policy.Step) bool {
		recalls := func(digest string) bool { return c.project.Rules.HoldRecalls(c.connector.Slug, digest, step) }
		return !slices.Contains(p.Scope.After, c.project.Homes.Of(step.Connector)) && slices.ContainsFunc(p.Scope.Holds, recalls)
	})
}

// endOutrunPasses ends the passes that a trail's newest step has made void.
func (b *Broker) endOutrunPasses(trailID string) {
	for _, p := range b.Inbox.Passes.All() {
		if len(p.Scope.After) > 0 && p.Caller.TrailID() == trailID {
			b.endIfVoid(p)
		}
	}
}

// endIfVoid ends a pass that was bound to something which has changed.
func (b *Broker) endIfVoid(p *pass.Live) {
	if b.Projects.Named(p.Project) == nil {
		return
	}
	why := b.whyPassIsVoid(p.Pass)
	if why == "" || b.life.Err() != nil {
		return
	}
	if err := b.Inbox.Passes.End(b.life, p, "", why); err != nil {
		b.Log.Error().Err(err).Str("pass", p.ID).Msg("could not end a pass")
	}
}
