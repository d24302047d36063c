package conformance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools/apps"
)

const laxManifest = "# Ours.\npolicy: {default_mode: allow_all} # for now\nconnectors:\n"

const ordersSpec = `{"openapi": "3.0.3", "info": {"title": "Orders API", "version": "1"}, "servers": [{"url": "/v1"}],
  "security": [{"key": []}], "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
  "paths": {"/orders": {"get": {"operationId": "listOrders"}, "post": {"operationId": "createOrder"}, "delete": {"operationId": "clearOrders"}}}}`

const parcelsCollection = `{"info": {"name": "Parcels"}, "item": [{"name": "Send parcel", "request": {"method": "POST", "url": "{{host}}/parcels"}}]}`

// A site has files, pages and faults to add. It counts its requests, and fails the test for a POST to a file.
type site struct {
	URL      string
	requests atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{}
	mux := http.NewServeMux()
	reply := func(pattern string, status int, body string, header ...string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/files/") && r.Method != http.MethodGet {
				t.Errorf("%s got a %s", r.URL.Path, r.Method)
			}
			for i := 0; i < len(header); i += 2 {
				w.Header().Set(header[i], header[i+1])
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	reply("/files/orders", 200, ordersSpec)
	reply("/files/parcels.json", 200, parcelsCollection)
	reply(
		"/files/swagger.yaml",
		200,
		"\ufeffswagger: '2.0'\r\ninfo: {title: Old Stock}\r\npaths: {/stock: {get: {operationId: count}}}\r\n",
	)
	reply("/files/cut.json", 200, ordersSpec[:90])
	reply("/files/other.json", 200, `{"name": "a package"}`)
	reply("/files/huge.json", 200, "{", "Content-Length", "999999999")
	reply("/files/private.json", 401, "")
	reply("/latest", 302, "", "Location", "/files/orders")
	reply("/page", 200, "<!doctype html><title>Docs</title>", "Content-Type", "text/html")
	reply("/moved", 307, "", "Location", "http://"+testenv.Address(t)+"/elsewhere?ticket=not-to-be-shown")
	reply("/broken", 503, "")
	reply("/bearer", 401, "", "WWW-Authenticate", `Bearer realm="x"`)
	reply("/tides/sse", 401, "")
	reply("/basic", 401, "", "WWW-Authenticate", `Basic realm="x"`)
	mux.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/closed", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == `{"query":"{__typename}"}` {
			_, _ = io.WriteString(w, `{"data": {"__typename": "Query"}}`)
		} else {
			http.Error(w, `{"errors": [{"message": "introspection is not allowed"}]}`, http.StatusBadRequest)
		}
	})
	reply("/v0.1/servers/", 200, `{"server": {"name": "io.github.ada/weather", "description": "Rain.", "version": "1.0.0",
	  "remotes": [{"type": "streamable-http", "url": "https://weather.example/mcp"}]}}`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// withoutVendors sends all of a gateway's https requests to a proxy that refuses them, and counts them.
func withoutVendors(t *testing.T, g *harness.Gateway) *atomic.Int64 {
	var asked atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	g.Env = append(g.Env, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=", "XDG_CACHE_HOME="+t.TempDir())
	return &asked
}

func addConnector(g *harness.Gateway, args ...string) string {
	return strings.Join(strings.Fields(g.Run(append([]string{"connectors", "add"}, args...)...)), " ")
}

// refusedToAdd returns what the command said, and checks that the manifest is as it was.
func refusedToAdd(t *testing.T, g *harness.Gateway, args ...string) string {
	t.Helper()
	before := g.Manifest()
	command := g.Command(append([]string{"connectors", "add"}, args...)...)
	equal(t, fmt.Sprint("whether adding ", args, " failed"), command.Wait() != 0, true)
	equal(t, "the manifest", g.Manifest(), before)
	return command.Output()
}

func TestAnAppIsAddedInAnEmptyFolderWithNoNetwork(t *testing.T) {
	t.Parallel()
	g := harness.New(t, "")
	asked := withoutVendors(t, g)
	path := filepath.Join(g.Dir, "gatehouse.yaml")
	equal(t, "removing the manifest", os.Remove(path), nil)
	slip := g.Command("connectors", "add", "lineer")
	equal(t, "the exit code", slip.Wait(), 4)
	gatewaytest.Contains(t, slip.Output(), "did you mean linear", "connectors apps")
	_, err := os.Stat(path)
	equal(t, "whether a failure left no manifest", os.IsNotExist(err), true)

	first := g.Command("connectors", "add", "Linear")
	equal(t, "the exit code", first.Wait(), 0)
	gatewaytest.Contains(
		t,
		first.Output(),
		"a starter was written",
		"Added linear",
		"wait for approval",
		"gatehouse connectors connect linear",
	)
	gatewaytest.Contains(t, g.Manifest(), "## The manifest says", "url: https://mcp.linear.app/mcp")
	gatewaytest.Contains(t, refusedToAdd(t, g, "linear", "--name", "again"), "already there as the connector linear")

	next := map[apps.SignIn]string{
		apps.Token:       "connectors credential %s -",
		apps.OAuthClient: "/connect/default/%s/callback",
		apps.None:        "connectors show %s",
	}
	for _, app := range apps.Builtin() {
		if want := next[app.SignIn]; want != "" {
			gatewaytest.Contains(t, addConnector(g, app.Name, "--read-only"), fmt.Sprintf(want, app.Name))
			delete(next, app.SignIn)
		}
	}
	equal(t, "the kinds of sign-in that no app has", len(next), 0)
	gatewaytest.Contains(
		t,
		addConnector(g, "io.github.ada/weather", "--registry", newSite(t).URL),
		"Added ada-weather",
		"third-party",
		"https://weather.example/mcp",
	)
	gatewaytest.Contains(t, g.Manifest(), "public_only: true")
	g.Run("check", "--offline")
	equal(t, "the requests to vendors", asked.Load(), 0)
}

func TestAddWorksOutWhatAnAddressIs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := harness.New(t, laxManifest)
	modern := gatewaytest.Notes(t, gatewaytest.Modern)
	legacy := gatewaytest.Notes(t, gatewaytest.Legacy)
	guarded := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := gatewaytest.NewIssuer(t).Protect(guarded)
	_, graphQL := graphQLServer(t)
	equal(t, "making a folder", os.Mkdir(filepath.Join(g.Dir, "specs"), 0o700), nil)
	g.WriteFile("specs/own.json", strings.Replace(ordersSpec, "Orders", "Returns", 1))
	for _, c := range []struct{ args, says []string }{
		{[]string{modern.URL}, []string{"Added notes, an MCP server", "3 tools, of which 2 can write", "send_note write require_approval", "get_note read always_run"}},
		{[]string{legacy.URL, "--name", "older", "--read-only"}, []string{"Added older", "send_note write block"}},
		{[]string{gatewaytest.NewStage(t, "stage", "sse", gatewaytest.Legacy).URL, "--name", "stream"}, []string{"Added stream, an MCP server", "echo write"}},
		{[]string{guarded.URL, "--name", "guarded"}, []string{"an MCP server", "connectors connect guarded"}},
		{[]string{s.URL + "/bearer"}, []string{"taken for an MCP server", "connectors credential bearer -"}},
		{[]string{s.URL + "/tides/sse"}, []string{"Added tides, an MCP server"}},
		{[]string{s.URL + "/latest"}, []string{"Added orders, an OpenAPI document", "clearOrders destructive", "Calls go to " + s.URL + "/v1", "credential orders -"}},
		{[]string{s.URL + "/files/swagger.yaml"}, []string{"Added old-stock, an OpenAPI document", "count read"}},
		{[]string{s.URL + "/files/parcels.json"}, []string{"Added parcels, a Postman collection", "Send_parcel write", "base_url"}},
		{[]string{"specs/own.json", "--base-url", s.URL}, []string{"Added returns, an OpenAPI document", "createOrder write"}},
		{[]string{graphQL + "/github"}, []string{"Added github, a GraphQL endpoint", "more; in all", "mutation_"}},
		{[]string{graphQL + "/shop", "--provider", "graphql"}, []string{"Added shop, a GraphQL endpoint", "credential shop -"}},
		{[]string{s.URL + "/closed"}, []string{"Added closed, a GraphQL endpoint", "introspection is off"}},
		{[]string{"http://" + testenv.Address(t) + "/later/graphql", "--offline"}, []string{"Added later, a GraphQL endpoint"}},
	} {
		gatewaytest.Contains(t, addConnector(g, c.args...), c.says...)
	}
	text := g.Manifest()
	gatewaytest.Contains(t, text, laxManifest, "spec: specs/own.json")
	equal(t, "the SSE connectors", strings.Count(text, "transport: sse"), 2)
	equal(t, "the clients registered", len(issuer.Saw("/register")), 0)
	for _, r := range append(modern.Requests(), legacy.Requests()...) {
		equal(t, "whether a tool was called", r.Method == "tools/call", false)
	}
	gatewaytest.Contains(t, refusedToAdd(t, g, modern.URL+"/#top"), "already there as the connector notes")
	gatewaytest.Contains(t, refusedToAdd(t, g, gatewaytest.Notes(t, gatewaytest.Modern).URL), "the name notes is taken", "--name")

	client := g.Start().Connect(g.Owner().Token(), gatewaytest.Modern)
	callAction(client, "notes.get_note", `{}`).Is("ok")
	callAction(client, "notes.send_note", `{}`).Is("pending_approval")
	callAction(client, "older.send_note", `{}`).Is("denied", "policy_block")
}

func TestAddWarnsOfAProjectRuleThatLetsWritesRun(t *testing.T) {
	t.Parallel()
	g := harness.New(t, "policies: [{match: '*.send_*', action: always_run}]\n")
	said := addConnector(g, gatewaytest.Notes(t, gatewaytest.Modern).URL)
	gatewaytest.Contains(t, said, "send_note write always_run", "rule at gatehouse.yaml:1 comes first")
	lacks(t, "the output", said, "wait for approval")
}

func TestAWrongAddressIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := harness.New(t, laxManifest)
	selfSigned := httptest.NewTLSServer(http.NotFoundHandler())
	defer selfSigned.Close()
	for _, secret := range []string{strings.Replace(s.URL, "//", "//ann:hunter2@", 1), s.URL + "/mcp?api_key=hunter2", "ann:hunter2@127.0.0.1/mcp"} {
		said := refusedToAdd(t, g, secret)
		gatewaytest.Contains(t, said, "holds a credential")
		lacks(t, "the refusal", said, "hunter2")
	}
	equal(t, "the requests made with a credential", s.requests.Load(), 0)
	for address, mend := range map[string]string{
		s.URL + "/nothing":                         "HTTP 404): check the path",
		s.URL + "/page":                            "it is a web page",
		s.URL + "/moved":                           "/elsewhere: if that is the right address",
		s.URL + "/broken":                          "try again later",
		s.URL + "/silent":                          "did not answer within",
		s.URL + "/basic":                           "say which with --provider",
		s.URL + "/files/cut.json":                  "cut short",
		s.URL + "/files/other.json":                "nothing that Gatehouse knows",
		s.URL + "/files/huge.json":                 "the limit for a spec is 128 MiB",
		s.URL + "/files/private.json":              "save it to a file",
		"http://" + testenv.Address(t):             "that the server is running",
		selfSigned.URL:                             "SSL_CERT_FILE",
		strings.Replace(s.URL, "http", "https", 1): "does not speak TLS",
		"file:///orders.json":                      "not a web address",
		"orders.yaml":                              "there is no file",
		"gatehouse.yaml":                           "is not an OpenAPI document",
	} {
		gatewaytest.Contains(t, refusedToAdd(t, g, address), "nothing was added", mend)
	}
}
