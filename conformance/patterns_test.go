package conformance

import (
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestAPatternWithAPartTooManyRestrictsWhatItWasMeantTo(t *testing.T) {
	t.Parallel()
	s := newScene(t,
		`    risk_overrides: {"*.send*": destructive}`,
		`policy: {default_mode: allow_all}`,
		`policies:`,
		`  - {match: "*.*.send*", action: always_run}`,
		`  - {match: "*.*.delete*", action: block}`,
		`  - {match: "*", risk: destructive, action: require_approval}`,
		`guardrails: [{match: "*.*.get*", scan: arguments, detect: email, action: block}]`,
		`limits: [{match: "notes.*.get*", rate: 2/m}]`)

	s.client.Call(deleteNote, `{"id": 1}`).Is("denied", "policy_block")
	hold(s.client, `{"text": "raised by the override, and not let through by the allow"}`)
	s.client.Call(getNote, `{"to": "ada@example.com"}`).Is("denied")
	for range 3 {
		s.client.Call(getNote, `{"id": 1}`)
	}
	if ran := len(s.notes.Calls("get_note")); ran == 0 || ran > 2 {
		t.Errorf("%d reads ran under a limit of 2", ran)
	}
	gatewaytest.Contains(t, s.Run("check", "--offline"), `"*.*.delete*"`, `write "*.delete*"`)
}

func TestAConnectorThatHangsHidesNoUnmatchedRule(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	stuck := gatewaytest.Notes(t, gatewaytest.Modern)
	stuck.On("*", func(e *gatewaytest.Exchange) { <-e.Gone })
	g := harness.Start(t, notesManifest(notes,
		"  - {slug: stuck, provider: mcp, url: "+stuck.URL+"}",
		`policies: [{match: "*.delte_*", action: block}]`,
		`limits: [{match: "*.sned_*", rate: 1/m}]`))

	gatewaytest.Contains(t, g.Run("check"), `"*.delte_*" matches no action`, "notes.delete_note", `"*.sned_*" matches no action`)
	g.Expect("delte_")
	g.Expect("sned_")
}
