package policy

import (
	"slices"
)

// This file answers questions about the rules themselves. No call is decided here.

// Project returns what the rules were compiled from. It is read-only.
func (r *Rules) Project() Project { return r.project }

// Matching returns each level's rules whose pattern and risks fit the action, in order. It includes those that
// no call would reach. The connector must exist.
func (r *Rules) Matching(a Action) (project []*Rule, sets map[string][]*Rule, connector []*Rule) {
	c := r.connectors[a.Connector]
	sets = make(map[string][]*Rule, len(c.sets))
	for name, set := range c.sets {
		sets[name] = set.matching(a)
	}
	return r.rules.matching(a), sets, c.rules.matching(a)
}

// An OwnRule is one of a connector's own rules, with its position among them.
type OwnRule struct {
	*Rule
	Index int
}

// Own returns, in order, the rules in the action's connector that can apply to it.
func (r *Rules) Own(a Action) (own []OwnRule) {
	c := r.connectors[a.Connector]
	if c == nil {
		return nil
	}
	// The matching rules are in the order of the list, so one pass finds all their positions.
	matching := c.rules.matching(a)
	for i := range c.rules.rules {
		if len(own) < len(matching) && matching[len(own)] == &c.rules.rules[i] {
			own = append(own, OwnRule{Rule: matching[len(own)], Index: i})
		}
	}
	return own
}

// NamesApprover reports whether any approvers list in the project includes the caller.
func (r *Rules) NamesApprover(c *Caller) bool {
	for range r.approvers().naming(c) {
		return true
	}
	return false
}

// findApprovers indexes every entry of every approvers list.
func (r *Rules) findApprovers() peopleIndex[struct{}] {
	approvers := peopleIndex[struct{}]{}
	for rule := range r.All {
		approvers.add(rule.Approval.Approvers, struct{}{})
	}
	for _, connector := range r.project.Connectors {
		approvers.add(connector.Approval.Approvers, struct{}{})
	}
	return approvers
}

// Exceptions returns the rules that give some callers or some arguments a looser verdict than v for the
// action. The rule that gives v is at the place named by at, and only rules that are tried before it count.
func (r *Rules) Exceptions(a Action, v Verdict, at string) []*Rule {
	if v == AlwaysRun {
		return nil // Nothing is looser.
	}
	project, sets, connector := r.Matching(a)
	chain := project
	for _, name := range r.agentNames() {
		set := r.project.Grants[name].PolicySets[a.Connector]
		chain = append(chain, untilUnconditional(sets[set])...)
		delete(sets, set) // Several agents may name one set.
	}
	chain = append(chain, connector...)
	decides := slices.IndexFunc(chain, func(rule *Rule) bool { return rule.Verdict == v && rule.Place.String() == at })
	if decides < 0 {
		return nil
	}
	return slices.DeleteFunc(chain[:decides], func(rule *Rule) bool {
		return rule.Verdict.Rank() >= v.Rank() || rule.HoldsBroadly(a)
	})
}

// untilUnconditional returns the rules up to the first that applies to every call.
func untilUnconditional(rules []*Rule) []*Rule {
	for i, rule := range rules {
		if !rule.Narrowed() {
			return rules[:i+1]
		}
	}
	return rules
}
