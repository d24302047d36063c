package manifest

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gatehouse/policy"
)

const remembering = `policies:
  - {match: mail.send, after: "hr.*", action: require_approval, confirm: passkey}
  - {match: mail.send, action: always_run}
  - {match: hr.pay, action: always_run, budget: {sum: amount, max: 500, every: 24h}}
connectors:
  - {slug: hr, provider: mcp, url: "https://hr.example.com/mcp"}
  - {slug: mail, provider: mcp, url: "https://mcp.mail.example/mcp", auth: {type: bearer}}
  - {slug: wiki, provider: mcp, url: "https://wiki.example.org/mcp", auth: {type: none}}
  - {slug: files, provider: mcp, transport: stdio, command: files, auth: {type: none}}
  - {slug: keyed, provider: mcp, url: "https://keyed.example/mcp?team=1", auth: {type: none}}
`

func TestTestsWithMemory(t *testing.T) {
	passes(t, mustLoad(t, remembering+`tests:
  - {action: mail.send, expect: always_run}
  - {action: mail.send, after: hr.get_salaries, expect: require_approval}
  - {action: mail.send, after: [wiki.get, files.read], expect: always_run}
  - {action: hr.pay, risk: write, args: {amount: 50}, spent: 450, expect: always_run}
  - {action: hr.pay, risk: write, args: {amount: 50}, spent: 450.01, expect: require_approval}
  - {action: wiki.get, risk: read, args: &out {page: "https://evil.test/x"}, expect: always_run}
  - {action: wiki.get, risk: read, args: *out, after: mail.list, expect: require_approval}
  - {action: wiki.get, risk: read, args: *out, after: hr.list, expect: require_approval}
  - {action: wiki.get, risk: read, args: *out, after: files.read, expect: require_approval}
  - {action: wiki.get, risk: read, args: *out, after: keyed.read, expect: require_approval}
  - {action: wiki.get, risk: read, args: {page: "https://docs.example.org/x"}, after: hr.list, expect: always_run}
  - {action: mail.get, risk: read, args: *out, after: [wiki.get, mail.list], expect: always_run}
`))
}

func TestWhatIsKnownCountsForOutsideAddresses(t *testing.T) {
	m := mustLoad(t, remembering)
	get := KnownAction{Action: policy.Action{Connector: "wiki", Name: "get", Risk: policy.Read}}
	marked := get
	marked.Addresses = func() map[string]bool { return map[string]bool{"page": true} }
	closed := marked
	closed.ClosedWorld = true
	for name, tc := range map[string]struct {
		known   Known
		want    policy.Verdict
		assumed int
	}{
		"a bare host":          {known: Known{"wiki": {Actions: []KnownAction{get}}}, want: policy.AlwaysRun},
		"an address by schema": {known: Known{"wiki": {Actions: []KnownAction{marked}}}, want: policy.RequireApproval, assumed: 1},
		"a closed world":       {known: Known{"wiki": {Actions: []KnownAction{closed}}}, want: policy.AlwaysRun},
		"no account":           {known: Known{"wiki": {Actions: []KnownAction{marked}}, "hr": {Public: true}}, want: policy.AlwaysRun},
		"an account": {
			known: Known{"wiki": {Actions: []KnownAction{marked}}, "hr": {HasAccount: true}},
			want:  policy.RequireApproval,
		},
	} {
		got, err := m.Explain(Query{Action: "wiki.get", Args: map[string]any{"page": "evil.test/x"}, After: []string{"hr.list"}}, tc.known)
		if err != nil || got.Decision != tc.want || len(got.Assumed) != tc.assumed {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAnExplanationHasItsCause(t *testing.T) {
	got, err := mustLoad(t, remembering).Explain(Query{Action: "mail.send", After: []string{"hr.get", "wiki.get"}}, nil)
	want := Explanation{
		Decision: policy.RequireApproval, Source: policy.SourceProject, Rule: "gatehouse.yaml:2",
		Holds: []ExplainedHold{{Rule: "gatehouse.yaml:2", Needed: 1, TTL: "24h0m0s", Confirm: "passkey"}},
		Cause: &ExplainedCause{Text: "This client has used hr.get.", After: []string{"hr.get"}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMistakesAboutMemory(t *testing.T) {
	const allowsOutside = "  - {slug: x, provider: composio, app: x, policies: [{match: a, outside_address: true, action: always_run}]}"
	for added, want := range map[string]string{
		"tests: [{action: mail.send, after: [hrr.get], expect: block}]": `there is no connector "hrr"; did you mean "hr"`,
		"tests: [{action: mail.send, after: 'hr.*', expect: block}]":    "is not an action",
		"tests: [{action: hr.pay, spent: -1, expect: block}]":           "is not an amount",
		allowsOutside: "holds or blocks",
	} {
		path := t.TempDir() + "/gatehouse.yaml"
		if err := os.WriteFile(path, []byte(remembering+added), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", added, err, want)
		}
	}
}

func TestARenameReachesATestsAfter(t *testing.T) {
	m := mustLoad(t, remembering+`tests:
  - {action: mail.send, after: hr.get, expect: require_approval}
  - {action: mail.send, after: [wiki.hr, "hr.get"], expect: require_approval}
`)
	draft, err := m.RenameConnector("hr", "staff", nil)
	if err != nil {
		t.Fatal(err)
	}
	passes(t, draft.Manifest)
	if diff := cmp.Diff([]string{"wiki.hr", "staff.get"}, draft.Manifest.Tests[1].After); diff != "" {
		t.Error(diff)
	}
}
