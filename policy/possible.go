package policy

import "slices"

// maxCombinations bounds how many times one call of Possible tries the rules.
const maxCombinations = 4096

// Possible is Decide for arguments that are known only in part. It returns every
// decision that some outcomes of the unknown conditions lead to, and false if
// there were too many combinations to try.
func (ar *ActionRules) Possible(in Input, unknown func(*Condition) bool) (decisions []Decision, all bool) {
	given := in.arguments()
	// Each entry is a list of outcomes to assume, one for each rule with unknown conditions, in the order in which
	// they are tried. A run that meets a rule beyond its list assumes no, and queues the other outcomes.
	queue := [][]outcome{nil}
	for tried := 0; len(queue) > 0 && tried < maxCombinations; tried++ {
		assumed := queue[0]
		queue = queue[1:]
		met := 0
		meets := func(rule *Rule) outcome {
			known := slices.DeleteFunc(slices.Clone(rule.Conditions), func(c Condition) bool { return unknown(&c) })
			byKnown := in.withTrail(ar.slug, rule, judgeAll(known, &given))
			if byKnown == no || len(known) == len(rule.Conditions) {
				return byKnown
			}
			met++
			if met > len(assumed) {
				assumed = slices.Clip(assumed) // Each append below then makes its own copy.
				queue = append(queue, append(assumed, unsure))
				if byKnown == yes {
					queue = append(queue, append(assumed, yes))
				}
				assumed = append(assumed, no)
			}
			return assumed[met-1]
		}
		d := ar.decide(&in, judge{meets: meets, charge: in.chargeOf})
		if !slices.ContainsFunc(decisions, func(other Decision) bool { return other.Verdict == d.Verdict && other.Rule == d.Rule }) {
			decisions = append(decisions, d)
		}
	}
	return decisions, len(queue) == 0
}
