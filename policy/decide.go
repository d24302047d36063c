package policy

import "slices"

// ActionRules is the part of Rules that bears on one action. It is safe for concurrent use.
type ActionRules struct {
	rules *Rules
	slug  string
	// project, sets and connector hold the matching rules of each level, in order. The key of sets is a policy set's name.
	project []step
	sets    map[string][]step
	// connector ends with the default, which applies to every call.
	connector []step
	// also, unless it is nil, has the rules for the same action at another risk. See And.
	also *ActionRules
}

// And returns rules that decide by the stricter of these and others, which are for the same action at another risk.
func (ar *ActionRules) And(others *ActionRules) *ActionRules {
	both := *ar
	both.also = others
	return &both
}

// A step is a rule as it applies to one action.
type step struct {
	rule   *Rule
	source Source
	// holds has the rule's one Hold if its verdict is RequireApproval. It is a slice so that a Decision can share it.
	holds []Hold
	// broad marks a hold whose pattern matches the action only when it is read broadly (see broad.go).
	broad bool
}

// Decide judges one call. It allocates nothing where no condition applies.
func (ar *ActionRules) Decide(in Input) Decision {
	given := in.arguments()
	return ar.decide(&in, func(rule *Rule) outcome { return judgeAll(rule.Conditions, &given) })
}

// Hidden reports whether every call that the caller could make is blocked, whatever its arguments.
func (ar *ActionRules) Hidden(c *Caller) bool {
	mostLenient := func(rule *Rule) outcome { return outcomeOf(rule.Verdict != Block) }
	return ar.decide(&Input{Caller: c}, mostLenient).Verdict == Block
}

// Usual returns the decision for a call that meets no rule's conditions. It also reports whether a rule with
// conditions was tried, in which case other arguments may be decided otherwise.
func (ar *ActionRules) Usual(c *Caller) (d Decision, conditional bool) {
	d = ar.decide(&Input{Caller: c}, func(*Rule) outcome {
		conditional = true
		return no
	})
	return d, conditional
}

// A conditionJudge says whether a call meets the conditions of a rule that has some.
type conditionJudge func(*Rule) outcome

// decide checks the caller's grant, and then tries the rules. A person whose client is narrowed to an
// agent is judged both as themselves and as that agent, and the stricter verdict wins.
func (ar *ActionRules) decide(in *Input, judge conditionJudge) Decision {
	c := in.Caller
	why, at, refused := ar.rules.refusal(c, ar.slug)
	if refused {
		return Decision{Verdict: Block, Source: SourceGrant, Rule: at, Description: why}
	}
	var d Decision
	for each := ar; each != nil; each = each.also {
		if !c.Unattended() {
			each.walk(&d, in, nil, judge)
		}
		if c.Agent != "" {
			agent := ar.rules.agents[c.Agent]
			asAgent := *in
			asAgent.Caller = &agent.caller
			set := each.sets[agent.PolicySets[ar.slug]]
			each.walk(&d, &asAgent, set, judge)
		}
	}
	return d
}

// walk tries the rules in order, up to the first that surely applies, and adds to d each one that may apply.
// The steps in set are those of the agent's policy set, if there is one.
//
// A hold that matches only broadly does not end the walk. After it, only a rule that asks for more counts.
func (ar *ActionRules) walk(d *Decision, in *Input, set []step, judge conditionJudge) {
	heldBroadly := false
	for _, level := range [...][]step{ar.project, set, ar.connector} {
		for i := range level {
			s := &level[i]
			if !s.rule.concerns(in) {
				continue
			}
			matched := yes
			if len(s.rule.Conditions) > 0 {
				matched = judge(s.rule)
			}
			// Doubt counts against the call: it is enough for a block or a hold, and not for an allow.
			applies := matched == yes || (matched == unsure && s.rule.Verdict != AlwaysRun)
			if applies && (!heldBroadly || s.rule.asksMoreThanAnyApproval()) {
				d.add(s, matched)
			}
			if d.Verdict == Block || (matched == yes && !s.broad) {
				return
			}
			if matched == yes {
				heldBroadly = true
			}
		}
	}
}

// concerns reports whether the input has all that the rule needs in order to apply, other than
// its conditions on arguments.
func (r *Rule) concerns(in *Input) bool {
	return len(r.Callers) == 0 || r.Callers.Includes(in.Caller)
}

// appliesToEveryCall reports whether the rule asks nothing of a call to an action that it matches.
func (r *Rule) appliesToEveryCall() bool {
	return len(r.Callers) == 0 && len(r.Conditions) == 0
}

// add merges a rule that applies into the decision, which keeps the strictest verdict, the first rule that gave it, and every hold.
func (d *Decision) add(s *step, matched outcome) {
	verdict := s.rule.Verdict
	switch {
	case d.Verdict == "" || verdict.Rank() > d.Verdict.Rank():
		*d = Decision{
			Verdict:     verdict,
			Source:      s.source,
			Rule:        s.rule.Place,
			Description: s.rule.Description,
			Unsure:      matched == unsure,
			Holds:       s.holds,
		}
	case verdict == RequireApproval && d.Verdict == RequireApproval && !slices.ContainsFunc(d.Holds, s.holds[0].same):
		// A step's holds have no spare capacity, so this never writes into them.
		d.Holds = append(d.Holds, s.holds[0])
	}
}

// same reports whether two holds come from one rule and ask the same.
func (h Hold) same(other Hold) bool {
	return h.Rule == other.Rule && h.Digest == other.Digest && h.TTL == other.TTL
}

// DefaultHolds returns the hold that the connector's approval settings make. It is for a call that is held
// although no rule holds it.
func (ar *ActionRules) DefaultHolds() []Hold {
	connector := ar.rules.connectors[ar.slug]
	return ar.rules.step(connector, SourceConnector, &Rule{Verdict: RequireApproval}).holds
}
