package lint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gatehouse/policy"
)

// shadowed reports a rule that no call reaches, and a strict one that a looser one cuts into by accident.
func (l *linter) shadowed(r *rule) {
	var taken groups[*rule]
	count := 0
	for _, a := range r.matches {
		if above := r.coveredBy[a]; above != nil {
			taken.add(above, a)
			count++
		}
	}
	whole := count == len(r.matches) && l.certain(r)
	for _, above := range taken.keys {
		lost := taken.actions[above]
		mend := "move this rule above that one"
		if above.slug != r.slug {
			mend = "project rules are tried first, so narrow that rule, or move it down to the connector"
		}
		switch {
		case r.Match.NamesSource() && len(above.Risks) > 0 && above.Match.String() == r.Match.String():
			// It is there for the day when the tool has another risk.
		case whole && !repeats(r, above):
			if above.Verdict.Rank() >= r.Verdict.Rank() {
				mend = "remove it; or if it should win, " + mend
			}
			l.report(
				"shadowed",
				r.Place,
				names(lost),
				fmt.Sprintf("%s never applies: %s at %s comes first for %s", r, above, above.Place, few(names(lost))),
				mend,
			)
		case above.Verdict.Rank() < r.Verdict.Rank():
			lost = unintended(lost, above, r)
			if len(lost) > 0 {
				l.report(
					"shadowed",
					r.Place,
					names(lost),
					fmt.Sprintf("%s does not apply to %s: %s at %s comes first", r, few(names(lost)), above, above.Place),
					mend,
				)
			}
		}
	}
}

// A demand is one caller and one condition that a rule asks for. Either is "" where it asks for none.
type demand struct{ caller, condition string }

// findCovers notes, for each of the action's rules, the first above it that covers it.
func (l *linter) findCovers(a *action) {
	for _, set := range slices.AppendSeq([]string{""}, maps.Keys(a.sets)) {
		chain := slices.Concat(a.project, a.sets[set], a.connector)
		// A rule is filed under each of its callers and one of its conditions, so only likely pairs are compared.
		filed := map[demand][]int{}
		for i, matching := range chain {
			r := l.byRule[matching]
			first := i
			for _, d := range r.sought {
				if at := slices.IndexFunc(filed[d], func(j int) bool { return covers(chain[j], matching) }); at >= 0 {
					first = min(first, filed[d][at])
				}
			}
			switch {
			case first == i && !r.HoldsBroadly(a.Action.Action):
				r.file(filed, i) // a covered rule is never the first to cover another
			case first != i && r.set == set:
				r.coveredBy[a] = l.byRule[chain[first]]
			}
		}
	}
}

func (r *rule) file(filed map[demand][]int, index int) {
	for _, caller := range orNone(r.Callers) {
		crowd := func(condition string) int { return len(filed[demand{caller, condition}]) }
		d := demand{caller, slices.MinFunc(orNone(r.conditions), func(a, b string) int { return crowd(a) - crowd(b) })}
		filed[d] = append(filed[d], index)
	}
}

// prepare works out what the rules that could cover r are filed under.
func (r *rule) prepare() {
	r.coveredBy = map[*action]*rule{}
	for _, c := range r.Conditions {
		r.conditions = append(r.conditions, fmt.Sprint(c.Arg, c.Match, c.Bounds.GT, c.Bounds.GTE, c.Bounds.LT, c.Bounds.LTE, c.Negate))
	}
	for _, caller := range slices.Compact([]string{"", orNone(r.Callers)[0]}) {
		for _, condition := range append([]string{""}, r.conditions...) {
			r.sought = append(r.sought, demand{caller, condition})
		}
	}
}

func orNone(list []string) []string {
	if len(list) == 0 {
		return []string{""}
	}
	return list
}

// covers reports whether earlier takes every call of a common action that later would.
func covers(earlier, later *policy.Rule) bool {
	return (len(earlier.Callers) == 0 || len(later.Callers) > 0 && within(later.Callers, earlier.Callers)) &&
		within(earlier.Conditions, later.Conditions)
}

func within[T any](some, all []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool {
		return !slices.ContainsFunc(all, func(other T) bool { return reflect.DeepEqual(one, other) })
	})
}

// repeats reports whether a rule only says again what another level says, which does no harm.
func repeats(r, above *rule) bool {
	return r.slug != above.slug && r.Verdict == above.Verdict && reflect.DeepEqual(r.Approval, above.Approval)
}

// unintended returns those of the actions for which the looser rule above does not read as a deliberate exception to r.
func unintended(lost []*action, above, r *rule) []*action {
	if r.set != "" && above.slug == "" { // whoever wrote the project's rule was not thinking of this agent
		return slices.DeleteFunc(lost, func(a *action) bool { return a.Risk == policy.Read })
	}
	// Within one connector, an exception is narrower than its rule.
	wider := map[string]bool{}
	for _, a := range above.matches {
		wider[a.Connector] = wider[a.Connector] || !a.Builtin && !r.matched[a]
	}
	return slices.DeleteFunc(lost, func(a *action) bool { return !wider[a.Connector] })
}
