package health_test

import (
	"fmt"
	"net/http"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestAdminsListShowsALapsedAccountOfOthers(t *testing.T) {
	t.Parallel()
	key := gatewaytest.Variable(t, "KEY", "good-key")
	g := gatewaytest.New(t, gatewaytest.NotesManifest(gatewaytest.Notes(t, gatewaytest.Modern),
		"    accounts: [{label: mine, secret_env: "+key+"}, {label: support, secret_env: UNSET, audience: ['group:support']}]"))
	g.Start().Show("notes")
	list := connectorPage(g, g.Owner(), "")
	gatewaytest.Contains(t, list, "Failing", "support")
	gatewaytest.Lacks(t, "the admin's list", list, "Healthy")

	ana := g.AddMembers("default", "ana@example.com")[0]
	gatewaytest.Lacks(t, "a member's list", g.REST(ana.API, "GET /v1/projects/default/connectors", "").Body, "support")
}

func TestConnectorWhoseCallsFailIsNotHealthy(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	api := gatewaytest.Notes(t, gatewaytest.Modern)
	api.On("*", func(e *gatewaytest.Exchange) { fmt.Fprint(e.Writer, "fine") })
	program := gatewaytest.NewStage(t, "program", "stdio", gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, program.Connector("auth: {type: api_key, name: API_KEY}"),
		"  - {slug: api, provider: http, base_url: "+api.URL+", routes: [{name: get_item, method: GET, path: /item}]}",
		gatewaytest.AllowAll))
	g.Credential("program", "some-key")
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for slug, tool := range map[string]string{"notes": gatewaytest.GetNote, "api": "api__get_item"} {
		server := map[string]*gatewaytest.Downstream{"notes": notes, "api": api}[slug]
		raw.Call(tool, `{}`).Is("ok")
		server.Stop()
		raw.Call(tool, `{}`).Is("error")
		gatewaytest.Contains(t, statusOf(t, g, slug).Problem, "could not be reached")
		server.Start()
		raw.Call(tool, `{}`).Is("ok")
		gatewaytest.Eventually(t, slug+" to work again", func() bool { return statusOf(t, g, slug).Problem == "" })
	}

	notes.On("tools/call", func(e *gatewaytest.Exchange) { e.Writer.WriteHeader(http.StatusUnauthorized) })
	raw.Call(gatewaytest.GetNote, `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Equal(t, "a server that lists for anyone and refuses calls", statusOf(t, g, "notes").Status, "not_connected")

	// The escape keeps the words out of the call's own arguments, which a mere echo would have them from.
	refusal := `{"jsonrpc":"2.0","id":$ID,"result":{"isError":true,` +
		`"content":[{"type":"text","text":"\u0034\u00301 Unauthorized"}]}}`
	gatewaytest.Equal(t, "a program's untried key", statusOf(t, g, "program").Health, "untried")
	raw.Call("program__say", gatewaytest.Cue{Text: refusal}.String()).Is("error")
	gatewaytest.Equal(t, "a program's refused key", statusOf(t, g, "program").Health, "failing")
}
