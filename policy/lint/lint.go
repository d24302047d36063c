// Package lint compares a manifest with what its connectors really offer, and finds the rules that do not do
// what they seem to. It does no I/O: it is given the actions and the accounts, and must not say anything of a
// connector that it is not given.
package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A Connector is what is known of one of the manifest's connectors.
type Connector struct {
	// Actions is nil if they are not known.
	Actions []Action
	// Accounts are the project's. AllAccounts is set if there are no others.
	Accounts    []Account
	AllAccounts bool
	// Public is set if every call is known to go without a credential.
	Public bool
}

// An Action is one that a connector lists. Its risk is that before risk_overrides.
type Action struct {
	policy.Action
	Arguments Arguments
	// Addresses and ClosedWorld are as in [manifest.KnownAction].
	Addresses   func() map[string]bool
	ClosedWorld bool
	// Builtin marks the actions that stand for prompts and resources.
	Builtin bool
}

// Arguments is an action's schema. Paths step through lists.
type Arguments interface {
	// Properties returns the names within the argument at path, and whether it may well have others.
	Properties(path []string) (names []string, open bool)
	// Choices returns the values that are listed for the argument at path.
	Choices(path []string) []string
}

// An Account is one of a project's own, which agents may use.
type Account struct {
	Label    string        `json:"label"`
	Audience policy.People `json:"audience,omitempty"`
	// Problem says why it does not work, or is "".
	Problem string `json:"problem,omitempty"`
	// Declared marks one that the manifest declares.
	Declared bool `json:"declared,omitzero"`
}

// A Finding is one thing that should be fixed or, if Note is set, is only worth knowing.
type Finding struct {
	Kind    string `json:"kind"`
	Note    bool   `json:"note,omitzero"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Fix says what to do about it.
	Fix string `json:"mend"`
	// Rule is the rule that Fix says to add, in YAML. Only a leak has it.
	Rule string `json:"rule,omitempty"`
	// Actions names all that it is about. The message names only the first few.
	Actions []string `json:"actions,omitempty"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d: %s; %s", f.File, f.Line, f.Message, f.Fix)
}

// An action is an Action with its final risk, and the rules of each level that match it.
type action struct {
	Action
	project, connector []*policy.Rule
	sets               map[string][]*policy.Rule
	// rules are compiled without the connector's audience, so that an example caller is not refused.
	rules *policy.ActionRules
}

// A rule is a policy.Rule with its level, and the actions that it matches.
type rule struct {
	*policy.Rule
	// slug is "" for a project rule, and set is "" outside a policy set.
	slug, set string
	matches   []*action
	matched   map[*action]bool
	// coveredBy holds the earlier rule that takes all its calls of an action.
	coveredBy map[*action]*rule
	// belowBudget holds the earlier rule whose budget all its calls of an action meet first, where that defeats it.
	belowBudget map[*action]*rule
	// conditions holds a text for each of its conditions, by which they are compared.
	conditions []string
	// coverKeys are the keys under which any rule that covers this one is indexed.
	coverKeys []coverKey
}

// A linter holds the state of one check.
type linter struct {
	manifest *manifest.Manifest
	project  policy.Project
	known    map[string]Connector
	// unlisted holds the slugs of the connectors whose actions are not known.
	unlisted []string
	actions  []*action
	bySlug   map[string][]*action
	// fullNames has the normalized names of the actions, once they are needed.
	fullNames map[string]bool
	// everyone has a member and each agent, once they are needed.
	everyone []*policy.Caller
	rules    []*rule
	byRule   map[*policy.Rule]*rule
	findings []Finding
	deleters func() []deleter
	// searches counts the searches for similar names, which are slow.
	searches int
}

// Check returns the findings in the order of their lines. The map known is keyed by slug, and is nil if no
// connector was asked.
func Check(m *manifest.Manifest, known map[string]Connector) []Finding {
	l := newLinter(m, known)
	l.deleters = sync.OnceValue(l.findDeleters)
	l.judgeActions()
	l.checkPatterns()
	for _, r := range l.rules {
		if len(r.matches) == 0 {
			continue
		}
		l.checkShadowing(r)
		l.checkBelowBudget(r)
		l.checkSum(r)
		l.checkDeleteBypass(r)
		l.checkArguments(r)
		l.checkRecipients(r)
	}
	l.checkUnaskedWrites()
	l.checkLeaks()
	l.checkListedRoom()
	if known != nil {
		l.checkAgentAccounts()
	}
	return l.sorted()
}

// CheckPatterns returns those of Check's findings that are about patterns. It needs no
// arguments or accounts in known, and is quick because it looks for no near names.
func CheckPatterns(m *manifest.Manifest, known map[string]Connector) []Finding {
	l := newLinter(m, known)
	l.searches = maxSearches
	l.checkPatterns()
	return l.sorted()
}

func newLinter(m *manifest.Manifest, known map[string]Connector) *linter {
	l := &linter{manifest: m, project: m.Rules.Project(), known: known, byRule: map[*policy.Rule]*rule{}}
	l.bySlug = map[string][]*action{}
	l.gatherRules()
	l.gatherActions()
	return l
}

