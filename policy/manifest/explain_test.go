package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gatehouse/policy"
)

func TestLevels(t *testing.T) { passes(t, mustLoad(t, testdata(t, "levels.yaml"))) }

func TestDecisionsNameTheirRuleAndHolds(t *testing.T) {
	m := mustLoad(t, testdata(t, "levels.yaml"))
	treasury := policy.People{"group:treasury"}
	big := ExplainedHold{Rule: "gatehouse.yaml:5", Approvers: policy.People{"group:cfo"}, Needed: 2, TTL: "36h0m0s"}
	every := ExplainedHold{Rule: "gatehouse.yaml:13", Approvers: treasury, Needed: 1, TTL: "2h0m0s"}
	held := func(source policy.Source, unsure bool, holds ...ExplainedHold) Explanation {
		return Explanation{Decision: policy.RequireApproval, Source: source, Rule: holds[0].Rule, Unsure: unsure, Holds: holds}
	}
	for _, tc := range []struct {
		query Query
		want  Explanation
	}{
		{
			Query{Action: "bank.wipe"},
			Explanation{Decision: policy.Block, Source: "project", Rule: "gatehouse.yaml:3", Description: "Never"},
		},
		{Query{Action: "bank.wire", Args: map[string]any{"sum": json.Number("5001")}}, held("project", false, big)},
		{Query{Action: "bank.wire", Args: map[string]any{"sum": json.Number("5000")}}, held("connector", false, every)},
		{Query{Action: "bank.wire", Args: map[string]any{"sum": "lots"}}, held("project", true, big, every)},
		{Query{Action: "bank.wire", Agent: "teller", Callers: []string{"group:a"}}, held("project", true, big, every)},
		{
			Query{Action: "bank.pay", Risk: policy.Write},
			held("default_mode", false, ExplainedHold{Approvers: treasury, Needed: 2, TTL: "2h0m0s"}),
		},
		{
			Query{Action: "bank.close", Agent: "teller"},
			Explanation{Decision: policy.AlwaysRun, Source: "policy_set", Rule: "gatehouse.yaml:21"},
		},
		{
			Query{Action: "hr.get", Callers: []string{"group:hr"}},
			held("sensitive", false, ExplainedHold{Rule: "gatehouse.yaml:22", Needed: 1, TTL: "2h0m0s"}),
		},
		{
			Query{Action: "wiki.get", Agent: "teller"},
			Explanation{Decision: policy.Block, Source: "grant", Rule: "gatehouse.yaml:29", Description: "the connector is not in " +
				"the agent's grant"},
		},
	} {
		got, err := m.Explain(tc.query, nil)
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%+v: %v %s", tc.query, err, diff)
		}
	}
}

func TestQueriesThatCannotBeAnswered(t *testing.T) {
	m := mustLoad(t, testdata(t, "levels.yaml"))
	for want, q := range map[string]Query{
		"state the risk":        {Action: "wiki.get"},
		`did you mean "wiki"`:   {Action: "wikki.get"},
		"<slug>.<name>":         {Action: "wiki__get"},
		`did you mean "teller"`: {Action: "wiki.get", Agent: "teler"},
		"cannot be both":        {Action: "wiki.get", Agent: "teller", Callers: []string{"agent:roamer"}},
		"not in its domain":     {Action: "wiki.get", Callers: []string{"user:a@b.test", "domain:c.test"}},
		"write user:a@b.test":   {Action: "wiki.get", Callers: []string{"a@b.test"}},
	} {
		if _, err := m.Explain(q, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", q, err, want)
		}
	}
}

func TestListings(t *testing.T) {
	m := mustLoad(t, testdata(t, "levels.yaml"))
	person := &policy.Caller{User: "1"}
	for _, tc := range []struct {
		name                string
		caller              *policy.Caller
		usual               policy.Verdict
		conditional, hidden bool
	}{
		{"close", person, policy.Block, false, true},
		{"close", &policy.Caller{Agent: "teller"}, policy.AlwaysRun, false, false},
		{"close", &policy.Caller{User: "1", Agent: "teller"}, policy.Block, false, true},
		{"move", person, policy.Block, true, false},
		{"tag", person, policy.AlwaysRun, true, false},
		{"note", &policy.Caller{Agent: "unknown"}, policy.Block, false, true},
	} {
		rules := m.Rules.For(policy.Action{Connector: "bank", Name: tc.name, Risk: policy.Read})
		d, conditional := rules.Usual(
			tc.caller,
		)
		if d.Verdict != tc.usual || conditional != tc.conditional ||
			rules.Hidden(tc.caller) != tc.hidden {
			t.Errorf("%s for %+v: %s, conditional %v, hidden %v", tc.name, tc.caller, d.Verdict, conditional, rules.Hidden(tc.caller))
		}
	}
	if m.Rules.Granted(person, "nowhere") || !m.Rules.For(policy.Action{Connector: "nowhere"}).Hidden(person) ||
		!m.Rules.Granted(person, "bank") {
		t.Error("only declared connectors may be granted")
	}
}

func TestOnlyRestrictionsFollowACollisionSuffix(t *testing.T) {
	m := mustLoad(t, testdata(t, "levels.yaml"))
	for base, want := range map[string]policy.Source{"close": "connector", "wire": "project", "note": "default_mode"} {
		a := policy.Action{Connector: "bank", Name: base + "_1a2b", Base: base, Risk: policy.Write}
		if d := m.Rules.For(a).Decide(policy.Input{Caller: &policy.Caller{User: "1"}}); d.Source != want {
			t.Errorf("%s: %+v", a, d)
		}
	}
	c := mustLoad(t, "connectors: [{slug: a, provider: composio, app: a, risk_overrides: {up: destructive, down: read}}]").Connector("a")
	for base, want := range map[string]policy.Risk{"up": policy.Destructive, "down": policy.Write} {
		if got := c.RiskOf(policy.Action{Connector: "a", Name: base + "_1a2b", Base: base, Risk: policy.Write}); got != want {
			t.Errorf("%s: %s", base, got)
		}
	}
}

func TestRealActions(t *testing.T) {
	m := mustLoad(t, `policies:
  - {match: "*drop*", action: block}
  - {match: typo.get, action: block}
  - {match: a.gone, action: require_approval}
  - {match: a.unused, action: always_run}
connectors:
  - {slug: a, provider: composio, app: a, policies: [{match: get, action: block, risk: write}, {match: put, action: block},
     {match: "*", risk: destructive, action: block}]}
  - {slug: b, provider: composio, app: b, policy_sets: {s: {policies: [{match: x, action: block}]}}}
tests:
  - {action: a.get, expect: always_run}
  - {action: a.get, risk: write, expect: always_run}
  - {action: a.gone, expect: require_approval}
`)
	a := []KnownAction{
		{Action: policy.Action{Connector: "a", Name: "get", Risk: policy.Read}},
		{Action: policy.Action{Connector: "a", Name: "put", Risk: policy.Write}},
	}
	r := m.RunTests(Known{"a": {Actions: a}})
	if !r[0].Passed || r[1].Failure != "expected always_run, got block from connector gatehouse.yaml:7" ||
		!strings.Contains(r[1].Warning, "risk is read") || !strings.Contains(r[2].Warning, "no such action") || m.RunTests(nil)[0].Passed {
		t.Errorf("results: %+v", r)
	}
}
