package policy

import "slices"

// maxCombinations bounds how many times one call of Possible tries the rules.
const maxCombinations = 4096

// Doubts say what is not known of a call. The input's Memory then has only what is sure. None of them may be nil.
type Doubts struct {
	// Condition reports whether the argument that a condition tests is unknown.
	Condition func(*Condition) bool
	// Trail reports whether a rule that reads the trail may apply, although it does not by what is sure.
	Trail func(*Rule) bool
	// Charge reports whether it is unknown if a charge fits.
	Charge func(Charge) bool
}

// Possible is Decide for a call that is known only in part. It returns every decision
// that some answers to the doubts lead to, and false if there were too many combinations to try.
func (ar *ActionRules) Possible(in Input, doubts Doubts) (decisions []Decision, all bool) {
	given := in.arguments()
	choices := assumptions{queue: [][]outcome{nil}}
	meets := func(rule *Rule) outcome {
		known := slices.DeleteFunc(slices.Clone(rule.Conditions), func(c Condition) bool { return doubts.Condition(&c) })
		byKnown := judgeAll(known, &given)
		if byKnown != no && in.withTrail(ar.slug, rule, byKnown) == no && (!doubts.Trail(rule) || choices.assume(yes) == no) {
			return no
		}
		switch {
		case byKnown == no || len(known) == len(rule.Conditions):
			return byKnown
		case byKnown == yes:
			return choices.assume(unsure, yes)
		}
		return choices.assume(unsure)
	}
	charge := func(b *Budget) Charge {
		found := in.chargeOf(b)
		switch {
		case !doubts.Charge(found):
		case choices.assume(yes) == no:
			found.Unreadable = true
		case !found.Fits():
			return Charge{Budget: b, Left: found.Left}
		}
		return found
	}
	for tried := 0; tried < maxCombinations && choices.next(); tried++ {
		d := ar.decide(&in, judge{meets: meets, charge: charge})
		if !slices.ContainsFunc(decisions, d.comesToTheSame) {
			decisions = append(decisions, d)
		}
	}
	return decisions, len(choices.queue) == 0
}

// comesToTheSame reports whether two decisions have one verdict, by one rule, and are paid from the same budgets.
func (d *Decision) comesToTheSame(other Decision) bool {
	sameBudget := func(a, b Charge) bool { return a.Budget == b.Budget }
	return d.Verdict == other.Verdict && d.Rule == other.Rule && slices.EqualFunc(d.Charges, other.Charges, sameBudget)
}

// assumptions goes through every combination of answers to the doubts that the rules meet.
type assumptions struct {
	// Each entry of queue has the answers for one run, in the order in which the doubts are met.
	queue [][]outcome
	// current has those of this run, of which met have been used.
	current []outcome
	met     int
}

// next starts a run, and reports whether there was one left.
func (a *assumptions) next() bool {
	if len(a.queue) == 0 {
		return false
	}
	a.current = a.queue[0]
	a.queue = a.queue[1:]
	a.met = 0
	return true
}

// assume returns this run's answer to the next doubt. A run that has none assumes no, and queues a run for each of the others.
func (a *assumptions) assume(others ...outcome) outcome {
	a.met++
	if a.met > len(a.current) {
		a.current = slices.Clip(a.current) // Each append below then makes its own copy.
		for _, other := range others {
			a.queue = append(a.queue, append(a.current, other))
		}
		a.current = append(a.current, no)
	}
	return a.current[a.met-1]
}