func (l *linter) sorted() []Finding {
	slices.SortStableFunc(l.findings, func(a, b Finding) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	return l.findings
}

// gatherRules collects the rules of every level.
func (l *linter) gatherRules() {
	add := func(rules []policy.Rule, slug, set string) {
		for i := range rules {
			r := &rule{Rule: &rules[i], slug: slug, set: set, matched: map[*action]bool{}}
			r.prepare()
			l.rules = append(l.rules, r)
			l.byRule[r.Rule] = r
		}
	}
	add(l.project.Rules, "", "")
	for _, c := range l.manifest.Connectors {
		own := l.project.Connectors[c.Slug]
		add(own.Rules, c.Slug, "")
		for _, set := range slices.Sorted(maps.Keys(own.PolicySets)) {
			add(own.PolicySets[set], c.Slug, set)
		}
	}
}

// judgeActions gives each action its decisions, and notes which of its rules cover others.
func (l *linter) judgeActions() {
	open := l.project
	open.Connectors = map[string]*policy.Connector{}
	for slug, c := range l.project.Connectors {
		withoutAudience := *c
		withoutAudience.Audience = nil
		open.Connectors[slug] = &withoutAudience
	}
	rules := policy.Compile(open)
	for _, a := range l.actions {
		a.rules = rules.For(a.Action.Action)
		l.findCovers(a)
	}
}

// gatherActions collects the known actions, and links each with the rules that match it.
func (l *linter) gatherActions() {
	for _, c := range l.manifest.Connectors {
		if l.known[c.Slug].Actions == nil {
			l.unlisted = append(l.unlisted, c.Slug)
		}
		for _, listed := range l.known[c.Slug].Actions {
			listed.Risk = c.RiskOf(listed.Action)
			a := &action{Action: listed}
			a.project, a.sets, a.connector = l.manifest.Rules.Matching(listed.Action)
			l.actions = append(l.actions, a)
			l.bySlug[c.Slug] = append(l.bySlug[c.Slug], a)
			for _, matching := range a.allRules() {
				r := l.byRule[matching]
				r.matches = append(r.matches, a)
				r.matched[a] = true
			}
		}
	}
}

func (a *action) allRules() []*policy.Rule {
	all := slices.Concat(a.project, a.connector)
	for _, set := range slices.Sorted(maps.Keys(a.sets)) {
		all = append(all, a.sets[set]...)
	}
	return all
}

// chain returns the action's rules in the order in which they are tried, for a call that could reach r.
func (a *action) chain(r *rule) []*policy.Rule {
	return slices.Concat(a.project, a.sets[r.set], a.connector)
}

// before returns the part of the chain that stands above r, which matches the action.
func (a *action) before(r *rule) []*policy.Rule {
	chain := a.chain(r)
	return chain[:slices.Index(chain, r.Rule)]
}

// reaches reports whether the rule could match in the connector.
func (r *rule) reaches(slug string) bool {
	switch {
	case r.slug != "":
		return r.slug == slug
	case r.Verdict == policy.AlwaysRun:
		return r.Match.CouldReach(slug)
	}
	return r.Match.CouldCover(slug)
}

// knowsAllActionsOf reports whether every action that the rule could match is known.
func (l *linter) knowsAllActionsOf(r *rule) bool { return !slices.ContainsFunc(l.unlisted, r.reaches) }

func (r *rule) String() string { return fmt.Sprintf("the %s rule for %q", r.Verdict, r.Match) }

// callerOf returns an example of a caller whom the rule applies to. It is nil for a policy set that no agent
// uses.
func (l *linter) callerOf(r *rule) *policy.Caller {
	q := manifest.Query{Callers: r.Callers[:min(len(r.Callers), 1)]}
	if r.set != "" {
		agents := slices.Sorted(maps.Keys(l.project.Grants))
		i := slices.IndexFunc(agents, func(name string) bool { return l.project.Grants[name].PolicySets[r.slug] == r.set })
		if i < 0 {
			return nil
		}
		q = manifest.Query{Agent: agents[i]}
	}
	caller, _ := q.Caller() // One entry that has been parsed is always a valid caller.
	return caller
}

// report adds a finding that should be fixed. The message says what is wrong, and fix what to do about it.
func (l *linter) report(kind string, at policy.Place, actions []string, message, fix string) {
	l.findings = append(l.findings, Finding{Kind: kind, File: at.File, Line: at.Line, Message: message, Fix: fix, Actions: actions})
}

// note is report for a finding that is only worth knowing.
func (l *linter) note(kind string, at policy.Place, actions []string, message, fix string) {
	l.report(kind, at, actions, message, fix)
	l.findings[len(l.findings)-1].Note = true
}

func names(actions []*action) []string {
	all := make([]string, len(actions))
	for i, a := range actions {
		all[i] = a.String()
	}
	return all
}

// few lists the first names and counts the rest.
func listFirst(names []string) string {
	const most = 5
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// groups gathers actions under keys, which keep the order of their first use.
type groups[K comparable] struct {
	keys    []K
	actions map[K][]*action
}

func (g *groups[K]) add(key K, a *action) {
	if g.actions == nil {
		g.actions = map[K][]*action{}
	}
	have := g.actions[key]
	switch {
	case have == nil:
		g.keys = append(g.keys, key)
	case have[len(have)-1] == a:
		return
	}
	g.actions[key] = append(g.actions[key], a)
}
