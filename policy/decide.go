package policy

import "slices"

// ActionRules is the part of Rules that bears on one action. It is safe for concurrent use.
type ActionRules struct {
	rules   *Rules
	slug    string
	project []step
	sets    map[string][]step
	// connector ends with a step that applies to every call.
	connector []step
	// also, unless it is nil, judges each call too.
	also *ActionRules
}

// And returns rules that decide by the stricter of these and others, which are for the same action at another risk.
func (ar *ActionRules) And(others *ActionRules) *ActionRules {
	both := *ar
	both.also = others
	return &both
}

// step is a rule as it applies to one action.
type step struct {
	rule   *Rule
	source Source
	holds  []Hold
	// broad marks a hold that names the action only by a broad reading.
	broad bool
}

// Decide judges one call. It allocates nothing where no condition applies.
func (ar *ActionRules) Decide(in Input) Decision {
	given := in.arguments()
	return ar.decide(&in, func(rule *Rule) outcome { return judgeAll(rule.Conditions, &given) })
}

// Hidden reports whether no arguments could get a call past block.
func (ar *ActionRules) Hidden(c *Caller) bool {
	kindest := func(rule *Rule) outcome { return outcomeOf(rule.Verdict != Block) }
	return ar.decide(&Input{Caller: c}, kindest).Verdict == Block
}

// Usual returns the decision where no conditional rule fires, and whether
// there is one that could.
func (ar *ActionRules) Usual(c *Caller) (d Decision, conditional bool) {
	d = ar.decide(&Input{Caller: c}, func(*Rule) outcome {
		conditional = true
		return no
	})
	return d, conditional
}

// decide asks judge about each rule that has conditions.
func (ar *ActionRules) decide(in *Input, judge func(*Rule) outcome) Decision {
	c := in.Caller
	if why, at, refused := ar.rules.refusal(c, ar.slug); refused {
		return Decision{Verdict: Block, Source: SourceGrant, Rule: at, Description: why}
	}
	var d Decision
	for each := ar; each != nil; each = each.also {
		if !c.Unattended() {
			each.walk(&d, in, nil, judge)
		}
		// A narrowed person takes both walks, so the stricter one wins.
		if c.Agent != "" {
			agent := ar.rules.agents[c.Agent]
			asAgent := *in
			asAgent.Caller = &agent.caller
			each.walk(&d, &asAgent, each.sets[agent.PolicySets[ar.slug]], judge)
		}
	}
	return d
}

// walk notes in d each rule that may apply, up to the first that surely does.
// Past a broad hold it goes on, and notes only what asks for more.
func (ar *ActionRules) walk(d *Decision, in *Input, set []step, judge func(*Rule) outcome) {
	held := false
	for _, level := range [...][]step{ar.project, set, ar.connector} {
		for i := range level {
			s := &level[i]
			o := yes
			if !s.rule.concerns(in) {
				continue
			}
			if len(s.rule.Conditions) > 0 {
				o = judge(s.rule)
			}
			applies := o == yes || (o == unsure && s.rule.Verdict != AlwaysRun)
			if applies && (!held || s.rule.outweighsHold()) {
				d.note(s, o)
			}
			if o == yes && !s.broad || d.Verdict == Block {
				return
			}
			held = held || o == yes
		}
	}
}

// concerns reports whether the input has all that the rule needs in order to apply, other than
// its conditions on arguments.
func (r *Rule) concerns(in *Input) bool {
	return len(r.Callers) == 0 || r.Callers.Includes(in.Caller)
}

// note keeps the strictest verdict, the first rule that gave it, and every hold.
func (d *Decision) note(s *step, o outcome) {
	switch verdict := s.rule.Verdict; {
	case d.Verdict == "" || verdict.Rank() > d.Verdict.Rank():
		*d = Decision{
			Verdict:     verdict,
			Source:      s.source,
			Rule:        s.rule.Place,
			Description: s.rule.Description,
			Unsure:      o == unsure,
			Holds:       s.holds,
		}
	case verdict == RequireApproval && d.Verdict == RequireApproval && !slices.ContainsFunc(d.Holds, s.holds[0].same):
		// A step's holds have no spare capacity, so this never writes into them.
		d.Holds = append(d.Holds, s.holds[0])
	}
}

func (h Hold) same(other Hold) bool {
	return h.Rule == other.Rule && h.Needed == other.Needed && h.TTL == other.TTL && slices.Equal(h.Approvers, other.Approvers)
}

// DefaultHolds returns the hold that the connector's settings make, for a call that is held by no rule.
func (ar *ActionRules) DefaultHolds() []Hold {
	return ar.rules.step(ar.rules.connectors[ar.slug], SourceConnector, &Rule{Verdict: RequireApproval}).holds
}
