package policy

import "slices"

// A judge says what a rule makes of a call, where that depends on more than the action and the caller.
type judge struct {
	// meets says whether the call meets the conditions and the `after` of a rule that has either.
	meets func(*Rule) outcome
	// charge says what the call would take from a budget. If it is nil, every call fits.
	charge func(*Budget) Charge
}

// A walk tries the rules in order for one caller, up to the first that surely applies, and gathers each one that may apply.
//
// Three kinds of hold do not end it, because each must only ever make a decision stricter:
//
//   - A hold that matches only broadly. After it, only a rule that asks for more counts.
//   - A hold with `after`. If it ended the walk, a model could get past a later block by reading something first.
//   - The hold on a call that does not fit in a budget.
type walk struct {
	slug     string
	decision Decision

	heldBroadly bool
	// heldByMemory is set once a hold of the last two kinds has applied. Yielding has those that ask for nothing of their own.
	heldByMemory bool
	yielding     []Hold
}

// walk returns the decision for one caller. The steps in set are those of the agent's policy set, if there is one.
func (ar *ActionRules) walk(in *Input, set []step, j judge) Decision {
	w := walk{slug: ar.slug}
	for _, level := range [...][]step{ar.project, set, ar.connector} {
		for i := range level {
			if ended := w.try(&level[i], in, j); ended {
				return w.result()
			}
		}
	}
	return w.result()
}

// try takes one step, and reports whether the walk ends there.
func (w *walk) try(s *step, in *Input, j judge) (ended bool) {
	rule := s.rule
	if !rule.concerns(in.Caller) {
		return false
	}
	matched := yes
	if len(rule.Conditions) > 0 || rule.ReadsTrail() {
		matched = j.meets(rule)
	}
	// Doubt counts against the call: it is enough for a block or a hold, and not for an allow.
	if matched == no || matched == unsure && rule.Verdict == AlwaysRun {
		return false
	}
	if rule.Budget != nil && j.charge != nil {
		charge := j.charge(rule.Budget)
		if !charge.Fits() {
			w.holdByMemory(s, matched, &Cause{Over: []Charge{charge}})
			return false
		}
		// The charge stands even if an earlier rule holds the call, since a pass may lift that hold.
		w.decision.Charges = []Charge{charge}
	}
	if rule.ReadsTrail() && rule.Verdict == RequireApproval {
		w.holdByMemory(s, matched, in.causeOf(w.slug, rule))
		return false
	}

	if !w.heldBroadly || rule.asksMoreThanAnyApproval() {
		found := s.decision(rule.Verdict, matched)
		if rule.ReadsTrail() && rule.Verdict == Block {
			found.Cause = in.causeOf(w.slug, rule)
		}
		w.decision.add(&found)
	}
	w.heldBroadly = w.heldBroadly || matched == yes && s.broad
	return w.decision.Verdict == Block || matched == yes && !s.broad
}

func (w *walk) holdByMemory(s *step, matched outcome, cause *Cause) {
	found := s.decision(RequireApproval, matched)
	found.Cause = cause
	w.decision.add(&found)
	w.heldByMemory = true
	if !s.rule.asksMoreThanAnyApproval() {
		w.yielding = append(w.yielding, s.holds[0])
	}
}

// result returns the decision. Where a hold by memory has met one that says who approves, only that one is left.
// Otherwise a budget in front of a rule for finance would need the requester's approval as well as theirs.
func (w *walk) result() Decision {
	if !w.heldByMemory {
		return w.decision
	}
	yields := func(h Hold) bool { return h.isPlain() || slices.ContainsFunc(w.yielding, h.same) }
	if firm := slices.DeleteFunc(slices.Clone(w.decision.Holds), yields); len(firm) > 0 {
		w.decision.Holds = firm
	}
	return w.decision
}

// decision returns what the step decides by itself.
func (s *step) decision(verdict Verdict, matched outcome) Decision {
	d := Decision{Verdict: verdict, Source: s.source, Rule: s.rule.Place, Description: s.rule.Description, Unsure: matched == unsure}
	if verdict == RequireApproval {
		d.Holds = s.holds
	}
	return d
}
