package broker

import (
	"cmp"
	"fmt"

	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
	"gatehouse/tools/catalogue"
)

// The names under which rules see a connector's prompts and resources.
const (
	promptsAction   = "prompts.get"
	resourcesAction = "resources.read"
)

// A menu is a catalogue under one manifest: each action with its risk, its
// published name and its rules. Accounts with equal catalogues and histories share one.
type menu struct {
	connector *connector
	catalogue *tools.Catalogue
	baseline  *catalogue.Baseline
	// history is the key of the accounts' catalogue.History.
	history string
	// items follows the catalogue's actions.
	items              []item
	byTool             map[string]*item
	prompts, resources item
	// waiting lists the changes that wait for an admin.
	waiting []byte
	// searched holds the actions as clients see them, in the catalogue's order.
	searched *tools.Catalogue
}

// An item is one action on a menu.
type item struct {
	policy.Action
	// full is the name with its slug.
	full string
	// shown, held and change are the action's standing in the baseline.
	shown  *tools.Action
	held   bool
	change string
	// roseFrom is the accepted risk while the source's higher one holds the action's calls, and otherwise "".
	roseFrom policy.Risk
	// source and its catalogue are nil for prompts and resources.
	source    *tools.Action
	catalogue *tools.Catalogue
	tool      string
	rules     *policy.ActionRules
	// ownRisk is the risk before risk_overrides.
	ownRisk policy.Risk

	argumentGuards, resultGuards guardrail.Set
}

// menu returns the line's menu, or nil if it has no catalogue.
func (b *Broker) menu(c *connector, l *line) *menu {
	l = cmp.Or(c.spec, l)
	state := l.entry.State()
	listed := state.Catalogue
	if c.spec != nil {
		listed = c.imported
	}
	if listed == nil {
		return nil
	}
	baseline := b.library.Baseline(c.key)
	current := func(m *menu) bool {
		return m != nil && m.connector == c && m.catalogue == listed && m.baseline == baseline && m.history == state.History.Key
	}
	m := l.menu.Load()
	if current(m) {
		return m
	}
	key := listed.Digest + state.History.Key
	m = c.menus.Get(key)
	if !current(m) {
		m = b.newMenu(c, listed, baseline, state.History)
		c.menus.Put(key, m)
	}
	l.menu.Store(m)
	return m
}

func (b *Broker) newMenu(c *connector, listed *tools.Catalogue, baseline *catalogue.Baseline, history catalogue.History) *menu {
	m := &menu{
		connector: c, catalogue: listed, baseline: baseline, history: history.Key,
		items: make([]item, len(listed.Actions)), byTool: make(map[string]*item, len(listed.Actions)),
		prompts:   c.newItem(policy.Action{Name: promptsAction, Risk: policy.Read}),
		resources: c.newItem(policy.Action{Name: resourcesAction, Risk: policy.Read}),
	}
	for i, standing := range b.library.Review(baseline, listed, c.Pin, history) {
		a := listed.Actions[i]
		it := &m.items[i]
		*it = c.newItem(policy.Action{Name: a.Name, Base: a.Base, Source: a.Source, Risk: standing.Risk})
		it.shown = standing.Shown
		it.held = standing.Held
		it.change = standing.Change
		it.source = a
		it.catalogue = listed
		it.tool = tools.ToolName(c.ToolPrefix, a.Name)
		if standing.RoseFrom != "" {
			c.holdRise(it, standing.RoseFrom)
		}
		if it.change != "" {
			m.waiting = append(append(m.waiting, a.Digest...), it.shown.Digest...)
		}
		m.byTool[it.tool] = it
		m.byTool[tools.ToolName(c.Slug, a.Name)] = it
	}
	m.searched = listed
	if c.Pin && m.waiting != nil {
		m.searched = new(tools.Catalogue)
		for i := range m.items {
			m.searched.Actions = append(m.searched.Actions, m.items[i].shown)
		}
	}
	return m
}

// newItem takes an action with its risk before risk_overrides, and fills in its connector.
func (c *connector) newItem(a policy.Action) item {
	risk := a.Risk
	a.Connector = c.Slug
	a.Risk = c.RiskOf(a)
	it := item{Action: a, full: a.String(), rules: c.project.Rules.For(a), ownRisk: risk}
	it.argumentGuards, it.resultGuards = c.project.Guardrails.For(a)
	return it
}

// withRisk returns the item's action with another risk.
func (it *item) withRisk(risk policy.Risk) policy.Action {
	a := it.Action
	a.Risk = risk
	return a
}

// holdRise holds an action whose source has raised its risk from the accepted one,
// unless risk_overrides had the rules take it for as much already.
func (c *connector) holdRise(it *item, from policy.Risk) {
	before := c.newItem(it.withRisk(from))
	if it.ownRisk.Rank() <= before.Risk.Rank() {
		return
	}
	it.roseFrom = from
	// A rule that names the earlier risk still applies, so that no rise lifts a block or changes the approvers.
	it.rules = it.rules.And(before.rules)
}

// named returns the action with this name, or nil.
func (m *menu) named(name string) *item {
	if it := m.byTool[tools.ToolName(m.connector.Slug, name)]; it != nil && it.Name == name {
		return it
	}
	return nil
}

// spelled is named, and also takes the source's own spelling, such as get-sum for get_sum.
func (m *menu) spelled(name string) *item {
	if it := m.named(name); it != nil {
		return it
	}
	for i := range m.items {
		if m.items[i].source.Source == name {
			return &m.items[i]
		}
	}
	return nil
}

// content returns promptsAction or resourcesAction, or nil for any other name.
func (m *menu) content(name string) *item {
	switch name {
	case promptsAction:
		return &m.prompts
	case resourcesAction:
		return &m.resources
	}
	return nil
}

// actions lists all that rules could match.
func (m *menu) actions() []policy.Action {
	actions := make([]policy.Action, 0, len(m.items)+2)
	for i := range m.items {
		actions = append(actions, m.items[i].Action)
	}
	return append(actions, m.prompts.Action, m.resources.Action)
}

// pinned turns an allow into a hold while the action's definition or its higher risk waits for an admin.
func (it *item) pinned(d policy.Decision) policy.Decision {
	if d.Verdict != policy.AlwaysRun || !it.held && it.roseFrom == "" {
		return d
	}
	source := policy.SourcePin
	if it.roseFrom != "" {
		source = policy.SourceRiskRose
	}
	return policy.Decision{
		Verdict: policy.RequireApproval, Source: source, Holds: it.rules.DefaultHolds(), Description: it.whyHeld(),
	}
}

// whyHeld says why calls that the rules allow are held, and how to end that. It is "" if they are not.
func (it *item) whyHeld() string {
	const how = "An admin accepts it on the connector's Changes page, " +
		"or with `gatehouse connectors sync %s --accept` on the server's machine."
	switch {
	case it.roseFrom != "":
		return fmt.Sprintf("This action's risk rose from %s to %s, and no admin has accepted that yet. "+how,
			it.roseFrom, it.ownRisk, it.Connector)
	case it.held:
		return fmt.Sprintf("This action is %s, and no admin has accepted its definition yet. "+how, it.change, it.Connector)
	}
	return ""
}
