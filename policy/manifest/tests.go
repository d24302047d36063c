package manifest

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
)

// Test is one entry of tests: a call and the verdict it should get.
type Test struct {
	Query
	Expect policy.Verdict
	Place  policy.Place
}

// TestResult is how one Test went.
type TestResult struct {
	Place  string         `json:"test"`
	Action string         `json:"action"`
	Expect policy.Verdict `json:"expect"`
	Passed bool           `json:"passed"`
	// Got is zero when the call could not be decided.
	Got Explanation `json:"got,omitzero"`
	// Failure says why the test did not pass.
	Failure string `json:"failure,omitempty"`
	// Warning says how the test differs from the connector's real actions.
	Warning string `json:"warning,omitempty"`
}

func (l *loader) test(v value) {
	v.key = "a test"
	before := len(l.problems)
	f := v.fields()
	action := f.require("action", "linear.get_issue")
	action.mention(action.node, nil)
	t := Test{
		Query: Query{
			Action:  action.text(),
			Args:    f.get("args").optional().object(),
			Agent:   f.get("agent").text(),
			Callers: l.people(f.get("caller").listOrOne()),
			Risk:    risk(f.get("risk")),
			After:   l.actionNames(f.get("after").listOrOne()),
			Spent:   amount(f.get("spent")),
		},
		Expect: verdict(f.require("expect", "block")),
		Place:  v.place(),
	}
	f.refuseUnknown()
	if len(l.problems) == before {
		l.deferredChecks = append(l.deferredChecks, func() {
			_, _, err := l.m.Resolve(t.Query)
			v.check(err)
		})
	}
	l.m.Tests = append(l.m.Tests, t)
}

// actionNames reads full names of actions, whose connectors must be declared.
func (l *loader) actionNames(items []value) (names []string) {
	for _, item := range items {
		name := item.text()
		if name == "" {
			continue
		}
		item.mention(item.node, nil)
		l.deferredChecks = append(l.deferredChecks, func() {
			_, err := l.m.actionNamed(name)
			item.check(err)
		})
		names = append(names, name)
	}
	return names
}

// RunTests runs the manifest's tests.
func (m *Manifest) RunTests(known Known) []TestResult {
	results := make([]TestResult, len(m.Tests))
	for i, t := range m.Tests {
		got, err := m.Explain(t.Query, known)
		r := TestResult{Place: t.Place.String(), Action: t.Action, Expect: t.Expect, Passed: got.Decision == t.Expect, Got: got}
		if err != nil {
			r.Failure = err.Error()
		} else if !r.Passed {
			r.Failure = fmt.Sprintf("expected %s, got %s from %s",
				t.Expect, got.Decision, strings.TrimSpace(string(got.Source)+" "+got.Rule))
			if got.Cause != nil {
				r.Failure += ". " + got.Cause.Text
			}
		}
		r.Warning = m.mismatch(t, known)
		results[i] = r
	}
	return results
}

// TestsBrokenSince returns the tests that fail under m, and that passed under the manifest that m was drafted from.
func (m *Manifest) TestsBrokenSince(before *Manifest, actions map[string][]policy.Action) (broken []TestResult) {
	known := Known{}
	for slug, list := range actions {
		var c KnownConnector
		for _, a := range list {
			c.Actions = append(c.Actions, KnownAction{Action: a})
		}
		known[slug] = c
	}
	earlier := before.RunTests(known)
	for i, result := range m.RunTests(known) {
		if !result.Passed && i < len(earlier) && earlier[i].Passed {
			result.Place = earlier[i].Place // That is where the test is in the file as it stands.
			broken = append(broken, result)
		}
	}
	return broken
}

// mismatch says how a test differs from the connectors' real actions or from the budgets, or returns "".
func (m *Manifest) mismatch(t Test, known Known) string {
	if err := known.CheckAfter(t.Query); err != nil {
		return err.Error()
	}
	slug, name, _ := strings.Cut(t.Action, ".")
	if !t.Spent.IsZero() && !slices.ContainsFunc(m.Rules.Budgets(), func(b *policy.Budget) bool { return b.CouldReach(slug) }) {
		return "spent has no effect, because no budget reaches the connector"
	}
	if known[slug].Actions == nil {
		return ""
	}
	listed, found := known[slug].action(name)
	if !found {
		return "the connector has no such action"
	}
	c := m.Connector(slug)
	assumed := listed.Action
	assumed.Risk = t.Risk
	if c != nil && t.Risk != "" && c.RiskOf(assumed) != c.RiskOf(listed.Action) {
		return fmt.Sprintf("the test says %s, but the action's risk is %s", t.Risk, c.RiskOf(listed.Action))
	}
	return ""
}
