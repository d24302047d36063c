package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// rulesWith compiles project rules over the connectors hr, web and bank.
func rulesWith(t *testing.T, rules ...string) *policy.Rules {
	t.Helper()
	text := "policies: [" + strings.Join(rules, ",\n") + "]\nconnectors:\n"
	for _, slug := range []string{"hr", "web", "bank"} {
		text += "  - {slug: " + slug + ", provider: mcp, url: 'https://" + slug + ".example/mcp'}\n"
	}
	path := filepath.Join(t.TempDir(), "gatehouse.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return m.Rules
}

func ranAgo(action string, age time.Duration) policy.Recalled {
	slug, name, _ := strings.Cut(action, ".")
	step := policy.Step{Action: policy.Action{Connector: slug, Name: name}, Private: true, MinAge: age - time.Minute, MaxAge: age}
	return policy.Recalled{Steps: []policy.Step{step}}
}

// payment decides a write to bank.pay, and gives the verdict with who must approve.
func payment(rules *policy.Rules, args string, memory policy.Memory) string {
	in := policy.Input{Caller: &policy.Caller{User: "1"}, Arguments: rawjson.Checked([]byte(args)), Memory: memory}
	d := rules.For(policy.Action{Connector: "bank", Name: "pay", Risk: policy.Write}).Decide(in)
	text := string(d.Verdict)
	for _, hold := range d.Holds {
		text += strings.Join(hold.Approvers, "") + map[bool]string{true: "+passkey"}[hold.Passkey] + ";"
	}
	return text
}

const (
	holdAfterHR = `{match: "*", after: ["hr.*"], within: 1h, action: require_approval}`
	allowPay    = `{match: bank.pay, action: always_run}`
	payBudget   = `{match: bank.pay, action: always_run, budget: {sum: items.amount, max: 0.3, every: 1h}}`
)

func TestAfterAppliesOnlyWithinItsWindow(t *testing.T) {
	hold := rulesWith(t, holdAfterHR, allowPay)
	allow := rulesWith(t, `{match: bank.pay, after: hr.get, within: 1h, action: always_run}`)
	for i, row := range []struct {
		rules  *policy.Rules
		memory policy.Memory
		want   string
	}{
		{hold, nil, "always_run"},
		{hold, ranAgo("web.get", time.Minute), "always_run"},
		{hold, ranAgo("hr.get", time.Minute), "require_approval;"},
		{hold, ranAgo("hr.*", time.Minute), "require_approval;"},
		{hold, ranAgo("hr.get", time.Hour+time.Second), "require_approval;"}, // It may have run since.
		{hold, ranAgo("hr.get", 2*time.Hour), "always_run"},
		{allow, ranAgo("hr.get", time.Minute), "always_run"},
		{allow, ranAgo("hr.*", time.Minute), "require_approval;"},
		{allow, ranAgo("hr.get", time.Hour+time.Second), "require_approval;"},
	} {
		if got := payment(row.rules, `{}`, row.memory); got != row.want {
			t.Errorf("row %d gave %s, and not %s", i, got, row.want)
		}
	}
}

func TestAHoldByMemoryNeverLoosensALaterRule(t *testing.T) {
	for later, want := range map[string]string{
		`{match: bank.pay, action: block}`:                                  "block",
		`{match: bank.pay, action: require_approval, confirm: passkey}`:     "require_approval+passkey;",
		`{match: bank.pay, action: require_approval, approvers: [group:a]}`: "require_approvalgroup:a;",
		allowPay: "require_approval;",
	} {
		for _, first := range []string{holdAfterHR, payBudget} {
			if got := payment(rulesWith(t, first, later), `{}`, ranAgo("hr.get", time.Minute)); got != want {
				t.Errorf("%s before %s gave %s, and not %s", first, later, got, want)
			}
		}
	}
}

func TestOnlyAReadableAmountFitsABudget(t *testing.T) {
	rules := rulesWith(t, payBudget, allowPay)
	for items, fits := range map[string]bool{
		`{"amount":0.3}`: true, `{"amount":"0.3"}`: true, `{"amount":3e-1}`: true, `{"amount":0}`: true,
		`[{"amount":0.1},{"amount":0.2}]`: true,

		`[{"amount":0.2},{"amount":0.2}]`: false, `[{"amount":5},{"amount":-5}]`: false, `[{"amount":0.1},{}]`: false,
		`{"amount":0.30000000000000001}`: false, `{"amount":-0.1}`: false, `{"amount":"3e-1"}`: false, `{"amount":null}`: false,
		`{"amount":true}`: false, `{"amount":{}}`: false, `{"amount":0.1,"Amount":9}`: false, `{"amount":1e-999999999}`: false, `[]`: false,
	} {
		if got := payment(rules, fmt.Sprintf(`{"items":%s}`, items), nil); (got == "always_run") != fits {
			t.Errorf("%s gave %s", items, got)
		}
	}
}

func TestTheDefaultHoldsAnOutsideAddressOnlyAfterAnotherPrivateConnector(t *testing.T) {
	public := ranAgo("hr.get", time.Minute)
	public.Steps[0].Private = false
	for i, row := range []struct {
		rules  *policy.Rules
		memory policy.Recalled
		want   policy.Verdict
	}{
		{rulesWith(t), ranAgo("hr.get", time.Minute), policy.RequireApproval},
		{rulesWith(t), ranAgo("hr.get", 13*time.Hour), policy.AlwaysRun},
		{rulesWith(t), ranAgo("web.get", time.Minute), policy.AlwaysRun},
		{rulesWith(t), public, policy.AlwaysRun},
		{rulesWith(t, `{match: web.get, action: always_run}`), ranAgo("hr.get", time.Minute), policy.AlwaysRun},
	} {
		row.memory.Hosts = []string{"evil.example"}
		get := row.rules.For(policy.Action{Connector: "web", Name: "get", Risk: policy.Read})
		if got := get.Decide(policy.Input{Caller: &policy.Caller{User: "1"}, Memory: row.memory}).Verdict; got != row.want {
			t.Errorf("row %d gave %s", i, got)
		}
	}
}
