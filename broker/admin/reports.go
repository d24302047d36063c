package admin

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/inventory"
	"gatehouse/broker/judge"
	"gatehouse/broker/limit"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
)

// inventoryPatience is how long an inventory waits for first catalogues, all together.
const inventoryPatience = 5 * time.Second

// Reports answers an admin's questions about a project. It changes nothing.
type Reports struct {
	projects *project.Set
	pool     *project.Pool
	lister   *listing.Lister
	stored   *account.Book
	spending *limit.Spending
	maxDepth int
}

// Inventory lists the actions and shared accounts of a project's connectors. It is for admins.
func (r *Reports) Inventory(ctx context.Context, caller *policy.Caller, projectName string) (inventory.Project, error) {
	p, err := r.projects.OpenAsAdmin(caller, projectName, "list all its actions and accounts")
	if err != nil {
		return inventory.Project{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, inventoryPatience)
	defer cancel()
	// Every fetch begins before any is waited for, so that one which hangs takes no time from the others.
	r.pool.Survey(project.WithoutWaiting(ctx), caller, p.Enabled)
	var all inventory.Project
	for _, c := range p.Enabled {
		reach, err := r.pool.OpenReach(ctx, caller, p.Project, c.Slug)
		if err != nil {
			return inventory.Project{}, err
		}
		all.Connectors = append(all.Connectors, r.inventoryOf(reach))
	}
	return all, nil
}

func (r *Reports) inventoryOf(reach project.Reach) inventory.Connector {
	c := reach.Connector
	offered := inventory.Connector{Slug: c.Slug, Source: project.SourceOf(c.Written), Problem: r.lister.ConnectorInfo(reach).Problem}
	if len(reach.Sets) > 0 && !reach.VendorRefusesKeys() {
		offered.Actions = inventory.BuiltinActions()
		for a := range reach.AllActions {
			offered.Actions = append(offered.Actions, inventory.NewAction(a.Current, a.OwnRisk, a.Risk))
		}
	}
	for _, a := range r.pool.SharedAccounts(c) {
		if a == c.Implicit && r.pool.RefusesImplicit(c) {
			continue
		}
		shared := lint.Account{Label: a.Label, Audience: a.Audience, Declared: a.Fixed && a != c.Implicit}
		if report := r.pool.RecordedHealth(c, a); report.NeedsCredential {
			shared.Problem = report.Problem
		}
		offered.Accounts = append(offered.Accounts, shared)
	}
	return offered
}

// A Question is an imagined call. Agent and Callers describe its caller, as in manifest.Query.
type Question struct {
	Action  string         `json:"action"`
	Args    jsontext.Value `json:"args,omitzero"`
	Agent   string         `json:"agent,omitempty"`
	Callers []string       `json:"callers,omitempty"`
}

// Explain decides an imagined call as a real one would be decided: with the action's risk, its schema's defaults,
// any change that waits, and the request that it makes. Nothing is sent or recorded, and the arguments need not
// fit the schema. It lays the rules open, so it is for admins.
func (r *Reports) Explain(ctx context.Context, caller *policy.Caller, projectName string, q Question) (manifest.Explanation, error) {
	const what = "have calls explained; a connector's list of actions shows what your own calls would meet"
	p, err := r.projects.OpenAsAdmin(caller, projectName, what)
	if err != nil {
		return manifest.Explanation{}, err
	}
	c, action, err := actionFinder{pool: r.pool, lister: r.lister}.find(ctx, caller, p.Project, q.Action)
	if err != nil {
		return manifest.Explanation{}, err
	}
	imagined, err := imaginedCaller(p, action, q)
	if err != nil {
		return manifest.Explanation{}, errkind.Errorf(errkind.ErrInvalid, "%v", err)
	}
	args := judge.NewArguments(q.Args, r.maxDepth)
	action, err = args.Imagine(c, action)
	if err != nil {
		return manifest.Explanation{}, err
	}
	decision, misread := args.Decide(imagined, action, nil, judge.InForce)
	if misread != nil {
		return manifest.Explanation{}, errkind.Errorf(errkind.ErrInvalid,
			"the call would be refused, because its arguments are not valid: %v", misread)
	}
	return manifest.Explained(decision), nil
}

// imaginedCaller returns the caller that a question describes. It refuses a name that the manifest does not know.
func imaginedCaller(p *project.Project, action *project.Action, q Question) (*policy.Caller, error) {
	asked := manifest.Query{Action: action.FullName, Agent: q.Agent, Callers: q.Callers}
	if _, err := p.Explain(asked, []policy.Action{action.Action}, nil); err != nil {
		return nil, err
	}
	return asked.Caller()
}
