package policy

import "slices"

// maxSuppositions bounds the walks of one Possible.
const maxSuppositions = 4096

// Possible is Decide for arguments that are known only in part. It returns every
// decision that some outcomes of the unknown conditions lead to, and false if
// there were too many combinations to try.
func (ar *ActionRules) Possible(in Input, unknown func(*Condition) bool) (decisions []Decision, all bool) {
	// Each walk follows one list of suppositions, and queues the others that it comes upon.
	queue := [][]outcome{nil}
	given := in.arguments()
	for tried := 0; len(queue) > 0 && tried < maxSuppositions; tried++ {
		supposed := queue[0]
		next := 0
		queue = queue[1:]
		d := ar.decide(&in, func(rule *Rule) outcome {
			known := slices.DeleteFunc(slices.Clone(rule.Conditions), func(c Condition) bool { return unknown(&c) })
			o := judgeAll(known, &given)
			if o == no || len(known) == len(rule.Conditions) {
				return o
			}
			next++
			if next > len(supposed) {
				supposed = slices.Clip(supposed)
				queue = append(queue, append(supposed, unsure))
				if o == yes {
					queue = append(queue, append(supposed, yes))
				}
				supposed = append(supposed, no)
			}
			return supposed[next-1]
		})
		if !slices.ContainsFunc(decisions, func(other Decision) bool { return other.Verdict == d.Verdict && other.Rule == d.Rule }) {
			decisions = append(decisions, d)
		}
	}
	return decisions, len(queue) == 0
}
