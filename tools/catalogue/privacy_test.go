package catalogue_test

import (
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestWhatOnePersonsAccountListsReachesNobodyElse(t *testing.T) {
	t.Parallel()
	const private = `"title":"PRIVATE","inputSchema":{"type":"object","properties":{"PRIVATE":{"enum":["PRIVATE"]}}}`
	const plain = `"inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}`
	for _, pin := range []string{"true", "false"} {
		t.Run("pin "+pin, func(t *testing.T) {
			t.Parallel()
			notes := gatewaytest.Notes(t, gatewaytest.Modern)
			lists := func(anas string) map[string][]string {
				return map[string][]string{
					"ana-key": {
						gatewaytest.ToolJSON("search", anas, private), gatewaytest.ToolJSON("only_PRIVATE", ""),
						`{"name":"PRIVATE_bad","title":7}`,
					},
					"bob-key": {gatewaytest.ToolJSON("search", "Searches Bob's files.", plain)},
				}
			}
			offerByKey(notes, lists("Searches the PRIVATE merger."))
			g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, "    pin: "+pin, gatewaytest.AllowAll))
			members := g.AddMembers("default", "ana@example.com", "bob@example.com")
			ana := members[0]
			bob := members[1]
			g.Store(ana.API, "default", "notes", `{"owner": "me", "secret": "ana-key"}`)
			g.Store(bob.API, "default", "notes", `{"owner": "me", "secret": "bob-key"}`)

			check := func() {
				raw := g.Raw(bob.MCP, gatewaytest.Modern)
				seen := []string{
					toolList(raw), raw.Call("list_connectors", `{}`).JSON, raw.Call("search_connector_actions", `{}`).JSON,
					raw.Call("describe_connector_action", `{"tool":"notes.search"}`).Is("ok").JSON,
					raw.Call("notes__search", `{"n":"x"}`).Is("denied", "invalid_arguments").JSON,
					g.REST(bob.API, "GET /v1/projects/default/connectors/notes", "").Body,
					g.REST(bob.API, "GET /v1/audit", "").Body,
					bob.Open(g.URL + "/projects/default/connectors/notes").Text,
				}
				gatewaytest.Lacks(t, "what Bob is shown", strings.Join(seen, "\n"), "PRIVATE")
				raw.Call("search_connector_actions", `{"query":"merger"}`).Says(`"total":0`)
			}
			check()

			// Ana's own definition changes, into the very one that Bob has.
			changed := lists("")
			changed["ana-key"] = changed["bob-key"]
			offerByKey(notes, changed)
			g.REST(ana.API, "POST /v1/projects/default/connectors/notes/sync", "{}")
			g.Restart()
			anas := toolList(g.Raw(ana.MCP, gatewaytest.Modern))
			gatewaytest.Equal(t, "Ana still sees her accepted text", strings.Contains(anas, "merger"), pin == "true")
			check()
		})
	}
}
