package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/errkind"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// A Question is an imagined call. Agent and Callers describe its caller, as in manifest.Query.
type Question struct {
	Action  string         `json:"action"`
	Args    jsontext.Value `json:"args,omitzero"`
	Agent   string         `json:"agent,omitempty"`
	Callers []string       `json:"callers,omitempty"`
}

// Explain decides an imagined call as a real one would be: with the action's risk, its schema's
// defaults, its pin and the request that it makes. Nothing is sent or recorded, and the arguments need not
// fit the schema. It lays the rules open, so it is for admins.
func (b *Broker) Explain(ctx context.Context, admin *policy.Caller, projectName string, q Question) (none manifest.Explanation, _ error) {
	p, err := b.openAsAdmin(admin, projectName, "have calls explained; a connector's list of actions shows what your own calls would meet")
	if err != nil {
		return none, err
	}
	connector, it, err := b.itemNamed(ctx, admin, p.Project, q.Action)
	if err != nil {
		return none, err
	}
	query := manifest.Query{Action: it.full, Agent: q.Agent, Callers: q.Callers}
	if _, err := p.Explain(query, []policy.Action{it.Action}, nil); err != nil { // it checks the names in the question
		return none, errkind.Errorf(errkind.ErrInvalid, "%v", err)
	}
	caller, err := query.Caller()
	if err != nil {
		return none, errkind.Errorf(errkind.ErrInvalid, "%v", err)
	}
	c := b.newCall("", caller, &Request{Method: wire.CallTool, Args: q.Args})
	c.connector = connector
	c.item = it
	if err := c.imagine(); err != nil {
		return none, err
	}
	d, misread := c.decide(rulesInForce)
	if misread != nil {
		return none, errkind.Errorf(errkind.ErrInvalid, "the call would be refused, because its arguments are not valid: %v", misread)
	}
	return manifest.Explained(d), nil
}

// itemNamed finds "<slug>.<name>" as a call would, in any catalogue that the caller can reach or manage.
func (b *Broker) itemNamed(ctx context.Context, caller *policy.Caller, projectName, action string) (*connector, *item, error) {
	slug, name, _ := strings.Cut(action, ".")
	if name == "" {
		return nil, nil, errkind.Errorf(
			errkind.ErrInvalid,
			"%.200q is not an action: write <slug>.<name>, such as linear.get_issue",
			action,
		)
	}
	r, err := b.reachInFull(ctx, caller, projectName, slug)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range r.menus {
		if it := cmp.Or(m.content(name), m.spelled(name)); it != nil {
			return r.connector, it, nil
		}
	}
	return nil, nil, errkind.Errorf(errkind.ErrNotFound, "%s has no action %.200q (its status is %s): check the name, or give --risk",
		slug, name, b.connectorInfo(r).Status)
}

// imagine is checkArguments for a call that is not made. Arguments that make no request are judged as they are.
func (c *call) imagine() error {
	var checks *tools.Checks
	if c.item.source != nil {
		var err error
		if checks, err = c.item.source.Checks(); err != nil {
			return err
		}
	}
	refusal := c.parseArguments()
	if checks != nil {
		refusal = c.restoreNames(checks)
	}
	if refusal != nil {
		return errkind.Errorf(errkind.ErrInvalid, "%s", refusal.Text)
	}
	if checks != nil && c.validate(checks) == nil {
		_ = c.previewRequest(checks) // on an error it leaves no preview
	} else if checks != nil {
		c.defaults = checks.Default
	}
	return nil
}
