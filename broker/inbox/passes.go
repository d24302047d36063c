package inbox

import (
	"context"

	"gatehouse/broker/approval"
	"gatehouse/broker/pass"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// This file says who may give, see and revoke a pass.

// Passable reports whether a pass can lift the hold on a tool call with this risk and these demands.
func Passable(p *project.Project, risk policy.Risk, demands []approval.Demand) bool {
	return !p.NoPasses && risk.Rank() < policy.Destructive.Rank() && approval.OneDecides(demands) && !approval.NeedsPasskey(demands)
}

// GiverStands reports whether the person who gave a pass could still approve the calls that it covers.
func (in *Inbox) GiverStands(p *pass.Pass) bool {
	giver, active := in.opts.Current(&policy.Caller{User: p.GivenBy.User})
	if !active || giver.Epoch != p.GivenBy.Epoch || giver.NeedsConfirmation {
		return false
	}
	return in.DemandsMet(giver, requestLike(p)) != nil
}

// requestLike returns a request such as those that a pass saves people from deciding. The same people have a say in both.
func requestLike(p *pass.Pass) *approval.Request {
	return &approval.Request{Project: p.Project, Caller: p.Caller, Epoch: p.Epoch, Demands: []approval.Demand{{Needed: 1}}}
}

// A Pass is one that is in force, as a viewer is shown it.
type Pass struct {
	*pass.Pass
	CallsLeft int
}

// PassesFor lists, newest first, the passes in force that are for the viewer's own clients or in a project that they administer.
func (in *Inbox) PassesFor(ctx context.Context, viewer *policy.Caller) (list []Pass, _ error) {
	if err := in.Passes.CatchUp(ctx); err != nil {
		return nil, err
	}
	for _, p := range in.Passes.All() {
		if !in.maySee(viewer, requestLike(p.Pass)) {
			continue
		}
		left, err := p.CallsLeft(ctx)
		if err != nil {
			return nil, err
		}
		if left > 0 {
			list = append(list, Pass{Pass: p.Pass, CallsLeft: left})
		}
	}
	return list, nil
}

// RevokePass ends a pass, for anyone who may see it. Once it has returned, no replica lets another call through under that pass.
func (in *Inbox) RevokePass(ctx context.Context, viewer *policy.Caller, id string) error {
	if err := in.Passes.CatchUp(ctx); err != nil {
		return err
	}
	for _, p := range in.Passes.All() {
		if p.ID == id && in.maySee(viewer, requestLike(p.Pass)) {
			return in.Passes.End(ctx, p, viewer.Name(), "it was revoked")
		}
	}
	return errkind.Errorf(errkind.ErrNotFound, "There is no pass %.40q that you can see. It may have ended already: "+
		"`gatehouse passes ls` lists those in force.", id)
}
