package manifest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

const head = "connectors:\n  - slug: a\n    provider: mcp\n    url: https://a.example\n"

func knownActions() (known []policy.Action) {
	for _, name := range []string{"send", "getUser", "GetUser", "list", "list_1a2b3c4d", "prompts.get", "prompts_get"} {
		known = append(known, policy.Action{Connector: "a", Name: name, Base: strings.TrimSuffix(name, "_1a2b3c4d"), Risk: policy.Write})
	}
	return known
}

func TestSetRuleChangesOneLine(t *testing.T) {
	const (
		rules   = head + "    policies:\n"
		allow   = "      - {match: send, action: always_run}\n"
		large   = "      - {match: send, conditions: [{arg: n, gt: 9}], action: block}\n"
		finance = "      # Money.\n      - {match: '*', action: require_approval, approvers: [group:finance]}\n"
		ask     = "      - {match: send, action: require_approval}\n"
		after   = "      - {match: send, after: b.get, action: require_approval}\n"
		budget  = "      - {match: send, action: always_run, budget: {max: 5, every: 1h}}\n"
		flow    = "{slug: a, provider: mcp, url: 'https://a.example'"
	)
	for name, c := range map[string]struct {
		before, after string
		verdict       policy.Verdict
	}{
		"no list": {head + "\n  # Next.\n  - <B>\n", rules + allow + "\n  # Next.\n  - <B>\n", policy.AlwaysRun},
		"an empty list": {
			head + "    policies: [] # none\n    pin: true\n", head + "    policies: # none\n" + allow + "    pin: true\n",
			policy.AlwaysRun,
		},
		"after a condition":    {rules + large + finance, rules + large + allow + finance, policy.AlwaysRun},
		"after a trail's rule": {rules + ask + after, rules + after + allow, policy.AlwaysRun},
		"a budget stays":       {rules + budget, rules + budget, policy.AlwaysRun},
		"ask before a budget":  {rules + budget, rules + ask + budget, policy.RequireApproval},
		"back to a budget":     {rules + ask + budget, rules + budget, policy.AlwaysRun},
		"a block first":        {rules + large, rules + "      - {match: send, action: block}\n" + large, policy.Block},
		"back to approvers":    {rules + allow + finance, rules + finance, policy.RequireApproval},
		"already so":           {rules + finance, rules + finance, policy.RequireApproval},
		"in place": {
			rules + "      - match: send # why\n        action: 'BLOCK' # how\nagents: {}\n",
			rules + "      - match: send # why\n        action: 'always_run' # how\nagents: {}\n", policy.AlwaysRun,
		},
		"a flow connector": {
			"connectors: [" + flow + "}, <B>]\n", "connectors: [" + flow + ", policies: [{match: send, action: block}]}, <B>]\n",
			policy.Block,
		},
		"a flow list": {
			head + "    policies: [{match: '*', action: block}]\n",
			head + "    policies: [{match: send, action: always_run}, {match: '*', action: block}]\n", policy.AlwaysRun,
		},
		"JSON": {
			`{"connectors": [{"slug": "a", "provider": "mcp", "url": "https://a.example"}]}` + "\n",
			`{"connectors": [{"policies": [{"match": "send", "action": "block"}], "slug": "a", "provider": "mcp", ` +
				`"url": "https://a.example"}]}` + "\n",
			policy.Block,
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayOfSaving(t, c.before, c.after, func(m *manifest.Manifest) (*manifest.Draft, error) {
				return m.SetRule("a", "send", c.verdict, knownActions()...)
			})
		})
	}
}

func TestAnAllowNeverGoesBeforeARuleThatContainsAModel(t *testing.T) {
	for _, rules := range []string{
		"{match: send, action: require_approval, confirm: passkey}",
		"{match: send, action: block}, {match: '*', action: require_approval, confirm: passkey}",
		"{match: '*', action: require_approval}, {match: send, after: a.list, action: block}",
	} {
		m := saved(t, filepath.Join(t.TempDir(), "gatehouse.yaml"), head+"    policies: ["+rules+"]\n")
		if _, err := m.SetRule("a", "send", policy.AlwaysRun); err == nil || !strings.Contains(err.Error(), "would go before") {
			t.Errorf("%s: got %v", rules, err)
		}
	}
}

func TestAHoldBeforeABudgetNeverWaivesWhatComesAfterThat(t *testing.T) {
	for _, later := range []string{"block", "require_approval, approvers: [group:finance]"} {
		rules := "    policies: [{match: send, action: always_run, budget: {max: 5, every: 1h}}, {match: send, action: " + later + "}]\n"
		m := saved(t, filepath.Join(t.TempDir(), "gatehouse.yaml"), head+rules)
		if _, err := m.SetRule("a", "send", policy.RequireApproval); err == nil || !strings.Contains(err.Error(), "stricter rule") {
			t.Errorf("%s: got %v", later, err)
		}
	}
}

func TestSetRuleRefusesWhatWouldReachFurther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gatehouse.yaml")
	for text, want := range map[string]string{
		head + "    policies: [{match: '*', action: block}]\n": "would also decide list_1a2b3c4d",
		head + "    policies: &both [{match: x, action: block}]\n  - {slug: b, provider: mcp, url: 'https://b.example', " +
			"policies: *both}\n": "by hand",
	} {
		known := knownActions()
		if strings.Contains(text, "&both") {
			known = nil
		}
		if _, err := saved(
			t,
			path,
			text,
		).SetRule(
			"a",
			"list",
			policy.RequireApproval,
			known...); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSetRuleNeverLoosensAnotherAction(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gatehouse.yaml")
	known := knownActions()
	caller := &policy.Caller{Email: "ana@example.com"}
	verdicts := rapid.SampledFrom([]policy.Verdict{policy.AlwaysRun, policy.RequireApproval, policy.Block})
	patterns := rapid.SampledFrom([]string{"*", "send", "getuser", "list", "list*", "prompts.get", "a.send"})
	narrowings := rapid.SampledFrom([]string{"", "", ", risk: [read]", ", callers: [group:x]", ", conditions: [{arg: n, match: x}]"})
	rapid.Check(t, func(r *rapid.T) {
		text := head + "    policies: # ours\n"
		for range rapid.IntRange(1, 4).Draw(r, "rules") {
			text += fmt.Sprintf(
				"      - {match: %q, action: %s%s}\n",
				patterns.Draw(r, "match"),
				verdicts.Draw(r, "action"),
				narrowings.Draw(r, "narrowing"),
			)
		}
		m := saved(t, path, text)
		for range 3 {
			target := rapid.SampledFrom(known).Draw(r, "target")
			verdict := verdicts.Draw(r, "verdict")
			d, err := m.SetRule("a", target.Name, verdict, known...)
			if err != nil && target.Name == "list" && verdict == policy.RequireApproval {
				continue
			}
			if err := save(d, err); err != nil {
				r.Fatal(err)
			}
			for _, a := range known {
				before, _ := m.Rules.For(a).Usual(caller)
				after, _ := d.Manifest.Rules.For(a).Usual(caller)
				if a == target && after.Verdict != verdict || a != target && after.Verdict.Rank() < before.Verdict.Rank() {
					r.Fatalf("%s went from %s to %s:\n%s", a, before.Verdict, after.Verdict, d.Diff())
				}
			}
			m = d.Manifest
		}
	})
}
