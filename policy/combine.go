package policy

import "slices"

// Several actions of an HTTP API can send the same request, such as GET /users/me and GET /users/{id}.
// This file helps the broker to judge a request as each of those actions, and to combine the decisions.

// Stricter returns the stricter of two decisions, or the first if they are equally
// strict. Where both hold the call, the approvers of both must be satisfied.
func Stricter(first, second Decision) Decision {
	first.add(&second)
	return first
}

// Conditional reports whether any rule on the action looks at arguments.
func (ar *ActionRules) Conditional() bool {
	return ar.anyRule(func(r *Rule) bool { return len(r.Conditions) > 0 || r.Budget != nil && r.Budget.Sum != nil })
}

// Remembers reports whether any rule on the action has `after` or `budget`.
func (ar *ActionRules) Remembers() bool { return ar.anyRule((*Rule).Remembers) }

func (ar *ActionRules) anyRule(is func(*Rule) bool) bool {
	if ar.also != nil && ar.also.anyRule(is) {
		return true
	}
	hasIt := func(s step) bool { return is(s.rule) }
	for _, set := range ar.sets {
		if slices.ContainsFunc(set, hasIt) {
			return true
		}
	}
	return slices.ContainsFunc(ar.project, hasIt) || slices.ContainsFunc(ar.connector, hasIt)
}

// DecideByName is Decide, and also reports whether a block or a hold singles the call out. It does so if it
// surely applies, and has a condition on one of the top-level arguments in names.
//
// The map respelled, which may be nil, has other values that a server may read for some top-level arguments,
// such as "keep" for "keep.json". They count only against a call, and only for a condition that is not
// negated. So a block on "keep" covers "keep.json", while an allow of "*.json", or a block on everything else,
// still lets it run.
func (ar *ActionRules) DecideByName(in Input, respelled map[string]any, names []string) (d Decision, singledOut bool) {
	given := in.arguments()
	other := arguments{object: argumentOf(respelled)}
	named := func(condition Condition) bool { return slices.Contains(names, condition.Arg[0]) }
	meets := func(rule *Rule) outcome {
		result := judgeAll(rule.Conditions, &given)
		if result == no && respelled != nil && rule.Verdict != AlwaysRun {
			result = judgeRespelled(rule.Conditions, &given, &other, respelled)
		}
		result = in.withTrail(ar.slug, rule, result)
		if result == yes && rule.Verdict != AlwaysRun && slices.ContainsFunc(rule.Conditions, named) {
			singledOut = true
		}
		return result
	}
	d = ar.decide(&in, judge{meets: meets, charge: in.chargeOf})
	return d, singledOut
}

// judgeRespelled is judgeAll, where a condition that is not negated is also met by its argument's other value.
func judgeRespelled(conditions []Condition, given, other *arguments, respelled map[string]any) outcome {
	unmet := slices.DeleteFunc(slices.Clone(conditions), func(c Condition) bool {
		_, isRespelled := respelled[c.Arg[0]]
		return isRespelled && !c.Negate && c.judge(other) == yes
	})
	return judgeAll(unmet, given)
}
