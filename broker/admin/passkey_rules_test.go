package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestTheConsoleCannotEditAroundAPasskeyRule(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"the connector's": "    policies: [{match: send_note, action: require_approval, confirm: passkey}]",
		"the project's":   "policies: [{match: notes.send_*, action: require_approval, confirm: passkey}]",
		"past a budget": "    policies: [{match: send_note, action: always_run, budget: {max: 5, sum: amount, every: 1h}}, " +
			"{match: send_*, action: require_approval, confirm: passkey}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := keyedNotes(t, rule)
			elsewhere := gatewaytest.Notes(t, gatewaytest.Modern)
			s.Reload(
				strings.Replace(
					s.Manifest(),
					"connectors:\n",
					"connectors:\n  - {slug: spare, provider: mcp, url: "+elsewhere.URL+"}\n",
					1,
				),
			)
			settings := func(slug string) *gatewaytest.Page {
				return s.Person.Open(s.URL + connectorsPage + "/" + slug + "/settings")
			}
			for _, page := range []*gatewaytest.Page{
				settings("notes").Submit("keep_accounts", "", "do", "remove"),
				settings("notes").Submit("address", elsewhere.URL, "do", "save"),
				settings("spare").Submit("address", s.Notes.URL+"/", "do", "save"),
			} {
				gatewaytest.Equal(t, "the status", page.Status, http.StatusForbidden)
				gatewaytest.Contains(t, page.Text, "without the passkey")
			}

			twice(t, s, "notes", "slug", "diary", "do", "rename")
			tools := s.Person.Open(s.URL + connectorsPage + "/diary")
			for i, verdict := range []string{"always_run", "require_approval", "block", "require_approval", "always_run"} {
				tools.Submit("set", verdict+" send_note")
				result := s.Client.Call("diary__send_note", fmt.Sprintf(`{"id": %d}`, i))
				if result.Reason != "policy_block" {
					result.Is("pending_approval").Says("passkey")
				}
			}
			s.Notes.Saw(0, "send_note")
		})
	}
}
