package broker

import (
	"context"
	"errors"
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// DraftRule drafts the manifest with one action, "<slug>.<name>", given a verdict, and
// no other action of any account's catalogue loosened. It saves nothing.
func (b *Broker) DraftRule(
	ctx context.Context,
	admin *policy.Caller,
	projectName, action string,
	v policy.Verdict,
) (*manifest.Draft, error) {
	p, err := b.openAsAdmin(admin, projectName, "change its rules")
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]policy.Verdict{policy.AlwaysRun, policy.RequireApproval, policy.Block}, v):
		return nil, errkind.Errorf(errkind.ErrInvalid, "%.40q is not a verdict: use always_run, require_approval or block", v)
	}
	_, it, err := b.itemNamed(ctx, admin, p.Project, action)
	if err != nil {
		return nil, err
	}
	var known []policy.Action
	for _, m := range b.menusOf(p.bySlug[it.Connector]) {
		known = append(known, m.actions()...)
	}
	draft, err := p.SetRule(it.Connector, it.Name, v, append(known, it.Action)...)
	if errors.Is(err, manifest.ErrChanged) {
		return nil, errkind.Errorf(
			errkind.ErrConflict,
			"the manifest's file is not the one in force, so it was left as it is: try again, and if this persists run `gatehouse check`",
		)
	} else if err != nil {
		return nil, errkind.Errorf(errkind.ErrConflict, "%v", err)
	}
	d, _ := draft.Manifest.Rules.For(it.Action).Usual(admin)
	if d.Source == policy.SourceProject || d.Source == policy.SourceConnector && d.Verdict != v {
		return nil, errkind.Errorf(
			errkind.ErrConflict,
			"the rule at %s comes first and would still decide %s, so nothing was changed: edit that rule in the file",
			d.Rule,
			it.full,
		)
	}
	return draft, nil
}

// AlwaysAllow drafts the rule under which a pending request's action would run
// unasked. It changes nothing. It refuses unless the admin could approve the
// request alone, and the same call would really run under the draft.
func (b *Broker) AlwaysAllow(ctx context.Context, admin *policy.Caller, id string) (*manifest.Draft, error) {
	a, err := b.find(ctx, admin, id)
	switch {
	case err != nil:
		return nil, err
	case a.Status != callstatus.Pending:
		return nil, decided(a.Request)
	case !a.CanDecide || !b.project(a.Project).managedBy(admin):
		return nil, errkind.Errorf(errkind.ErrForbidden, "Only an admin who can approve this request can always allow its action.")
	case slices.ContainsFunc(a.Demands, func(d approval.Demand) bool { return len(d.Approvers) > 0 || d.Needed > 1 }):
		return nil, errkind.Errorf(
			errkind.ErrForbidden,
			"This call needs named approvers or several approvals, which cannot be waived here.",
		)
	}
	c, void, err := b.rejudge(withoutWaiting(ctx), a.Request)
	if err != nil {
		return nil, err
	}
	if void != "" {
		return nil, errkind.Errorf(errkind.ErrConflict, "This request can no longer be approved, because %s.", void)
	}
	draft, err := c.project.SetRule(c.connector.Slug, c.item.Name, policy.AlwaysRun, b.menu(c.connector, c.line).actions()...)
	if err != nil {
		return nil, errkind.Errorf(errkind.ErrConflict, "The rule cannot be written: %v.", err)
	}
	d, misread := c.decide(func(it *item) *policy.ActionRules { return draft.Manifest.Rules.For(it.Action) })
	if misread != nil || d.Verdict != policy.AlwaysRun {
		return nil, errkind.Errorf(errkind.ErrConflict, "A rule for this action would have no effect on this call: an earlier rule "+
			"holds it, another action that sends the same request is held, or a change waits for an admin.")
	}
	return draft, nil
}
