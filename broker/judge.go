package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/rest"
)

// Where a provider turns arguments into a request of its own making, different calls can
// send the same request: with other arguments, or through another action. So the rules
// judge the request as the downstream may read it, under every action that it may be a call to.

// A reading is one of those actions, with its rules at the risk that the request gives it.
type reading struct {
	*tools.Reading
	item *item
}

// A rulebook returns the rules that judge an action.
type rulebook func(*item) *policy.ActionRules

func rulesInForce(it *item) *policy.ActionRules { return it.rules }

// takeReadings finds the action of each reading in the call's preview.
func (c *call) takeReadings() {
	c.readings = make([]reading, len(c.preview.Readings))
	for i := range c.readings {
		r := &c.preview.Readings[i]
		it := c.item
		if i > 0 {
			it = c.overlapping(r.Action)
		}
		c.readings[i] = c.readingOf(r, it)
	}
}

// overlapping returns another action of the call's connector. Only those from a spec can overlap.
func (c *call) overlapping(a *tools.Action) *item {
	return c.broker.menu(c.connector, c.connector.spec).named(a.Name)
}

func (c *call) readingOf(r *tools.Reading, it *item) reading {
	if r.Risk.Rank() > it.ownRisk.Rank() {
		it = c.connector.atRisk(it, r.Risk)
	}
	return reading{r, it}
}

// atRisk returns an action as it is judged for a request that is riskier than the action is by itself.
func (c *connector) atRisk(it *item, risk policy.Risk) *item {
	fresh := c.newItem(it.withRisk(risk))
	raised := *it
	raised.Action = fresh.Action
	raised.rules = fresh.rules.And(it.rules)
	return &raised
}

// decide asks the rules about a call whose arguments have been checked.
//
// The decision depends only on the request, and not on how the caller came by it. So a call
// that is stricter as it is written than as it would be read is not run: misread says why.
func (c *call) decide(rulesOf rulebook) (d policy.Decision, misread error) {
	if c.preview == nil {
		in := policy.Input{Caller: c.caller, Arguments: c.parsed, Defaults: c.defaults}
		return c.item.pinned(rulesOf(c.item).Decide(in)), nil
	}
	own := c.readings[0]
	asWritten, counts := own.decide(c.caller, rulesOf(own.item))
	if counts {
		d = asWritten
	}
	var others []string
	for _, r := range c.readings[1:] {
		found, counts := r.decide(c.caller, rulesOf(r.item))
		if counts {
			others = append(others, r.item.full)
			found.Source = policy.SourceSameRequest
			found.Description = strings.TrimSpace("It sends the same request as " + r.item.full + ". " + found.Description)
			d = policy.Stricter(d, found)
		}
	}
	if rules := rulesOf(own.item); rules.Conditional() {
		in := policy.Input{Caller: c.caller, Arguments: c.preview.Written(), Defaults: own.Defaults}
		asWritten = policy.Stricter(asWritten, rules.Decide(in))
	}
	switch {
	case asWritten.Verdict.Rank() <= d.Verdict.Rank():
		return policy.Stricter(d, asWritten), nil
	case own.Outranked && len(others) > 0:
		return asWritten, fmt.Errorf("they make the request of %s, so call that action instead", strings.Join(others, " or "))
	}
	return asWritten, errMisread
}

var errMisread = errors.New("the API would read them as other arguments, which the rules tell apart from these. " +
	"Give each value in the type that the schema names, with no separator inside a list's item, and a text file as text")

// decide returns the strictest decision on any way of reading the arguments. An action that
// another outranks counts only where one of its rules singles out what the other spells:
// blocking /users/{id} leaves /users/me alone, and blocking the id "me" does not.
func (r reading) decide(caller *policy.Caller, rules *policy.ActionRules) (d policy.Decision, counts bool) {
	if !rules.Conditional() {
		return r.item.pinned(rules.Decide(policy.Input{Caller: caller})), !r.Outranked
	}
	spellings := []map[string]any{nil}
	if r.Respellings != nil {
		spellings = append(spellings, r.Respellings()...)
	}
	for _, args := range r.Arguments() {
		in := policy.Input{Caller: caller, Arguments: args, Defaults: r.Defaults}
		for _, respelled := range spellings {
			found, singledOut := rules.DecideByName(in, respelled, r.Spelled)
			d = policy.Stricter(d, found)
			counts = counts || singledOut
		}
	}
	return r.item.pinned(d), counts || !r.Outranked
}

// adoptReadings makes the call's action as risky and as guarded as any that its request is a call to.
func (c *call) adoptReadings() {
	c.item = c.readings[0].item
	for _, r := range c.readings[1:] {
		if r.Outranked {
			continue
		}
		both := *c.item
		if r.item.Risk.Rank() > both.Risk.Rank() {
			both.Risk = r.item.Risk
		}
		both.argumentGuards = union(both.argumentGuards, r.item.argumentGuards)
		both.resultGuards = union(both.resultGuards, r.item.resultGuards)
		c.item = &both
		c.alsoCalls = append(c.alsoCalls, r.item.Action)
	}
}

func union[S ~[]E, E comparable](first, second S) S {
	for _, e := range second {
		if !slices.Contains(first, e) {
			first = append(slices.Clip(first), e)
		}
	}
	return first
}

// stricterTwins returns the names of the actions that can send the same request as this
// one and are usually decided more strictly. Its own decision then does not tell the whole story.
func (r reach) stricterTwins(it *item, caller *policy.Caller, own policy.Verdict) (names []string) {
	if r.spec == nil || own == policy.Block {
		return nil
	}
	for _, a := range rest.Twins(it.catalogue, r.BaseURL, it.source) {
		twin := r.menus[0].named(a.Name)
		usual, _ := twin.rules.Usual(caller)
		if twin.pinned(usual).Verdict.Rank() > own.Rank() {
			names = append(names, twin.full)
		}
	}
	return names
}

// forgetReadings frees what the rules were shown of the request, which can be several times the size of
// the arguments. The call cannot be decided again afterwards.
func (c *call) forgetReadings() {
	if c.preview != nil {
		*c.preview = tools.Preview{}
		c.readings = nil
	}
}
