package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const (
	keyedSpec = `{"openapi":"3.0.0","info":{"title":"t","version":"1"},"security":[{"key":[]}],
		"components":{"securitySchemes":{"key":{"type":"http","scheme":"bearer"}}},"paths":{
		"/item":{"get":{"operationId":"get_item","responses":{}}},"/odd":{"get":{"operationId":"get_odd","responses":{}}},
		"/open":{"get":{"operationId":"get_open","security":[],"responses":{}}}}}`
	keyedCollection = `{"info":{"name":"t"},"auth":{"type":"bearer"},"item":[
		{"name":"get item","request":{"method":"GET","url":"https://api.test/item"}},
		{"name":"get open","request":{"method":"GET","url":"https://api.test/open","auth":{"type":"noauth"}}}]}`
)

// keyedAPI answers /open for anyone, /odd for nobody, and all else for the key that it holds, which is good-key at first.
func keyedAPI(t *testing.T) (url string, key *atomic.Value) {
	key = new(atomic.Value)
	key.Store("good-key")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/open" && (r.URL.Path == "/odd" || r.Header.Get("Authorization") != fmt.Sprint("Bearer ", key.Load())) {
			http.Error(w, "PRIVATE words", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data":{"item":1}}`)
	}))
	t.Cleanup(server.Close)
	return server.URL, key
}

// A connectorStatus is the part of a connector's description that says how it is.
type connectorStatus struct {
	Slug    string `json:"slug"`
	Status  string `json:"status"`
	Health  string `json:"health"`
	Problem string `json:"problem"`
}

// statusIn finds a connector in the JSON of a list.
func statusIn(t *testing.T, list, slug string) connectorStatus {
	t.Helper()
	for _, c := range gatewaytest.Decode[map[string][]connectorStatus](t, list)["connectors"] {
		if c.Slug == slug {
			return c
		}
	}
	t.Fatalf("%s is not in %s", slug, list)
	return connectorStatus{}
}

func statusOf(t *testing.T, g *harness.Gateway, slug string) connectorStatus {
	t.Helper()
	return statusIn(t, g.Run("connectors", "ls", "--json"), slug)
}

func connectorPage(g *harness.Gateway, p *gatewaytest.Person, path string) string {
	return p.Open(g.URL + "/projects/default/connectors" + path).Text
}

func TestRefusedKeyShowsEverywhereUntilItWorks(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct{ keys, action string }{
		"openapi": {"spec: spec.json, base_url: URL", "get_item"},
		"postman": {"spec: collection.json, base_url: URL", "get_item"},
		"http":    {"base_url: URL, auth: {type: bearer}, routes: [{name: get_item, method: GET, path: /item}]", "get_item"},
		"graphql": {"endpoint: URL, spec: schema.graphql, auth: {type: bearer}", "query_item"},
		"mcp":     {"url: URL, auth: {type: bearer}", "get_note"},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			url, key := keyedAPI(t)
			if provider == "mcp" {
				notes := gatewaytest.Notes(t, gatewaytest.Modern)
				notes.On("tools/call", func(e *gatewaytest.Exchange) {
					if e.Header.Get("Authorization") != fmt.Sprint("Bearer ", key.Load()) {
						http.Error(e.Writer, "PRIVATE words", http.StatusUnauthorized)
						return
					}
					e.Pass()
				})
				url = notes.URL
			}
			keys := strings.ReplaceAll(c.keys, "URL", url)
			g := harness.New(t, fmt.Sprintf("connectors: [{slug: api, provider: %s, %s}]", provider, keys))
			g.WriteFile("spec.json", keyedSpec)
			g.WriteFile("collection.json", keyedCollection)
			g.WriteFile("schema.graphql", "type Query { item: Int }")
			owner := g.Start().Owner()
			raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
			call := func() gatewaytest.Result { return raw.Call("api__"+c.action, `{}`) }
			g.Run("connectors", "show", "api")

			saved := owner.Open(g.URL+"/connect/default/api").Submit("way", "secret", "owner", "project", "secret", "wrong-key")
			gatewaytest.Contains(t, saved.Text, "not tried yet")
			lacks(t, "the page of an untried key", connectorPage(g, owner, "/api/accounts"), "Healthy")

			call().Is("denied", "connector_not_connected")
			g.Kill()
			g.Start()
			g.Run("connectors", "sync", "api")
			for where, text := range map[string]string{
				"the list": connectorPage(g, owner, ""), "the accounts": connectorPage(g, owner, "/api/accounts"),
				"home": owner.Open(g.URL).Text, "list_connectors": raw.Call("list_connectors", `{}`).Text,
				"ls": g.Run("connectors", "ls"), "show": g.Run("connectors", "show", "api"), "check": g.Run("check"),
				"accounts": g.Run("connectors", "accounts", "api"), "access": g.Run("access", "--json"),
			} {
				equal(t, "the refusal is in "+where, strings.Contains(text, "HTTP 401"), true)
				lacks(t, where, text, "Healthy", "PRIVATE")
			}
			doctorSays(t, g, 1, "failed   connector default/api", "HTTP 401")

			key.Store("wrong-key")
			call().Is("ok")
			gatewaytest.Contains(t, connectorPage(g, owner, "/api/accounts"), "Healthy")
			key.Store("good-key")
			call().Is("denied")
			g.Credential("api", "good-key")
			equal(t, "a replaced key", statusOf(t, g, "api"), connectorStatus{"api", "ready", "untried", ""})
		})
	}
}
