package policy

import (
	"maps"
	"slices"
)

// NamedHolds returns each distinct hold with named approvers that the project's rules and connectors can make.
// One that a connector's own settings make has no Rule.
func (r *Rules) NamedHolds() []Hold {
	var holds []Hold
	byRule := map[Place][]Hold{}
	for _, slug := range slices.Sorted(maps.Keys(r.connectors)) {
		c := r.connectors[slug]
		rules := slices.DeleteFunc(slices.Clone(r.project.Rules), func(rule Rule) bool { return !rule.Match.CouldReach(slug) })
		rules = append(rules, c.Rules...)
		for _, name := range slices.Sorted(maps.Keys(c.PolicySets)) {
			rules = append(rules, c.PolicySets[name]...)
		}
		for _, rule := range append(rules, Rule{Verdict: RequireApproval}) {
			for _, hold := range r.step(c, SourceConnector, &rule).holds {
				if len(hold.Approvers) > 0 && !slices.ContainsFunc(byRule[hold.Rule], hold.same) {
					byRule[hold.Rule] = append(byRule[hold.Rule], hold)
					holds = append(holds, hold)
				}
			}
		}
	}
	return holds
}
