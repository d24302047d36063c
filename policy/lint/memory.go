package lint

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// This file checks what only rules with `after` or `budget` can get wrong.

// checkAfter looks at each pattern of a rule's after.
func (l *linter) checkAfter(r *rule) {
	for _, p := range r.After {
		// It is read as its rule's own pattern is, and is on full names at every level.
		stated := &rule{Rule: &policy.Rule{Match: p, Verdict: r.Verdict, Place: r.Place}}
		l.checkPattern(fmt.Sprintf("%q, in the after of %s,", p, r), stated, l.namesAny(stated))
	}
}

// namesAny reports whether a pattern on full names fits any known action.
func (l *linter) namesAny(r *rule) bool {
	if l.fullNames == nil {
		l.fullNames = map[string]bool{}
		for _, a := range l.actions {
			l.fullNames[policy.Normalized(a.String())] = true
		}
	}
	if l.fullNames[policy.Normalized(r.Match.String())] {
		return true
	}
	return slices.ContainsFunc(l.manifest.Connectors, func(c *manifest.Connector) bool {
		return r.reaches(c.Slug) && slices.ContainsFunc(l.bySlug[c.Slug], r.names)
	})
}

// checkSum reports a budget that adds up an argument which the rule's actions do not take.
func (l *linter) checkSum(r *rule) {
	if r.Budget == nil || r.Budget.Sum == nil {
		return
	}
	lacking, offered := r.lacking(r.Budget.Sum)
	all := len(lacking) == len(r.matches)
	if !all || slices.ContainsFunc(lacking, func(a *action) bool { return !a.Builtin }) {
		lacking = slices.DeleteFunc(lacking, func(a *action) bool { return a.Builtin })
	}
	if len(lacking) == 0 {
		return
	}
	fix := "narrow the rule's match to the actions that take it"
	if all && l.knowsAllActionsOf(r) {
		fix = l.suggestArgument(r.Budget.Sum, offered, lacking, "remove sum, so that calls are counted")
	}
	message := fmt.Sprintf("%s has a budget that adds up %q, which is no argument of %s, so there every call is held",
		r, strings.Join(r.Budget.Sum, "."), listFirst(names(lacking)))
	l.report("unknown_argument", r.Place, names(lacking), message, fix)
}

// checkBelowBudget reports a rule that an earlier budget keeps from doing what it seems to. A call that fits
// in a budget goes no further, and one that does not fit is held whatever follows.
func (l *linter) checkBelowBudget(r *rule) {
	var taken groups[*rule]
	count := 0
	for _, a := range r.matches {
		if above := r.belowBudget[a]; above != nil {
			taken.add(above, a)
			count++
		}
	}
	for _, above := range taken.keys {
		lost := names(taken.actions[above])
		switch {
		case r.Budget != nil:
			message := fmt.Sprintf("the budget of %s is never used for %s: the budget at %s comes first, and holds what does not fit in it",
				r, listFirst(lost), above.Place)
			l.report("shadowed", r.Place, lost, message, "keep one budget for each call; to count calls over another period, add a limit")
		case r.Verdict != policy.AlwaysRun:
			message := fmt.Sprintf("%s does not apply to the calls of %s that fit in the budget at %s", r, listFirst(lost), above.Place)
			l.report("shadowed", r.Place, lost, message, fixOrder(r, above))
		case count == len(r.matches) && l.knowsAllActionsOf(r) && !r.keepsFromStricter():
			message := fmt.Sprintf("%s lets nothing run: a call of %s that does not fit in the budget at %s is held all the same",
				r, listFirst(lost), above.Place)
			l.report("shadowed", r.Place, lost, message, "remove it; or if some calls should run past the budget, "+fixOrder(r, above))
		}
	}
}

// keepsFromStricter reports whether a rule stands above one that restricts any of its actions.
func (r *rule) keepsFromStricter() bool {
	return slices.ContainsFunc(r.matches, func(a *action) bool {
		below := a.chain(r)[len(a.before(r)):]
		return slices.ContainsFunc(below, func(other *policy.Rule) bool { return other.Verdict != policy.AlwaysRun })
	})
}
