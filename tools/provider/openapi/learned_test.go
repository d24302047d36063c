package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// A ledgerAPI answers anything, and notes each request but those for metadata.
type ledgerAPI struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

func newLedgerAPI(t *testing.T) *ledgerAPI {
	api := &ledgerAPI{}
	api.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/.well-known/") {
			http.NotFound(w, r)
			return
		}
		api.mu.Lock()
		defer api.mu.Unlock()
		api.seen = append(api.seen, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+r.Header.Get("Shop-Key")+r.Header.Get("Authorization")))
		fmt.Fprint(w, "done")
	}))
	t.Cleanup(api.Close)
	return api
}

// take returns the notes since it was last called.
func (api *ledgerAPI) take() string {
	api.mu.Lock()
	defer api.mu.Unlock()
	seen := strings.Join(api.seen, ", ")
	api.seen = nil
	return seen
}

const shopKey = "{type: apiKey, in: header, name: Shop-Key}"

func shopSpec(server, scheme, security string) string {
	servers := ""
	if server != "" {
		servers = "{url: '" + server + "/v1'}"
	}
	return fmt.Sprintf(`openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [%s]
security: [%s]
components: {securitySchemes: {key: %s}}
paths:
  /orders:
    get: {operationId: list, responses: {200: {description: ok}}}
    post: {operationId: create, responses: {200: {description: ok}}}
    put: {operationId: broken, parameters: [{$ref: "#/components/parameters/gone"}], responses: {200: {description: ok}}}
`, servers, security, scheme)
}

