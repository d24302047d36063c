package conformance

import (
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// ranAs makes a read with a selector, and checks the account and the credential that the downstream saw.
func ranAs(t *testing.T, s *scene, client *gatewaytest.Client, selector string, want gatewaytest.Account) gatewaytest.Result {
	t.Helper()
	result := client.Call(getNote, selecting(selector)).Is("ok")
	equal(t, "the account for "+selector, result.Account, want)
	calls := s.notes.Calls("get_note")
	equal(t, "the credential for "+selector, calls[len(calls)-1].Header.Get("Authorization"), "Bearer secret-of-"+want.Label)
	equal(t, "what was sent", calls[len(calls)-1].Args, `{}`)
	return result
}

func selecting(selector string) string {
	if selector == "" {
		return `{}`
	}
	return `{"gatehouse_account":"` + selector + `"}`
}

func connect(g *harness.Gateway, owner, label string) gatewaytest.Account {
	return g.Credential("notes", "secret-of-"+label, "--owner", owner, "--label", label)
}
