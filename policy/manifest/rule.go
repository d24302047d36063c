package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"gatehouse/internal/notation"
	"gatehouse/policy"
)

// patternParser compiles a pattern on full names or on one connector's.
type patternParser func(string) (*policy.Pattern, error)

func pattern(v value, parse patternParser) *policy.Pattern {
	text, ok := v.raw()
	if !ok {
		return nil
	}
	p, err := parse(text)
	v.check(err)
	v.mention(v.node, p)
	return p
}

func verdict(v value) policy.Verdict {
	return enum(v, policy.AlwaysRun, policy.RequireApproval, policy.Block)
}

func risk(v value) policy.Risk { return enum(v, policy.Risks()...) }

// rules reads a policies list, which is that of a policy set unless set is "".
func (l *loader) rules(v value, parse patternParser, set string) []policy.Rule {
	var rules []policy.Rule
	for _, item := range v.list() {
		rules = append(rules, l.rule(item, parse, set))
	}
	return rules
}

// rule reads one rule. Each key that it can have is read here, in approval, or in memory.go.
func (l *loader) rule(v value, parse patternParser, set string) policy.Rule {
	v.key = "a rule"
	f := v.fields()
	rule := policy.Rule{
		Match:       pattern(f.require("match", `"*"`), parse),
		Verdict:     verdict(f.require("action", "block")),
		Callers:     l.people(f.get("callers").nonEmptyList()),
		Description: f.description,
		Place:       v.rulePlace(),
	}
	for _, one := range f.get("risk").nonEmptyList() {
		rule.Risks = append(rule.Risks, risk(one))
	}
	for _, one := range f.get("conditions").list() {
		rule.Conditions = append(rule.Conditions, condition(one))
	}
	if rule.Verdict == policy.AlwaysRun || rule.Verdict == policy.Block {
		for _, key := range []string{"approvers", "approvals_needed", "ttl", "confirm"} {
			f.refuse(key, "has no effect on this rule; remove it, or write `action: require_approval`")
		}
	}
	if rule.Verdict == policy.RequireApproval || rule.Verdict == policy.Block {
		f.refuse("budget", "has no effect on this rule; remove it, or write `action: always_run`")
	}
	l.after(f, &rule)
	outsideAddress(f, &rule)
	rule.Budget = l.budget(f.get("budget"), &rule, v.node, set)
	rule.Approval = approval(f)
	rule.Approval.Passkey = enum(f.get("confirm"), "passkey") != ""
	f.refuseUnknown()
	if rule.Verdict == policy.RequireApproval || rule.Budget != nil {
		rule.Digest = ruleDigest(v.node)
	}
	return rule
}

// ruleDigest returns the [policy.Rule.Digest] of a rule, or a digest of all but some of
// its keys. Comments, quotes, layout and the order of keys make no difference to it.
func ruleDigest(rule *yaml.Node, without ...string) string {
	var keys map[string]any
	_ = rule.Decode(&keys) // The loader reports what is wrong with a rule.
	for _, key := range append(without, "description") {
		delete(keys, key)
	}
	return digestOf(keys)
}

func digestOf(value any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", value))
	return hex.EncodeToString(sum[:16])
}

// condition reads one entry of a rule's conditions.
func condition(v value) policy.Condition {
	v.key = "a condition"
	f := v.fields()
	var c policy.Condition
	var err error
	arg := f.require("arg", "to")
	if arg.text() != "" {
		c.Arg, err = policy.ParsePath(arg.text())
		arg.check(err)
	}
	match := f.get("match")
	if text, ok := match.raw(); ok {
		c.Match, err = policy.ParseValuePattern(text)
		match.check(err)
	}
	c.Bounds = policy.Bounds{GT: bound(f.get("gt")), GTE: bound(f.get("gte")), LT: bound(f.get("lt")), LTE: bound(f.get("lte"))}
	compares := c.Bounds != (policy.Bounds{})
	switch {
	case match.given() && compares:
		v.fail("a condition has both match and a comparison; write them as two conditions")
	case !match.given() && !compares && v.is(yaml.MappingNode):
		v.fail("a condition tests nothing; add match, or any of gt, gte, lt and lte")
	}
	v.check(c.Bounds.Check())
	c.Negate = f.get("negate").boolean(false)
	f.refuseUnknown()
	return c
}

// bound reads the number of a comparison. It returns nil where the key is left out.
func bound(v value) *policy.Number {
	if !v.given() {
		return nil
	}
	var n policy.Number
	text := v.text()
	if text != "" {
		var err error
		n, err = policy.ParseNumber(strings.ReplaceAll(text, "_", ""))
		v.check(err)
	}
	return &n
}

// approval reads the keys that stand on a rule or on a connector.
func approval(f *fields) policy.Approval {
	needed := f.get("approvals_needed")
	a := policy.Approval{
		Approvers: peopleOnly(f.get("approvers").nonEmptyList(), "cannot approve; name people with user:, group: or domain:"),
		Needed:    needed.integer(1, 0),
		TTL:       f.get("ttl").duration(time.Second),
	}
	open := slices.ContainsFunc(a.Approvers, func(entry string) bool { return !strings.HasPrefix(entry, "user:") })
	count := len(a.Approvers)
	if count > 0 && !open && a.Needed > count {
		needed.fail("approvals_needed is %d, but approvers names only %d; lower it, or add approvers", a.Needed, count)
	}
	return a
}

// person reads an entry such as group:finance.
func person(v value) string {
	if v.is(yaml.MappingNode) {
		v.fail("%s must be text such as group:finance; remove the space after the colon", v.key)
		return ""
	}
	text := v.text()
	if text == "" {
		return ""
	}
	entry, err := notation.ParsePerson(text)
	v.check(err)
	return entry
}

// people reads entries that may name agents, which must be declared.
func (l *loader) people(items []value) policy.People {
	var people policy.People
	for _, item := range items {
		entry := person(item)
		if name, ok := strings.CutPrefix(entry, "agent:"); ok {
			l.deferredChecks = append(l.deferredChecks, func() { item.check(l.m.knowsAgent(name)) })
		}
		people = append(people, entry)
	}
	return people
}

// peopleOnly reads entries that may not name agents. The message for one that does ends with why.
func peopleOnly(items []value, why string) policy.People {
	var people policy.People
	for _, item := range items {
		entry := person(item)
		if strings.HasPrefix(entry, "agent:") {
			item.fail("%q %s", entry, why)
		}
		people = append(people, entry)
	}
	return people
}
