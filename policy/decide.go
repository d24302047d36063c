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

// Decide judges one call. The arguments are an object: a rawjson.Node, or decoded JSON, which has
// numbers as encoding/json.Number and may hold Nodes. It allocates nothing where no condition applies.
func (ar *ActionRules) Decide(c *Caller, args any, def Defaults) Decision {
	given := arguments{object: argumentOf(args), defaults: def}
	return ar.decide(c, func(rule *Rule) outcome { return judgeAll(rule.Conditions, &given) })
}

// Hidden reports whether no arguments could get a call past block.
func (ar *ActionRules) Hidden(c *Caller) bool {
	kindest := func(rule *Rule) outcome { return outcomeOf(rule.Verdict != Block) }
	return ar.decide(c, kindest).Verdict == Block
}

// Usual returns the decision where no conditional rule fires, and whether
// there is one that could.
func (ar *ActionRules) Usual(c *Caller) (d Decision, conditional bool) {
	d = ar.decide(c, func(*Rule) outcome {
		conditional = true
		return no
	})
	return d, conditional
}

// decide asks judge about each rule that has conditions.
func (ar *ActionRules) decide(c *Caller, judge func(*Rule) outcome) Decision {
	if why, at, refused := ar.rules.refusal(c, ar.slug); refused {
		return Decision{Verdict: Block, Source: SourceGrant, Rule: at, Description: why}
	}
	var d Decision
	for each := ar; each != nil; each = each.also {
		if !c.Unattended() {
			each.walk(&d, c, nil, judge)
		}
		// A narrowed person takes both walks, so the stricter one wins.
		if c.Agent != "" {
			agent := ar.rules.agents[c.Agent]
			each.walk(&d, &agent.caller, each.sets[agent.PolicySets[ar.slug]], judge)
		}
	}
	return d
}

// walk notes in d each rule that may apply, up to the first that surely does.
// Past a broad hold it goes on, and notes only what asks for more.
func (ar *ActionRules) walk(d *Decision, c *Caller, set []step, judge func(*Rule) outcome) {
	held := false
	for _, level := range [...][]step{ar.project, set, ar.connector} {
		for i := range level {
			s := &level[i]
			o := yes
			if len(s.rule.Callers) > 0 && !s.rule.Callers.Includes(c) {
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
