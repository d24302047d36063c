package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/broker/judge"
	"gatehouse/broker/project"
	"gatehouse/broker/trail"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// This file puts on a client's trail each action whose content may reach it, before that content does.

// markTrail puts the call on its caller's trail, with the other actions that its request counts as a call to.
func (c *call) markTrail() error {
	if err := c.markAction(c.action.Action); err != nil {
		return err
	}
	for _, other := range c.args.AlsoCalls {
		if err := c.markAction(other); err != nil {
			return err
		}
	}
	return nil
}

// markAction puts an action of the call's connector on the caller's trail.
func (c *call) markAction(a policy.Action) error {
	step := trail.Step{Key: trail.Key{Name: a.Name}, Base: a.Base, Private: c.isPrivate(), ExecutionID: c.id}
	return c.broker.mark(c.caller, c.project, c.connector.Slug, step)
}

// isPrivate reports whether the call can bring back something that is not open to everyone.
func (c *call) isPrivate() bool {
	return c.account != c.connector.Implicit || c.connector.PrivateWithoutAccount
}

// markResult puts an approved call on the trail of a client that is about to be given its result. That may be
// another client of the person who asked, or the same one long afterwards.
func (b *Broker) markResult(caller *policy.Caller, r *approval.Request) error {
	p := b.Projects.Named(r.Project)
	if p == nil || !r.WasApproved() { // Even the words for an unknown outcome may quote the downstream.
		return nil
	}
	slug, name, _ := strings.Cut(r.Action, ".")
	actions := r.Actions
	if actions == nil {
		actions = []approval.Action{{Name: name}}
	}
	for _, a := range actions {
		step := trail.Step{Key: trail.Key{Name: a.Name}, Base: a.Base, Private: !r.Public, ExecutionID: r.ID}
		if err := b.mark(caller, p, slug, step); err != nil {
			return err
		}
	}
	return nil
}

// mark completes a step that names only its action, and adds it to the caller's trail.
func (b *Broker) mark(caller *policy.Caller, p *project.Project, slug string, step trail.Step) error {
	step.Trail = caller.TrailID()
	step.Project = p.Project
	step.Home = p.Homes.Of(slug)
	step.At = time.Now()
	isNew, err := b.Trails.Add(b.life, step, p.Rules)
	if isNew {
		b.endOutrunPasses(step.Trail)
	}
	return err
}

// watchAnswers has each answer that the client gives to a request for input judged by its trail as it is then.
// Otherwise a client could start a call, read a secret while that is out, and send the secret as its answer.
func (c *call) watchAnswers(invocation *tools.Invocation) {
	client := invocation.Peer
	if client == nil || client.Ask == nil || !c.memory.hasTrail {
		return
	}
	var judging sync.Mutex
	watched := *client
	watched.Ask = func(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
		answer, err := client.Ask(ctx, method, params)
		judging.Lock()
		defer judging.Unlock()
		if !c.wouldStillRun() { // The client's error is withheld too, since it chose the words.
			return nil, &wire.Error{Code: codeRefused, Message: "The client's answer is withheld: it has read something since this call " +
				"began, after which the policy no longer allows the call unasked."}
		}
		return answer, err
	}
	invocation.Peer = &watched
}

// wouldStillRun reports whether a call that is out would be sent unasked with its caller's trail as it is now.
func (c *call) wouldStillRun() bool {
	steps, err := c.readTrail()
	if err != nil || c.args.Previewed() { // What the rules were shown of a previewed call has been freed.
		return false
	}
	// The call has put itself on the trail, and that counts only if it did when the call was judged. Its budgets are paid.
	isItself := func(s policy.Step) bool { return s.Connector == c.connector.Slug && s.Name == c.action.Name }
	now := policy.Recalled{Steps: slices.DeleteFunc(steps, isItself), Hosts: c.memory.hosts}
	if i := slices.IndexFunc(c.memory.steps, isItself); i >= 0 {
		now.Steps = append(now.Steps, c.memory.steps[i])
	}
	decision, err := c.args.Decide(c.caller, c.action, now, judge.InForce)
	if err != nil || decision.Verdict == policy.AlwaysRun {
		return err == nil
	}
	return decision.Verdict == policy.RequireApproval && c.pass != nil && c.pass.Scope.Covers(c.scopeOf(decision))
}

// maxReadShown is how many steps of its client's trail are kept with a request.
const maxReadShown = 20

// readSoFar returns the steps of the caller's trail to show an approver, newest first, and how many more there are.
// Those that hold the call are never among the ones left out, unless there are too many of them.
func (c *call) readSoFar() (shown []approval.Read, more int) {
	cause := cmp.Or(c.decision.Cause, new(policy.Cause))
	for _, step := range c.broker.Trails.Known(c.caller.TrailID()) {
		action := ActionOfStep(c.project, step)
		holds := slices.ContainsFunc(cause.Steps, func(s policy.Step) bool { return s.Action == action })
		shown = append(shown, approval.Read{Action: action.String(), ExecutionID: step.ExecutionID, At: step.At, Holds: holds})
	}
	total := len(shown)
	for i := total - 1; i >= 0 && len(shown) > maxReadShown; i-- {
		if !shown[i].Holds {
			shown = slices.Delete(shown, i, i+1)
		}
	}
	shown = slices.Clone(shown[:min(len(shown), maxReadShown)])
	return shown, total - len(shown)
}
