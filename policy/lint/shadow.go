package lint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gatehouse/policy"
)

// checkShadowing reports a rule that no call reaches, and a strict one from which an earlier, looser one takes
// actions by accident.
func (l *linter) checkShadowing(r *rule) {
	var taken groups[*rule]
	count := 0
	for _, a := range r.matches {
		if above := r.coveredBy[a]; above != nil {
			taken.add(above, a)
			count++
		}
	}
	whole := count == len(r.matches) && l.knowsAllActionsOf(r)
	for _, above := range taken.keys {
		lost := taken.actions[above]
		fix := fixOrder(r, above)
		switch {
		case r.Match.NamesSource() && len(above.Risks) > 0 && above.Match.String() == r.Match.String():
			// It is there for the day when the tool has another risk.
		case whole && !repeats(r, above):
			if !isStricter(r, above) {
				fix = "remove it; or if it should win, " + fix
			}
			message := fmt.Sprintf("%s never applies: %s at %s comes first for %s", r, above, above.Place, listFirst(names(lost)))
			l.report("shadowed", r.Place, names(lost), message, fix)
		case isStricter(r, above):
			// A rule with after is written for the very calls that other rules allow, so no allow is an exception to it.
			if len(r.After) == 0 || above.Narrowed() {
				lost = unintended(lost, above, r)
			}
			if len(lost) > 0 {
				message := fmt.Sprintf("%s does not apply to %s: %s at %s comes first", r, listFirst(names(lost)), above, above.Place)
				l.report("shadowed", r.Place, names(lost), message, fix)
			}
		}
	}
}

// fixOrder says how to have a rule tried before one that is above it.
func fixOrder(r, above *rule) string {
	if above.slug != r.slug {
		return "project rules are tried first, so narrow that rule, or move it down to the connector"
	}
	return "move this rule above that one"
}

// isStricter reports whether a rule has a stricter verdict than another, or the same one with a budget or a passkey besides.
func isStricter(r, other *rule) bool {
	if r.Verdict != other.Verdict {
		return r.Verdict.Rank() > other.Verdict.Rank()
	}
	return r.Budget != nil && other.Budget == nil || r.Approval.Passkey && !other.Approval.Passkey
}

// A coverKey is one caller and one condition that a rule asks for. Either is "" where it asks for none.
type coverKey struct{ caller, condition string }

// findCovers notes, for each of the action's rules, the first above it that covers it, or whose budget defeats it.
func (l *linter) findCovers(a *action) {
	for _, set := range slices.AppendSeq([]string{""}, maps.Keys(a.sets)) {
		chain := slices.Concat(a.project, a.sets[set], a.connector)
		// A rule is indexed under each of its callers and one of its conditions, so that only likely pairs are compared.
		deciding := map[coverKey][]int{}
		budgets := map[coverKey][]int{}
		for i, matching := range chain {
			r := l.byRule[matching]
			if first := r.firstCover(deciding, chain, i); first != i {
				if r.set == set {
					r.coveredBy[a] = l.byRule[chain[first]]
				}
				continue // A covered rule is never the first to cover another, so it is left out.
			}
			// A plain hold or block below a budget is for the calls that do not fit.
			if r.set == set && (r.Verdict == policy.AlwaysRun || len(r.After) > 0) {
				if first := r.firstCover(budgets, chain, i); first != i {
					r.belowBudget[a] = l.byRule[chain[first]]
				}
			}
			switch {
			case r.Budget != nil && r.belowBudget[a] == nil:
				r.addToIndex(budgets, i)
			case r.Budget != nil, r.HoldsBroadly(a.Action.Action), r.Verdict == policy.RequireApproval && r.ReadsTrail():
				// Later rules are still tried.
			default:
				r.addToIndex(deciding, i)
			}
		}
	}
}

// firstCover returns the position in the chain of the first indexed rule that covers this one, or else its own position.
func (r *rule) firstCover(index map[coverKey][]int, chain []*policy.Rule, own int) int {
	first := own
	for _, key := range r.coverKeys {
		at := slices.IndexFunc(index[key], func(j int) bool { return covers(chain[j], r.Rule) })
		if at >= 0 {
			first = min(first, index[key][at])
		}
	}
	return first
}

// addToIndex indexes the rule's position under each of its callers, with whichever of its conditions has the fewest rules so far.
func (r *rule) addToIndex(index map[coverKey][]int, position int) {
	for _, caller := range orEmptyString(r.Callers) {
		size := func(condition string) int { return len(index[coverKey{caller: caller, condition: condition}]) }
		rarest := slices.MinFunc(orEmptyString(r.conditions), func(a, b string) int { return size(a) - size(b) })
		key := coverKey{caller: caller, condition: rarest}
		index[key] = append(index[key], position)
	}
}

// prepare works out the rule's conditions as texts, and its coverKeys.
func (r *rule) prepare() {
	r.coveredBy = map[*action]*rule{}
	r.belowBudget = map[*action]*rule{}
	if r.ReadsTrail() {
		r.conditions = append(r.conditions, trailOf(r.Rule))
	}
	for _, c := range r.Conditions {
		r.conditions = append(r.conditions, fmt.Sprint(c.Arg, c.Match, c.Bounds.GT, c.Bounds.GTE, c.Bounds.LT, c.Bounds.LTE, c.Negate))
	}
	for _, caller := range slices.Compact([]string{"", orEmptyString(r.Callers)[0]}) {
		for _, condition := range append([]string{""}, r.conditions...) {
			r.coverKeys = append(r.coverKeys, coverKey{caller: caller, condition: condition})
		}
	}
}

// orEmptyString returns a list of one empty string in place of an empty list.
func orEmptyString(list []string) []string {
	if len(list) == 0 {
		return []string{""}
	}
	return list
}

// covers reports whether earlier takes every call of a common action that later would.
func covers(earlier, later *policy.Rule) bool {
	coversCallers := len(earlier.Callers) == 0 || (len(later.Callers) > 0 && isSubset(later.Callers, earlier.Callers))
	coversTrails := !earlier.ReadsTrail() || later.Within <= earlier.Within && trailOf(earlier) == trailOf(later)
	return coversCallers && coversTrails && isSubset(earlier.Conditions, later.Conditions)
}

// trailOf returns a text that is the same for rules that look for the same steps on a trail.
func trailOf(r *policy.Rule) string { return fmt.Sprint("trail ", r.Outside, r.After) }

// isSubset reports whether each of some is deeply equal to one of all.
func isSubset[T any](some, all []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool {
		return !slices.ContainsFunc(all, func(other T) bool { return reflect.DeepEqual(one, other) })
	})
}

// repeats reports whether a rule only says again what another level says, which does no harm.
func repeats(r, above *rule) bool {
	return r.slug != above.slug && r.Verdict == above.Verdict && r.Budget == nil && reflect.DeepEqual(r.Approval, above.Approval)
}

// unintended returns those of the actions for which the looser rule above does not read as a deliberate exception to r.
func unintended(lost []*action, above, r *rule) []*action {
	if r.set != "" && above.slug == "" { // The author of the project's rule was not thinking of this agent.
		return slices.DeleteFunc(lost, func(a *action) bool { return a.Risk == policy.Read })
	}
	// Within one connector, an exception is narrower than its rule.
	wider := map[string]bool{}
	for _, a := range above.matches {
		wider[a.Connector] = wider[a.Connector] || (!a.Builtin && !r.matched[a])
	}
	return slices.DeleteFunc(lost, func(a *action) bool { return !wider[a.Connector] })
}
