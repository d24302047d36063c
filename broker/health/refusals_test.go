package health_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gatehouse/internal/testenv"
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

func TestPublicOperationsShowNothingOfAKey(t *testing.T) {
	t.Parallel()
	url, _ := keyedAPI(t)
	g := gatewaytest.New(t, fmt.Sprintf(`connectors:
  - {slug: api, provider: openapi, spec: spec.json, base_url: %[1]s}
  - {slug: calls, provider: postman, spec: collection.json, base_url: %[1]s}`, url))
	g.WriteFile("spec.json", keyedSpec)
	g.WriteFile("collection.json", keyedCollection)
	owner := g.Start().Owner()
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, slug := range []string{"api", "calls"} {
		raw.Call(slug+"__get_open", `{}`).Is("ok")
		gatewaytest.Equal(t, slug+" with no account", statusOf(t, g, slug).Status, "not_connected")
		gatewaytest.Lacks(t, "its accounts", connectorPage(g, owner, "/"+slug+"/accounts"), "Healthy")

		g.Credential(slug, "wrong-key")
		raw.Call(slug+"__get_open", `{}`).Is("ok")
		gatewaytest.Equal(t, "a key after a public call", statusOf(t, g, slug).Health, "untried")
		raw.Call(slug+"__get_item", `{}`).Is("denied")
		raw.Call(slug+"__get_open", `{}`).Is("ok")
		gatewaytest.Equal(t, "a refused key after a public call", statusOf(t, g, slug).Health, "failing")
	}
	g.Credential("api", "good-key")
	raw.Call("api__get_odd", `{}`).Is("denied")
	raw.Call("api__get_item", `{}`).Is("ok")
	gatewaytest.Equal(t, "a good key after one operation's 401", statusOf(t, g, "api").Health, "working")
}

func TestOnlyAnActionThatNeedsTheKeyEndsItsRefusal(t *testing.T) {
	t.Parallel()
	url, key := keyedAPI(t)
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	notes.On("send_note", func(e *gatewaytest.Exchange) {
		if e.Header.Get("Authorization") != fmt.Sprint("Bearer ", key.Load()) {
			e.Writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		e.Pass()
	})
	routes := "base_url: " + url + ", routes: [{name: ping, method: GET, path: /open}, {name: me, method: GET, path: /item}," +
		" {name: odd, method: GET, path: /odd}]"
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, "    auth: {type: bearer}",
		"  - {slug: keyed, provider: http, auth: {type: bearer}, "+routes+"}",
		"  - {slug: bare, provider: http, "+routes+"}", gatewaytest.AllowAll))
	g.Credential("notes", "wrong-key")
	g.Credential("keyed", "wrong-key")
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, tool := range []string{gatewaytest.SendNote, "keyed__me", "bare__me"} {
		gatewaytest.Equal(t, tool+" is refused", raw.Call(tool, `{}`).IsError, true)
	}
	g.Restart()
	raw = g.Raw(g.Token().Secret, gatewaytest.Modern)
	for slug, public := range map[string]string{"notes": gatewaytest.GetNote, "keyed": "keyed__ping", "bare": "bare__ping"} {
		raw.Call(public, `{}`).Is("ok")
		status := statusOf(t, g, slug)
		gatewaytest.Equal(t, slug+" after a public call", status.Status, "not_connected")
		gatewaytest.Contains(t, status.Problem, "HTTP 401")
	}
	gatewaytest.Contains(t, statusOf(t, g, "keyed").Problem, "clears when a call to me succeeds, or the credential is set again")

	key.Store("wrong-key")
	for slug, refused := range map[string]string{"notes": gatewaytest.SendNote, "keyed": "keyed__me"} {
		raw.Call(refused, `{}`).Is("ok")
		gatewaytest.Equal(t, slug+" after the refused action works", statusOf(t, g, slug).Health, "working")
	}
	raw.Call("keyed__odd", `{}`).Is("denied")
	raw.Call("keyed__me", `{}`).Is("ok")
	gatewaytest.Equal(t, "after an action that was refused before works", statusOf(t, g, "keyed").Health, "working")

	raw.Call("keyed__odd", `{}`).Is("denied")
	g.Credential("keyed", "wrong-key")
	gatewaytest.Equal(t, "after the same key is set again", statusOf(t, g, "keyed").Health, "untried")
}

func TestARedirectToAWebPageShowsNothingOfAKey(t *testing.T) {
	t.Parallel()
	api := http.NewServeMux()
	api.Handle("/found", http.RedirectHandler("/login", http.StatusFound))
	api.Handle("/temporary", http.RedirectHandler("/login", http.StatusTemporaryRedirect))
	api.Handle("/moved", http.RedirectHandler("/data", http.StatusFound))
	api.HandleFunc("/login", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	api.HandleFunc("/data", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fine") })
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	g := gatewaytest.Start(t, `connectors:
  - slug: api
    provider: http
    base_url: `+server.URL+`
    auth: {type: bearer}
    routes:
      - {name: found, method: GET, path: /found}
      - {name: temporary, method: GET, path: /temporary}
      - {name: moved, method: GET, path: /moved}
`+gatewaytest.AllowAll)
	g.Credential("api", "wrong-key")
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, action := range []string{"found", "temporary"} {
		raw.Call("api__"+action, `{}`).Says("Sign in")
		gatewaytest.Equal(t, "after "+action, statusOf(t, g, "api").Health, "untried")
	}
	raw.Call("api__moved", `{}`).Is("ok")
	gatewaytest.Equal(t, "after a redirect to data", statusOf(t, g, "api").Health, "working")
}

func TestAdminSeesOthersSharedAccountFailAtAnyReplica(t *testing.T) {
	t.Parallel()
	url, key := keyedAPI(t)
	here := gatewaytest.New(t, `agents: {bot: {connectors: all}}
connectors:
  - slug: api
    provider: http
    base_url: `+url+`
    auth: {type: bearer}
    routes: [{name: get_item, method: GET, path: /item}]
    accounts:
      - {label: admins, secret_env: `+gatewaytest.Variable(t, "KEY", "good-key")+`, audience: ["`+gatewaytest.OwnerName+`"]}
      - {label: bots, secret_env: `+gatewaytest.Variable(t, "BOT_KEY", "bot-key")+`, audience: ["agent:bot"]}
`).OnStore(testenv.StartRedis(t).URL)
	there := here.Replica().Start()
	owner := here.Start().Owner()
	here.API("POST /v1/projects/default/calls", `{"tool": "api.get_item"}`)
	bot := there.Raw(there.Token("agent", "bot").Secret, gatewaytest.Modern)

	bot.Call("api__get_item", `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Eventually(t, "the refusal to reach the other replica", func() bool {
		return strings.Contains(statusOf(t, here, "api").Problem, `"bots"`)
	})
	gatewaytest.Lacks(t, "the admin's list", connectorPage(here, owner, ""), "Healthy")

	key.Store("bot-key")
	bot.Call("api__get_item", `{}`).Is("ok")
	gatewaytest.Eventually(t, "the refusal to clear", func() bool { return statusOf(t, here, "api").Health == "working" })
}
