package broker

import (
	"maps"
	"slices"

	"gatehouse/broker/account"
	"gatehouse/policy"
)

// CallerAccess is all that one person or agent reaches in a project.
type CallerAccess struct {
	// Caller is user:EMAIL or agent:NAME, and Role is admin, member or agent.
	Caller     string            `json:"caller"`
	Role       string            `json:"role"`
	Connectors []ConnectorAccess `json:"connectors"`
}

// ConnectorAccess is what one caller has at one connector.
type ConnectorAccess struct {
	Slug string `json:"slug"`
	// Accounts are those that the caller can run as. RunsAs is the one for a call
	// that names none, and is left out if they have none or must choose.
	Accounts []AccountInfo `json:"accounts"`
	RunsAs   *account.Ref  `json:"runs_as,omitzero"`
	// Reads and Writes count the connector's known actions. Writes include destructive ones.
	Reads  Tally `json:"reads"`
	Writes Tally `json:"writes"`
}

// A Tally counts actions by their verdict where no rule with conditions fires.
type Tally struct {
	Allow int `json:"always_run"`
	Ask   int `json:"require_approval"`
	Block int `json:"block"`
}

// Add counts one action.
func (t *Tally) Add(v policy.Verdict) { t.add(v, 1) }

func (t *Tally) add(v policy.Verdict, n int) {
	switch v {
	case policy.AlwaysRun:
		t.Allow += n
	case policy.RequireApproval:
		t.Ask += n
	default:
		t.Block += n
	}
}

// An AccessTable says what a project's members and agents reach, and as which account. A row is worked out
// only when it is asked for, so a page of them costs no more than it shows. It is not safe for concurrent use.
type AccessTable struct {
	// Callers are the members by email, and then the agents by name.
	Callers []*policy.Caller
	// Slugs are those of the project's connectors, in order.
	Slugs []string

	broker   *Broker
	project  *project
	menus    projectMenus
	talliers map[string]*tallier
}

// Access returns the table for those of the people who are members, and for the project's agents.
// It is for admins, and uses nobody's credential to find out.
func (b *Broker) Access(admin *policy.Caller, projectName string, people []*policy.Caller) (*AccessTable, error) {
	p, err := b.openAsAdmin(admin, projectName, "see what others reach; the list of connectors shows what you do")
	if err != nil {
		return nil, err
	}
	callers := slices.DeleteFunc(slices.Clone(people), func(c *policy.Caller) bool { return !p.admits(c) })
	for _, name := range slices.Sorted(maps.Keys(p.Agents)) {
		callers = append(callers, &policy.Caller{Agent: name, Project: p.Project})
	}
	return &AccessTable{
		Callers: callers, Slugs: slices.Sorted(maps.Keys(p.bySlug)),
		broker: b, project: p, menus: b.menusOfProject(p), talliers: map[string]*tallier{},
	}, nil
}

// All returns every row.
func (t *AccessTable) All() []CallerAccess {
	rows := make([]CallerAccess, len(t.Callers))
	for i, caller := range t.Callers {
		rows[i] = t.Row(caller, t.Slugs)
	}
	return rows
}

// Row returns what one of the Callers has at those of some connectors that they are granted.
func (t *AccessTable) Row(caller *policy.Caller, slugs []string) CallerAccess {
	row := CallerAccess{Caller: caller.Name(), Role: t.Role(caller)}
	for _, slug := range slugs {
		accounts, granted := t.Accounts(caller, slug)
		if !granted {
			continue
		}
		c := t.project.bySlug[slug]
		access := ConnectorAccess{Slug: slug, Accounts: c.accountInfos(accounts)}
		chosen, _ := account.Select(accounts, "")
		if chosen != nil {
			access.RunsAs = new(chosen.Ref())
		}
		if t.talliers[slug] == nil {
			t.talliers[slug] = c.tallierOf(t.menus.bySlug[slug])
		}
		access.Reads, access.Writes = t.talliers[slug].count(caller)
		row.Connectors = append(row.Connectors, access)
	}
	return row
}

// Role returns admin, member or agent.
func (t *AccessTable) Role(caller *policy.Caller) string { return t.project.roleOf(caller) }

// Accounts returns the accounts that a caller can run as at one of the Slugs, and whether they are granted that connector.
func (t *AccessTable) Accounts(caller *policy.Caller, slug string) (accounts []*account.Account, granted bool) {
	if !t.project.Rules.Granted(caller, slug) {
		return nil, false
	}
	return t.broker.reachableAccounts(t.project.bySlug[slug], caller), true
}

// Labels returns the labels of everyone's accounts, by slug.
func (t *AccessTable) Labels() map[string][]string {
	labels := map[string][]string{}
	for scope, a := range t.broker.accounts.All() {
		if scope.Project == t.project.Project && scope.Owner != "" {
			labels[scope.Connector] = append(labels[scope.Connector], a.Label)
		}
	}
	for slug, c := range t.project.bySlug {
		for _, a := range t.broker.projectAccounts(c) {
			labels[slug] = append(labels[slug], a.Label)
		}
	}
	return labels
}

func (p *project) roleOf(c *policy.Caller) string {
	switch {
	case c.Unattended():
		return "agent"
	case p.managedBy(c):
		return "admin"
	}
	return "member"
}
