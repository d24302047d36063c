package routes_test

import (
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func routesManifest(api *gatewaytest.ScriptedAPI, auth string, lines ...string) string {
	connector := []string{"slug: api", "provider: http", "base_url: " + api.URL + "/v1", "auth: " + auth}
	return gatewaytest.AllowAll + "\nconnectors:\n  - " + strings.Join(append(connector, lines...), "\n    ") + "\n"
}

func TestRoutesSendWhatWasChecked(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	g := gatewaytest.New(t, routesManifest(api, "{type: api_key, in: query, name: key}",
		"headers: {X-Tenant: acme}",
		"spec: routes.json",
		"routes:",
		"- {name: get_item, method: GET, path: '/items/{id}'}",
		"- {name: find, method: GET, path: '/find?v=2&q={text}',",
		"   inputSchema: {properties: {tag: {type: array}, filter: {type: object}, key: {type: string}, n: {}}}}",
		"- {name: comment, method: POST, path: '/items/{id}/comments',",
		"   inputSchema: {properties: {body: {type: string}, amount: {type: number}}}}",
		"- {name: odd, method: GET, path: '/odd?q=a{b}'}",
	))
	g.WriteFile("routes.json", "\ufeff{\"routes\": [\r\n\t"+
		`{"name": "put_item", "method": "put", "path": "\/items\/{id}", "description": "\ud83d\ude00"}]}`)
	g.Start().Credential("api", "k3y-of-account")
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)

	const key = "key=k3y-of-account"
	for _, c := range []struct{ tool, args, line, body string }{
		{"get_item", `{"id": "a/b?c#d é%2F"}`, "GET /v1/items/a%2Fb%3Fc%23d%20%C3%A9%252F?" + key, ""},
		{"get_item", `{"id": 21000000}`, "GET /v1/items/21000000?" + key, ""},
		{"get_item", `{"id": "@other.example"}`, "GET /v1/items/%40other.example?" + key, ""},
		{"find", `{"text": "a&key=b", "tag": ["x", "y"], "filter": {"s": 1}, "n": 9007199254740993.10}`,
			"GET /v1/find?v=2&q=a%26key%3Db&s=1&n=9007199254740993.10&tag=x&tag=y&" + key, ""},
		{"comment", `{"id": 7, "body": "hi", "amount": 1.50}`, "POST /v1/items/7/comments?" + key, `{"amount":1.50,"body":"hi"}`},
		{"put_item", `{"id": 7, "body": {"n":12345678901234567890}}`, "PUT /v1/items/7?" + key, `{"n":12345678901234567890}`},
	} {
		client.Call("api__"+c.tool, c.args).Is("ok")
		got := api.Take(1)[0]
		gatewaytest.Equal(t, "the request", got.Line+" "+got.Body, c.line+" "+c.body)
		gatewaytest.Equal(t, "the connector's header", got.Header.Get("X-Tenant"), "acme")
	}
	for _, id := range []string{`""`, `"."`, `".."`, `"a/../b"`, `"..\\b"`, `null`} {
		client.Call("api__get_item", `{"id": `+id+`}`).Is("denied", "invalid_arguments")
	}
	for _, more := range []string{`"other": 1`, `"key": "mine"`, `"filter": {"key": "mine"}`, `"filter": {"KEY[]": "mine"}`,
		`"filter": {"q": "b"}`,
		`"filter": {"v": 1}`, `"filter": {"tag": "z"}`, `"filter": {"_method": "DELETE"}`, `"filter": {"z": 1}, "n": {"z": 2}`,
		`"gatehouse_part": 7`} {
		client.Call("api__find", `{"text": "a", `+more+`}`).Is("denied", "invalid_arguments")
	}
	api.Take(0)
	gatewaytest.Contains(t, g.Show("api"), "odd", "must be a whole value")
}

func TestARouteChangesItsOwnRisk(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	manifest := func(risk string) string {
		return strings.Replace(routesManifest(api, "{type: none}", "pin: true",
			"routes: [{name: search, method: POST, path: /search, risk: "+risk+"}]"), "allow_all", "risk", 1)
	}
	g := gatewaytest.Start(t, manifest("write"))
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	client.Call("api__search", `{}`).Is("pending_approval")
	g.Reload(manifest("read"))
	client.Call("api__search", `{"body": 1}`).Is("ok")
	g.Reload(manifest("write"))
	client.Call("api__search", `{"body": 2}`).Is("pending_approval")
	api.Take(1)
}
