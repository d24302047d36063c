package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/inventory"
	"gatehouse/broker/judge"
	"gatehouse/broker/limit"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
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
	offered.Address = inventory.AddressOf(c)
	offered.Public, offered.HasAccount = r.credentialsAt(c)
	if c.Implicit != nil {
		offered.ImplicitAccount = c.Implicit.ID
	}
	if len(reach.Sets) > 0 && !reach.VendorRefusesKeys() {
		offered.Actions = inventory.BuiltinActions()
		for a := range reach.AllActions {
			listed := inventory.NewAction(a.Current, a.OwnRisk, a.Risk)
			listed.ClosedWorld = a.ClosedWorld // The source's word does not count while it waits for an admin.
			offered.Actions = append(offered.Actions, listed)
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

// credentialsAt reports whether a connector works with no credential and has none, and whether anyone has one there.
func (r *Reports) credentialsAt(c *project.Connector) (public, hasAccount bool) {
	hasAccounts := func(s account.Scope) bool { return len(r.stored.In(s)) > 0 }
	shared := c.Scope("")
	hasAccount = len(c.Declared) > 0 || slices.ContainsFunc(r.stored.ScopesAt(shared.Project, shared.Home), hasAccounts)
	return !hasAccount && c.Implicit != nil && !r.pool.RefusesImplicit(c), hasAccount
}

// A Question is an imagined call. Its fields are as in manifest.Query.
type Question struct {
	Action  string         `json:"action"`
	Args    jsontext.Value `json:"args,omitzero"`
	Agent   string         `json:"agent,omitempty"`
	Callers []string       `json:"callers,omitempty"`
	After   []string       `json:"after,omitempty"`
	// Spent is a number, or a string that holds one.
	Spent jsontext.Value `json:"spent,omitzero"`
}

// Query returns the question without its arguments.
func (q Question) Query() (manifest.Query, error) {
	query := manifest.Query{Action: q.Action, Agent: q.Agent, Callers: q.Callers, After: q.After}
	if len(q.Spent) == 0 || q.Spent.Kind() == 'n' {
		return query, nil
	}
	var err error
	query.Spent, err = policy.ParseAmount(cmp.Or(rawjson.Text(q.Spent), string(q.Spent)))
	if err != nil {
		return query, fmt.Errorf("spent: %w", err)
	}
	return query, nil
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
	query, imagined, err := resolveQuestion(p, q)
	if err != nil {
		return manifest.Explanation{}, errkind.Errorf(errkind.ErrInvalid, "%v", err)
	}
	known, err := r.knownAfter(ctx, caller, p, q.After)
	if err != nil {
		return manifest.Explanation{}, err
	}
	args := judge.NewArguments(q.Args, r.maxDepth)
	action, err = args.Imagine(c, action)
	if err != nil {
		return manifest.Explanation{}, err
	}
	memory, err := p.Imagine(query, known, args.OutsideHosts(c, action))
	if err != nil {
		return manifest.Explanation{}, errkind.Errorf(errkind.ErrInvalid, "%v", err)
	}
	decision, misread := args.Decide(imagined, action, memory, judge.InForce)
	if misread != nil {
		return manifest.Explanation{}, errkind.Errorf(errkind.ErrInvalid,
			"the call would be refused, because its arguments are not valid: %v", misread)
	}
	return memory.Explained(c.Slug, decision), nil
}

// resolveQuestion returns a question as a query, and its caller. It refuses a name that the manifest does not know.
func resolveQuestion(p *project.Project, q Question) (manifest.Query, *policy.Caller, error) {
	query, err := q.Query()
	if err != nil {
		return query, nil, err
	}
	_, caller, err := p.Resolve(query)
	if err == nil {
		_, err = p.Imagine(query, nil, nil)
	}
	return query, caller, err
}

// knownAfter returns what the server knows of the actions that an imagined client has run.
// It refuses a name that a connector's list of actions lacks, and takes any name where there is no list yet.
func (r *Reports) knownAfter(ctx context.Context, caller *policy.Caller, p *project.Project, after []string) (manifest.Known, error) {
	known := manifest.Known{}
	for _, fullName := range slices.Compact(slices.Sorted(slices.Values(after))) {
		slug, name, _ := strings.Cut(fullName, ".")
		reach, err := r.pool.OpenReach(ctx, caller, p.Project, slug)
		if err != nil {
			return nil, err
		}
		connector := known[slug]
		connector.Public, connector.HasAccount = r.credentialsAt(reach.Connector)
		sets := slices.Concat(reach.Sets, r.pool.OthersSets(caller, reach))
		action := findIn(sets, name)
		if action == nil && len(sets) > 0 {
			return nil, errkind.Errorf(
				errkind.ErrNotFound,
				"after: %s has no action %.200q; see `gatehouse connectors show %[1]s`",
				slug,
				name,
			)
		}
		if action != nil {
			connector.Actions = append(connector.Actions, manifest.KnownAction{Action: action.Action})
		}
		known[slug] = connector
	}
	return known, nil
}