// hostSpec serves a spec, while it has one, and fails the test if it is sent a credential.
func hostSpec(t *testing.T, spec *atomic.Value) *httptest.Server {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gatewaytest.Equal(t, "the credential sent to the spec's host", r.Header.Get("Shop-Key")+r.Header.Get("Authorization"), "")
		if text, _ := spec.Load().(string); text != "" {
			fmt.Fprint(w, text)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(host.Close)
	return host
}

func refusedCredential(t *testing.T, g *gatewaytest.Gateway, slug string) string {
	t.Helper()
	account := `{"owner": "project", "label": "shared", "secret": "early-secret"}`
	reply := g.TryAPI("POST /v1/projects/{project}/connectors/"+slug+"/accounts", account)
	gatewaytest.Equal(t, "storing a credential succeeds", reply.Status == http.StatusOK, false)
	return reply.Body
}

// riskAndDecision returns an action's risk and the policy's decision on it, as an admin is shown them.
func riskAndDecision(g *gatewaytest.Gateway, slug, name string) string {
	for _, listed := range rawjson.Elements(rawjson.Fields([]byte(g.Show(slug))).Get("actions")) {
		action := rawjson.Fields(listed)
		if action.Text("name") == name {
			return action.Text("risk") + " " + action.Text("decision")
		}
	}
	return ""
}

func TestASpecTeachesTheAddressAndAuth(t *testing.T) {
	t.Parallel()
	var spec atomic.Value
	api := newLedgerAPI(t)
	elsewhere := newLedgerAPI(t)
	host := hostSpec(t, &spec)
	manifest := fmt.Sprintf(`connectors:
  - {slug: shop, provider: openapi, spec: "%[1]s/shop.yaml"}
  - {slug: bot, provider: openapi, spec: "%[1]s/shop.yaml", accounts: [{label: bot, secret_env: %[2]s}]}
`, host.URL, gatewaytest.Variable(t, "BOT_KEY", "declared-secret"))
	g := gatewaytest.New(t, manifest)
	s := gatewaytest.Enter(g.Start(), nil)
	gatewaytest.Contains(t, refusedCredential(t, g, "shop"), "not known where the credential would go", "503")

	spec.Store(shopSpec(api.URL, shopKey, "{key: []}"))
	g.Sync("bot")
	gatewaytest.Contains(t, g.Sync("shop"), "not_connected", `"skipped"`, "gone")
	for action, want := range map[string]string{"list": "read always_run", "create": "write require_approval"} {
		gatewaytest.Equal(t, "the risk and decision of "+action, riskAndDecision(g, "shop", action), want)
	}
	gatewaytest.Equal(t, "the tool is listed", s.Client.Listed()["shop__list"] != nil, true)
	link := s.Client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").ConnectURL
	s.Client.Call("shop__create", `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Equal(t, "what was sent with no account", api.take(), "")

	page := s.Person.Open(link)
	gatewaytest.Contains(t, page.Text, api.URL, "API key")
	page.Submit("way", "secret", "secret", "typed-secret")
	both := func() {
		t.Helper()
		s.Client.Call("shop__list", `{}`).Is("ok")
		s.Client.Call("bot__list", `{}`).Is("ok")
		gatewaytest.Equal(t, "what was sent", api.take(), "GET /v1/orders typed-secret, GET /v1/orders declared-secret")
	}
	both()
	held := s.Client.Call("shop__create", `{}`).Is("pending_approval")
	gatewaytest.Contains(t, s.Person.Open(held.ApprovalURL).Text, api.URL+"/v1")

	// With the spec's host down, a restart loses nothing.
	spec.Store("")
	g.Restart()
	s.Client = g.Connect(s.AccessToken, gatewaytest.Modern)
	both()
	gatewaytest.Equal(t, "the request's link", s.Client.Call("shop__create", `{}`).Is("pending_approval").ApprovalURL, held.ApprovalURL)

	// The spec moves its API.
	spec.Store(shopSpec(elsewhere.URL, shopKey, "{key: []}"))
	for _, slug := range []string{"shop", "bot"} {
		trySync(g, slug)
	}
	s.Client.Await(held).Is("denied").Says("address has changed")
	g.Restart()
	s.Client = g.Connect(s.AccessToken, gatewaytest.Modern)
	s.Client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").Says("address has changed")
	s.Client.Call("bot__list", `{}`).Is("denied", "connector_not_connected").Says("has moved its API", "base_url")
	gatewaytest.Equal(t, "what was sent after the move", api.take()+elsewhere.take(), "")
	gatewaytest.Equal(t, "the moves on record", len(g.Audit("connector_moved")), 2)

	g.Reload(strings.Replace(manifest, "accounts:", "base_url: '"+elsewhere.URL+"/v2', accounts:", 1))
	s.Client.Call("bot__list", `{}`).Is("ok")
	gatewaytest.Equal(t, "what was sent once the move was confirmed", elsewhere.take(), "GET /v2/orders declared-secret")
}

func TestASpecInAFileTeachesOnlyWhatIsSafeAndIsReadAgainWhenItChanges(t *testing.T) {
	t.Parallel()
	api := newLedgerAPI(t)
	manifest := `connectors:
  - {slug: optional, provider: openapi, spec: optional.yaml}
  - {slug: unstated, provider: openapi, spec: unstated.yaml}
  - {slug: nowhere, provider: openapi, spec: nowhere.yaml}
  - {slug: own, provider: openapi, spec: optional.yaml, base_url: "` + api.URL + `/mine", auth: {type: bearer}}
`
	g := gatewaytest.New(t, manifest)
	g.WriteFile("optional.yaml", shopSpec(api.URL, shopKey, "{key: []}, {}"))
	bare := slices.DeleteFunc(strings.SplitAfter(shopSpec(api.URL, "", ""), "\n"),
		func(line string) bool { return strings.Contains(line, "ecurity") })
	g.WriteFile("unstated.yaml", strings.Join(bare, ""))
	g.WriteFile("nowhere.yaml", shopSpec("", shopKey, "{key: []}"))
	s := gatewaytest.Enter(g.Start(), nil)

	s.Client.Call("optional__list", `{}`).Is("error").Says("egress.allow")
	g.Credential("own", "own-secret")
	s.Client.Call("own__list", `{}`).Is("ok")
	gatewaytest.Equal(t, "what reached a private address", api.take(), "GET /mine/orders Bearer own-secret")

	g.Reload(manifest + "egress: {allow: ['" + api.Listener.Addr().String() + "']}")
	for slug, sent := range map[string]string{"optional": "a-secret", "unstated": "Bearer a-secret"} {
		s.Client.Call(slug+"__list", `{}`).Is("ok")
		g.Credential(slug, "a-secret")
		s.Client.Call(slug+"__list", `{}`).Is("ok")
		gatewaytest.Equal(t, "what "+slug+" sent", api.take(), "GET /v1/orders, GET /v1/orders "+sent)
	}

	gatewaytest.Contains(t, g.Show("nowhere"), "nowhere.list", "add base_url")
	gatewaytest.Contains(t, refusedCredential(t, g, "nowhere"), "add base_url")
	s.Client.Call("nowhere__list", `{}`).Is("error").Says("add base_url")

	held := s.Client.Call("optional__create", `{}`).Is("pending_approval")
	g.WriteFile("optional.yaml", strings.NewReplacer("/orders", "/refunds", "operationId: list", "operationId: refunds").
		Replace(shopSpec(api.URL, shopKey, "{key: []}, {}")))
	gatewaytest.Eventually(t, "the changed file's import", func() bool { return s.Client.Listed()["optional__refunds"] != nil })
	s.Client.Await(held).Is("denied").Says("cancelled")
	s.Client.Call("optional__refunds", `{}`).Is("ok")
	gatewaytest.Equal(t, "what the changed spec sent", api.take(), "GET /v1/refunds a-secret")
}

func TestASpecTeachesOAuth(t *testing.T) {
	t.Parallel()
	var spec atomic.Value
	api := newLedgerAPI(t)
	issuer := gatewaytest.NewIssuer(t)
	rival := gatewaytest.NewIssuer(t)
	naming := func(i *gatewaytest.Issuer) string {
		flow := fmt.Sprintf("{authorizationUrl: '%[1]s/authorize', tokenUrl: '%[1]s/token', scopes: {orders: Orders}}", i.URL)
		return shopSpec(api.URL, "{type: oauth2, flows: {authorizationCode: "+flow+"}}", "{key: [orders]}")
	}
	spec.Store(naming(issuer))
	auth := "{oauth: {client_id: app, client_secret_env: " + gatewaytest.Variable(t, "APP_SECRET", gatewaytest.IssuerSecret) + "}}"
	g := gatewaytest.New(t, "connectors: [{slug: shop, provider: openapi, spec: '"+hostSpec(t, &spec).URL+"', auth: "+auth+"}]")
	s := gatewaytest.Enter(g.Start(), nil)

	link := s.Client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").ConnectURL
	gatewaytest.Contains(t, s.Person.Login(link).Text, "is connected")
	gatewaytest.Equal(t, "the scope", issuer.Saw("/authorize")[0].Get("scope"), "orders")
	s.Client.Call("shop__list", `{}`).Is("ok")
	gatewaytest.Equal(t, "the token is the issuer's",
		slices.Contains(issuer.Secrets(), strings.TrimPrefix(api.take(), "GET /v1/orders Bearer ")), true)

	spec.Store(naming(rival))
	g.Sync("shop")
	gatewaytest.Contains(t, s.Person.Open(link).Submit("way", "oauth").Text, "auth.oauth.token_endpoint")
	s.Client.Call("shop__list", `{}`).Is("ok")
	gatewaytest.Equal(t, "the token requests at the other server", len(rival.Saw("/token")), 0)
}
