package project

import (
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/catalogue"
)

// An ActionSet is a catalogue under one manifest. Selecting each action's rules is done once, here, and
// not for every call. Accounts with equal catalogues and histories share one set, and it never changes.
type ActionSet struct {
	Catalogue *tools.Catalogue
	// Baseline holds the definitions and risks that an admin has accepted.
	Baseline *catalogue.Baseline
	// Actions is in the order of the catalogue's.
	Actions []Action
	// Prompts and Resources are the actions under which all prompts and all resources are judged.
	Prompts, Resources Action
	// Waiting identifies the changes that wait for an admin. It is nil if there are none.
	Waiting []byte
	// Searchable holds the definitions that clients see, in the same order as Actions.
	Searchable *tools.Catalogue

	connector *Connector
	// history is the key of the accounts' catalogue.History.
	history string
	// byTool has each action under the tool name from its tool_prefix, and under the one from its slug.
	byTool map[string]*Action
	// forWidgets has the actions that widgets may call, by the source's names. It is nil if the catalogue has no widget.
	forWidgets map[string]*Action
}

func newActionSet(
	c *Connector, library *catalogue.Library, listed *tools.Catalogue, baseline *catalogue.Baseline, history catalogue.History,
) *ActionSet {
	set := &ActionSet{
		Catalogue:  listed,
		Baseline:   baseline,
		Actions:    make([]Action, len(listed.Actions)),
		Prompts:    c.newAction(policy.Action{Name: PromptsAction, Risk: policy.Read}),
		Resources:  c.newAction(policy.Action{Name: ResourcesAction, Risk: policy.Read}),
		Searchable: listed,
		connector:  c,
		history:    history.Key,
		byTool:     make(map[string]*Action, len(listed.Actions)),
	}
	if len(listed.Widgets()) > 0 {
		set.forWidgets = map[string]*Action{}
	}
	for i, review := range library.Review(baseline, listed, c.Pin, history) {
		current := listed.Actions[i]
		set.Actions[i] = c.newAction(policy.Action{Name: current.Name, Base: current.Base, Source: current.Source, Risk: review.Risk})
		a := &set.Actions[i]
		a.ToolName = tools.ToolName(c.ToolPrefix, current.Name)
		a.Listed = c.Written.Lists(a.Action)
		a.Role = current.Role()
		a.Current = current
		a.Shown = review.Shown
		a.Catalogue = listed
		a.ClosedWorld = review.ClosedWorld
		a.Change = review.Change
		a.Unseen = review.Unseen
		a.Unaccepted = review.Held
		if review.RoseFrom != "" {
			c.holdRise(a, review.RoseFrom)
		}
		if a.Change != "" {
			set.Waiting = append(set.Waiting, current.Digest...)
			set.Waiting = append(set.Waiting, a.Shown.Digest...)
		}
		set.byTool[a.ToolName] = a
		set.byTool[tools.ToolName(c.Slug, current.Name)] = a
		if set.HasWidgets() && a.Role.ForWidgets {
			set.forWidgets[current.Source] = a
		}
	}
	// A search must not find an action by words that no admin has accepted.
	if c.Pin && set.Waiting != nil {
		set.Searchable = new(tools.Catalogue)
		for i := range set.Actions {
			set.Searchable.Actions = append(set.Searchable.Actions, set.Actions[i].Shown)
		}
	}
	return set
}

// HasWidgets reports whether any of the actions shows its result in a widget.
func (s *ActionSet) HasWidgets() bool { return s.forWidgets != nil }

// A Name is how a call names an action, once its connector is known.
type Name struct {
	// Action is the name without the slug. If the call gave a Tool, it is only a guess, for messages and records.
	Action string
	// Tool is the published name, if the call gave that.
	Tool string
	// Content is set where Action is PromptsAction or ResourcesAction, and the call is not to a tool.
	Content bool
}

// Find returns the action that a call names. It returns nil if there is none, or if the set itself is nil.
func (s *ActionSet) Find(name Name) *Action {
	switch {
	case s == nil:
		return nil
	case name.Content && name.Action == PromptsAction:
		return &s.Prompts
	case name.Content && name.Action == ResourcesAction:
		return &s.Resources
	case name.Content:
		return nil
	case name.Tool != "":
		return s.byTool[name.Tool]
	}
	if a := s.Named(name.Action); a != nil {
		return a
	}
	// A call may also use the connector's own spelling, such as get-sum for get_sum.
	for i := range s.Actions {
		if s.Actions[i].Current.Source == name.Action {
			return &s.Actions[i]
		}
	}
	return nil
}

// Named returns the action with exactly this name, or nil.
func (s *ActionSet) Named(name string) *Action {
	a := s.byTool[tools.ToolName(s.connector.Slug, name)]
	if a == nil || a.Name != name {
		return nil
	}
	return a
}

// Matchable lists all that rules could match, prompts and resources included.
func (s *ActionSet) Matchable() []policy.Action {
	actions := make([]policy.Action, 0, len(s.Actions)+2)
	for i := range s.Actions {
		actions = append(actions, s.Actions[i].Action)
	}
	return append(actions, s.Prompts.Action, s.Resources.Action)
}
