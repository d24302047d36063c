package policy

import (
	"maps"
	"slices"
)

// AsksForPasskey reports whether any rule has `confirm: passkey`.
func (r *Rules) AsksForPasskey() bool {
	for rule := range r.All {
		if rule.Approval.Passkey {
			return true
		}
	}
	return false
}

// PasskeyRulesTiedTo returns the rules with `confirm: passkey` that could apply to a connector,
// and would not if the same service were added under another slug.
func (r *Rules) PasskeyRulesTiedTo(slug string) (tied []*Rule) {
	const unrelatedSlug = "0" // It stands for a slug that no pattern was written for.
	for i := range r.project.Rules {
		rule := &r.project.Rules[i]
		if rule.Approval.Passkey && rule.Match.CouldCover(slug) && (rule.Match.NamesSlug(slug) || !rule.Match.CouldCover(unrelatedSlug)) {
			tied = append(tied, rule)
		}
	}
	c := r.project.Connectors[slug]
	if c == nil {
		return tied
	}
	for _, list := range slices.AppendSeq([][]Rule{c.Rules}, maps.Values(c.PolicySets)) {
		for i := range list {
			if list[i].Approval.Passkey {
				tied = append(tied, &list[i])
			}
		}
	}
	return tied
}
