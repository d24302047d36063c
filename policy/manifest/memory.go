package manifest

import (
	"cmp"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"gatehouse/policy"
)

// after reads a rule's after and within. Its patterns are on full names, even in a connector's own rules.
func (l *loader) after(f *fields, rule *policy.Rule) {
	within := l.within
	l.within = ""
	defer func() { l.within = within }()
	after := f.get("after")
	for _, item := range after.nonEmptyList() {
		rule.After = append(rule.After, pattern(item, l.fullPattern))
	}
	if !after.given() {
		f.refuse("within", "has no effect without after; add after, or remove it")
	}
	rule.Within = cmp.Or(f.get("within").duration(time.Second), policy.DefaultWithin)
}

// outsideAddress reads a rule's outside_address, once its verdict and its after have been read.
func outsideAddress(f *fields, rule *policy.Rule) {
	v := f.get("outside_address")
	rule.Outside = v.boolean(false)
	switch {
	case !rule.Outside:
	case rule.Verdict == policy.AlwaysRun:
		v.fail("outside_address is for a rule that holds or blocks; to allow some addresses, test them in conditions")
	case len(rule.After) > 0:
		v.fail("outside_address already applies after any other private connector; remove it, or remove after")
	}
}

// budget reads the budget of a rule whose other keys have been read, or returns nil if there is none.
// The rule is written as node, in the policy set of this name if that is not "".
func (l *loader) budget(v value, rule *policy.Rule, node *yaml.Node, set string) *policy.Budget {
	if !v.given() {
		return nil
	}
	f := v.fields()
	b := &policy.Budget{
		Every:       f.require("every", "24h").duration(time.Second),
		Per:         cmp.Or(enum(f.get("per"), policy.PerCaller, policy.PerAccount, policy.PerProject), policy.PerCaller),
		ID:          digestOf([]string{l.within, set, ruleDigest(node, "budget")}),
		Match:       rule.Match,
		Place:       rule.Place,
		Description: rule.Description,
		Connector:   l.within,
		PolicySet:   set,
		Callers:     rule.Callers,
	}
	var err error
	sum := f.get("sum")
	if text := sum.text(); text != "" {
		b.Sum, err = policy.ParsePath(text)
		sum.check(err)
	}
	most := f.require("max", "500")
	b.Max = amount(most)
	if !sum.given() && strings.Contains(b.Max.String(), ".") {
		most.fail("max counts calls here, so it must be a whole number; or add sum, to add up an argument")
	}
	f.refuseUnknown()
	return b
}

// amount reads a decimal that is not negative. It is 0 where the key is left out.
func amount(v value) policy.Amount {
	text := v.text()
	if text == "" {
		return policy.Amount{}
	}
	a, err := policy.ParseAmount(strings.ReplaceAll(text, "_", ""))
	v.check(err)
	return a
}
