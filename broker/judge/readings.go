package judge

import (
	"slices"

	"gatehouse/broker/project"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// Where a provider turns arguments into a request of its own making, different calls can send the same request:
// with other arguments, or through another action. So the rules judge the request as the downstream may read it,
// under every action that it may be a call to.

// A reading is one action that a request may be a call to, with that action's arguments.
type reading struct {
	*tools.Reading
	// action has its rules at the risk that the request gives it.
	action *project.Action
}

func newReading(c *project.Connector, r *tools.Reading, action *project.Action) reading {
	if r.Risk.Rank() > action.OwnRisk.Rank() {
		action = c.AtRisk(action, r.Risk)
	}
	return reading{Reading: r, action: action}
}

// takeReadings finds the action of each reading in the preview. The first is always the action that was called.
func (a *Arguments) takeReadings(c *project.Connector, called *project.Action) {
	a.readings = make([]reading, len(a.preview.Readings))
	for i := range a.readings {
		r := &a.preview.Readings[i]
		action := called
		if i > 0 {
			action = c.SpecAction(r.Action.Name)
		}
		a.readings[i] = newReading(c, r, action)
	}
}

// combineReadings returns the called action, made as risky and as guarded as any that its request is a call to.
func (a *Arguments) combineReadings() *project.Action {
	action := a.readings[0].action
	for _, other := range a.readings[1:] {
		if other.Outranked {
			continue
		}
		both := *action
		if other.action.Risk.Rank() > both.Risk.Rank() {
			both.Risk = other.action.Risk
		}
		both.ArgumentGuards = union(both.ArgumentGuards, other.action.ArgumentGuards)
		both.ResultGuards = union(both.ResultGuards, other.action.ResultGuards)
		action = &both
		a.AlsoCalls = append(a.AlsoCalls, other.action.Action)
	}
	return action
}

// union returns the guardrails that are in either set. It changes neither.
func union(first, second guardrail.Set) guardrail.Set {
	for _, rule := range second {
		if !slices.Contains(first, rule) {
			first = append(slices.Clip(first), rule)
		}
	}
	return first
}

// decide returns the strictest decision on any way of reading the arguments, and whether that decision counts.
//
// An action that another outranks counts only where one of its rules singles out the value that the other spells.
// So blocking /users/{id} leaves /users/me alone, but blocking the id "me" does not.
func (r reading) decide(caller *policy.Caller, memory policy.Memory, rules *policy.ActionRules) (decision policy.Decision, counts bool) {
	if !rules.Conditional() {
		return r.action.HoldIfChanged(rules.Decide(policy.Input{Caller: caller, Memory: memory})), !r.Outranked
	}
	// The nil spelling stands for the arguments as they are.
	spellings := []map[string]any{nil}
	if r.Respellings != nil {
		spellings = append(spellings, r.Respellings()...)
	}
	counts = !r.Outranked
	for _, args := range r.Arguments() {
		in := policy.Input{Caller: caller, Arguments: args, Defaults: r.Defaults, Memory: memory}
		for _, respelled := range spellings {
			found, singledOut := rules.DecideByName(in, respelled, r.Spelled)
			decision = policy.Stricter(decision, found)
			counts = counts || singledOut
		}
	}
	return r.action.HoldIfChanged(decision), counts
}
