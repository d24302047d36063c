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
	// holds has the rule's one Hold if it holds calls, or has a budget. It is a slice so that a Decision can share it.
	holds []Hold
	// broad marks a hold whose pattern matches the action only when it is read broadly (see broad.go).
	broad bool
}

// Decide judges one call. It allocates nothing where no condition and no rule with memory applies.
func (ar *ActionRules) Decide(in Input) Decision {
	given := in.arguments()
	meets := func(rule *Rule) outcome { return in.withTrail(ar.slug, rule, judgeAll(rule.Conditions, &given)) }
	return ar.decide(&in, judge{meets: meets, charge: in.chargeOf})
}

// Hidden reports whether every call that the caller could make is blocked, whatever its arguments and their trail.
func (ar *ActionRules) Hidden(c *Caller) bool {
	mostLenient := func(rule *Rule) outcome { return outcomeOf(rule.Verdict != Block) }
	return ar.decide(&Input{Caller: c}, judge{meets: mostLenient}).Verdict == Block
}

// Usual returns the decision for a call that meets no rule's conditions, fits any budget, and comes from a client with
// an empty trail. It also reports whether a rule that asks about those was tried, so that other calls may be decided otherwise.
func (ar *ActionRules) Usual(c *Caller) (d Decision, conditional bool) {
	meets := func(rule *Rule) outcome {
		conditional = conditional || !rule.Outside
		return no
	}
	fits := func(b *Budget) Charge {
		conditional = true
		return Charge{Budget: b}
	}
	d = ar.decide(&Input{Caller: c}, judge{meets: meets, charge: fits})
	return d, conditional
}

// decide checks the caller's grant, and then tries the rules. A person whose client is narrowed to an
// agent is judged both as themselves and as that agent, and the stricter verdict wins.
func (ar *ActionRules) decide(in *Input, j judge) Decision {
	c := in.Caller
	why, at, refused := ar.rules.refusal(c, ar.slug)
	if refused {
		return Decision{Verdict: Block, Source: SourceGrant, Rule: at, Description: why}
	}
	var d Decision
	for each := ar; each != nil; each = each.also {
		if !c.Unattended() {
			d = Stricter(d, each.walk(in, nil, j))
		}
		if c.Agent != "" {
			agent := ar.rules.agents[c.Agent]
			asAgent := *in
			asAgent.Caller = &agent.caller
			d = Stricter(d, each.walk(&asAgent, each.sets[agent.PolicySets[ar.slug]], j))
		}
	}
	return d
}

// concerns reports whether the rule is for this caller.
func (r *Rule) concerns(c *Caller) bool { return len(r.Callers) == 0 || r.Callers.Includes(c) }

// Narrowed reports whether the rule asks something of a call to an action that it matches, before it applies.
func (r *Rule) Narrowed() bool {
	return len(r.Callers) > 0 || len(r.Conditions) > 0 || r.ReadsTrail()
}

// decidesEveryCall reports whether no call to an action that the rule matches gets past it.
func (r *Rule) decidesEveryCall() bool { return !r.Narrowed() && r.Budget == nil }

// add merges another decision into d, which keeps the strictest verdict, the first rule that gave it, and every hold and charge.
func (d *Decision) add(other *Decision) {
	if d.Verdict == "" && d.Charges == nil {
		*d = *other
		return
	}
	charges := mergeCharges(d.Charges, other.Charges)
	switch {
	case d.Verdict == "" || other.Verdict.Rank() > d.Verdict.Rank():
		*d = *other
	case other.Verdict == RequireApproval && d.Verdict == RequireApproval:
		for _, hold := range other.Holds {
			if !slices.ContainsFunc(d.Holds, hold.same) {
				d.Holds = append(slices.Clip(d.Holds), hold)
			}
		}
		d.Cause = d.Cause.and(other.Cause)
	}
	d.Charges = charges
}

// same reports whether two holds come from one rule and ask the same.
func (h Hold) same(other Hold) bool {
	return h.Rule == other.Rule && h.Digest == other.Digest && h.TTL == other.TTL
}

// isPlain reports whether one press of a button, by the requester or an admin, meets the hold.
func (h Hold) isPlain() bool { return len(h.Approvers) == 0 && h.Needed == 1 && !h.Passkey }

// DefaultHolds returns the hold that the connector's approval settings make. It is for a call that is held
// although no rule holds it.
func (ar *ActionRules) DefaultHolds() []Hold {
	connector := ar.rules.connectors[ar.slug]
	return ar.rules.step(connector, SourceConnector, &Rule{Verdict: RequireApproval}).holds
}
