package replay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/internal/audit"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

const rules = `
policies:
  - {match: a.pay, action: block, conditions: [{arg: card.token, match: "x*"}, {arg: amount, gt: 10}]}
  - {match: a.pay, action: always_run}
  - {match: a.team, action: block, callers: [group:temps]}
  - {match: "a.*list", action: block, conditions: [{arg: scope, match: all}]}
guardrails:
  - {match: a.mail, scan: arguments, detect: [email], action: block}
  - {match: a.post, scan: arguments, detect: [secrets], action: block}
connectors: [{slug: a, provider: composio, app: a, pin: true}]
`

func TestDecide(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	r := &Replay{
		Manifest: m,
		People:   map[string]policy.Caller{"user:temp@x": {User: "t", Invited: true, Groups: []string{"temps"}}, "user:out@x": {User: "o"}},
		Actions: map[string]Action{
			"a.pay":     {},
			"a.list":    {KnownAction: manifest.KnownAction{Defaults: func([]string) (any, bool) { return "all", true }}},
			"a.lowered": {KnownAction: manifest.KnownAction{Action: policy.Action{Risk: policy.Write}}, Overridden: policy.Read},
		},
	}
	for _, tc := range []struct{ action, args, marks, caller, want string }{
		{"a.pay", `{"card":{"token":"xy"},"amount":11}`, "", "", "block"},
		{"a.pay", `{"card":{"token":"[masked]"},"amount":11}`, "masked", "", "always_run block " + masked},
		{"a.pay", `{"card":"[masked]","amount":11}`, "masked", "", "always_run block " + masked},
		{"a.pay", `{"card":[{"token":"[caught: email]"}],"amount":11}`, "masked", "", "always_run block " + masked},
		{"a.pay", `{"card":{"token":"[masked]"},"amount":1}`, "masked", "", "always_run"},
		{"a.pay", `{"card":{"token":"xy","pin":"[masked]"},"amount":11,"note":"lo…"}`, "masked cut", "", "block"},
		{"a.pay", `{"amount":11,"card":{"token":"lo…"}}`, "cut", "", "always_run block " + cut},
		{"a.pay", `{"amount":11,"note":"lo…"}`, "cut", "", "always_run block " + cut},
		{"a.pay", `{"note":"lo…","amount":11,"card":{"token":"xy"}}`, "cut in place", "", "block"},
		{"a.pay", `{"note":"lo…","amount":11}`, "cut in place", "", "always_run"},
		{"a.pay", `{"card":{"token":"lo…"},"amount":11}`, "cut in place", "", "always_run block " + cut},
		{"a.pay", `{"card":[{"token":"a"},"… 9 more items"],"amount":11}`, "cut in place", "", "always_run block " + cut},
		{"a.pay", `{"amount":11,"…":"9 more keys"}`, "cut in place", "", "always_run block " + cut},
		{"a.pay", `{"card":{"token":"a [masked] b"},"amount":11}`, "masked", "", "always_run block " + masked},
		{"a.post", `{"text":"a [masked] b"}`, "masked key", "", "block"},
		{"a.post", `{"text":"a [masked] b"}`, "masked", "", "always_run block " + unscanned},
		{"a.list", `{}`, "", "", "block"},
		{"a.gone_list", `{}`, "", "", "always_run block " + noDefaults},
		{"a.team", `{}`, "", "user:temp@x", "block"},
		{"a.team", `{}`, "", "", "always_run block " + noGroups},
		{"a.get", `{}`, "", "user:out@x", "block"},
		{"a.get", `{}`, "", "agent:gone", "block"},
		{"b.get", `{}`, "", "", "block"},
		{"a.get", `{}`, "pin", "", "require_approval"},
		{"a.get", `{}`, "riskless", "", "always_run require_approval " + noRisk},
		{"a.lowered", `{}`, "", "", "require_approval"},
		{"a.mail", `{"to":"bo@corp.example"}`, "", "", "block"},
		{"a.mail", `{"to":"[caught: email]"}`, "masked", "", "block"},
		{"a.mail", `{"to":"lo…"}`, "cut", "", "always_run block " + unscanned},
	} {
		e := &audit.Entry{Action: tc.action, Risk: "read", Caller: "user:stranger@x", Arguments: []byte(tc.args), Source: tc.marks,
			ArgumentsMasked: strings.Contains(tc.marks, "masked"), ArgumentsCut: strings.Contains(tc.marks, "cut")}
		e.ArgumentsHeldKey = strings.Contains(tc.marks, "key")
		if strings.Contains(tc.marks, "in place") {
			e.ArgumentsBytes = 10_000
		}
		if tc.caller != "" {
			e.Caller = tc.caller
		}
		if tc.marks == "riskless" {
			e.Risk = ""
		}
		var got []string
		answer := r.Decide(e)
		for _, d := range answer.Possible {
			got = append(got, string(d.Verdict))
		}
		if got := strings.Join(append(got, answer.Unknown...), " "); got != tc.want {
			t.Errorf("%s %s by %s: got %q, want %q", tc.action, tc.args, e.Caller, got, tc.want)
		}
	}
}
