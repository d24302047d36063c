package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/conformance/harness"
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
		equal(t, "the credential sent to the spec's host", r.Header.Get("Shop-Key")+r.Header.Get("Authorization"), "")
		if text, _ := spec.Load().(string); text != "" {
			fmt.Fprint(w, text)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(host.Close)
	return host
}

func refusedCredential(t *testing.T, g *harness.Gateway, slug string) string {
	t.Helper()
	p := g.Command("connectors", "credential", slug, "-")
	fmt.Fprint(p.Stdin, "early-secret")
	p.Stdin.Close()
	equal(t, "storing a credential succeeds", p.Wait() == 0, false)
	return p.Output()
}

func TestASpecTeachesTheAddressAndAuth(t *testing.T) {
	t.Parallel()
	var spec atomic.Value
	api := newLedgerAPI(t)
	elsewhere := newLedgerAPI(t)
	host := hostSpec(t, &spec)
	manifest := fmt.Sprintf(`policies: [{match: shop.lst, action: block}]
connectors:
  - {slug: shop, provider: openapi, spec: "%[1]s/shop.yaml"}
  - {slug: bot, provider: openapi, spec: "%[1]s/shop.yaml", accounts: [{label: bot, secret_env: BOT_KEY}]}
`, host.URL)
	g := harness.New(t, manifest)
	g.Env = append(g.Env, "BOT_KEY=declared-secret")
	s := enter(g.Start(), nil)
	harness.Contains(t, refusedCredential(t, g, "shop"), "not known where the credential would go", "503")

	spec.Store(shopSpec(api.URL, shopKey, "{key: []}"))
	g.Run("connectors", "sync")
	harness.Contains(t, strings.Join(strings.Fields(g.Run("connectors", "show", "shop")), " "),
		"not_connected", "shop.list read always_run", "shop.create write require_approval", "skipped ", "gone")
	checked := g.Run("check")
	harness.Contains(t, checked, "shop.lst")
	lacks(t, "check's report", checked, "not compared")
	equal(t, "the tool is listed", s.client.Listed()["shop__list"] != nil, true)
	link := s.client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").ConnectURL
	s.client.Call("shop__create", `{}`).Is("denied", "connector_not_connected")
	equal(t, "what was sent with no account", api.take(), "")

	page := s.owner.Open(link)
	harness.Contains(t, page.Text, api.URL, "API key")
	page.Submit("way", "secret", "secret", "typed-secret")
	both := func() {
		t.Helper()
		s.client.Call("shop__list", `{}`).Is("ok")
		s.client.Call("bot__list", `{}`).Is("ok")
		equal(t, "what was sent", api.take(), "GET /v1/orders typed-secret, GET /v1/orders declared-secret")
	}
	both()
	held := s.client.Call("shop__create", `{}`).Is("pending_approval")
	harness.Contains(t, s.owner.Open(held.ApprovalURL).Text, api.URL+"/v1")

	// With the spec's host down, a restart loses nothing.
	spec.Store("")
	g.Restart()
	s.client = g.Connect(s.token, harness.Modern)
	both()
	equal(t, "the request's link", s.client.Call("shop__create", `{}`).Is("pending_approval").ApprovalURL, held.ApprovalURL)

	// The spec moves its API.
	spec.Store(shopSpec(elsewhere.URL, shopKey, "{key: []}"))
	for _, slug := range []string{"shop", "bot"} {
		g.Command("connectors", "sync", slug).Wait()
	}
	s.client.Await(held).Is("denied").Says("address has changed")
	g.Restart()
	s.client = g.Connect(s.token, harness.Modern)
	s.client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").Says("address has changed")
	s.client.Call("bot__list", `{}`).Is("denied", "connector_not_connected").Says("has moved its API", "base_url")
	equal(t, "what was sent after the move", api.take()+elsewhere.take(), "")
	equal(t, "the moves on record", len(g.Audit("connector_moved")), 2)

	g.Reload(strings.Replace(manifest, "accounts:", "base_url: '"+elsewhere.URL+"/v2', accounts:", 1))
	s.client.Call("bot__list", `{}`).Is("ok")
	equal(t, "what was sent once the move was confirmed", elsewhere.take(), "GET /v2/orders declared-secret")
}

func TestLocalSpecs(t *testing.T) {
	t.Parallel()
	api := newLedgerAPI(t)
	manifest := `connectors:
  - {slug: optional, provider: openapi, spec: optional.yaml}
  - {slug: unstated, provider: openapi, spec: unstated.yaml}
  - {slug: nowhere, provider: openapi, spec: nowhere.yaml}
  - {slug: own, provider: openapi, spec: optional.yaml, base_url: "` + api.URL + `/mine", auth: {type: bearer}}
`
	g := harness.New(t, manifest)
	g.WriteFile("optional.yaml", shopSpec(api.URL, shopKey, "{key: []}, {}"))
	bare := slices.DeleteFunc(
		strings.SplitAfter(shopSpec(api.URL, "", ""), "\n"),
		func(line string) bool { return strings.Contains(line, "ecurity") },
	)
	g.WriteFile("unstated.yaml", strings.Join(bare, ""))
	g.WriteFile("nowhere.yaml", shopSpec("", shopKey, "{key: []}"))
	s := enter(g.Start(), nil)

	s.client.Call("optional__list", `{}`).Is("error").Says("egress.allow")
	g.Credential("own", "own-secret")
	s.client.Call("own__list", `{}`).Is("ok")
	equal(t, "what reached a private address", api.take(), "GET /mine/orders Bearer own-secret")

	g.Reload(manifest + "egress: {allow: ['" + api.Listener.Addr().String() + "']}")
	for slug, sent := range map[string]string{"optional": "a-secret", "unstated": "Bearer a-secret"} {
		s.client.Call(slug+"__list", `{}`).Is("ok")
		g.Credential(slug, "a-secret")
		s.client.Call(slug+"__list", `{}`).Is("ok")
		equal(t, "what "+slug+" sent", api.take(), "GET /v1/orders, GET /v1/orders "+sent)
	}

	harness.Contains(t, g.Run("connectors", "show", "nowhere"), "nowhere.list", "add base_url")
	harness.Contains(t, refusedCredential(t, g, "nowhere"), "add base_url")
	s.client.Call("nowhere__list", `{}`).Is("error").Says("add base_url")

	held := s.client.Call("optional__create", `{}`).Is("pending_approval")
	g.WriteFile(
		"optional.yaml",
		strings.NewReplacer(
			"/orders",
			"/refunds",
			"operationId: list",
			"operationId: refunds",
		).Replace(
			shopSpec(api.URL, shopKey, "{key: []}, {}"),
		),
	)
	harness.Eventually(t, "the changed file's import", func() bool { return s.client.Listed()["optional__refunds"] != nil })
	s.client.Await(held).Is("denied").Says("cancelled")
	s.client.Call("optional__refunds", `{}`).Is("ok")
	equal(t, "what the changed spec sent", api.take(), "GET /v1/refunds a-secret")
}

func TestASpecTeachesOAuth(t *testing.T) {
	t.Parallel()
	var spec atomic.Value
	api := newLedgerAPI(t)
	issuer := harness.NewIssuer(t)
	rival := harness.NewIssuer(t)
	naming := func(i *harness.Issuer) string {
		flow := fmt.Sprintf("{authorizationUrl: '%[1]s/authorize', tokenUrl: '%[1]s/token', scopes: {orders: Orders}}", i.URL)
		return shopSpec(api.URL, "{type: oauth2, flows: {authorizationCode: "+flow+"}}", "{key: [orders]}")
	}
	spec.Store(naming(issuer))
	g := harness.New(
		t,
		"connectors: [{slug: shop, provider: openapi, spec: '"+hostSpec(
			t,
			&spec,
		).URL+"', auth: {oauth: {client_id: app, client_secret_env: APP_SECRET}}}]",
	)
	g.Env = append(g.Env, "APP_SECRET="+harness.IssuerSecret)
	s := enter(g.Start(), nil)

	link := s.client.Call("shop__list", `{}`).Is("denied", "connector_not_connected").ConnectURL
	harness.Contains(t, s.owner.Login(link).Text, "is connected")
	equal(t, "the scope", issuer.Saw("/authorize")[0].Get("scope"), "orders")
	s.client.Call("shop__list", `{}`).Is("ok")
	equal(t, "the token is the issuer's", slices.Contains(issuer.Secrets(), strings.TrimPrefix(api.take(), "GET /v1/orders Bearer ")), true)

	spec.Store(naming(rival))
	g.Run("connectors", "sync", "shop")
	harness.Contains(t, s.owner.Open(link).Submit("way", "oauth").Text, "auth.oauth.token_endpoint")
	s.client.Call("shop__list", `{}`).Is("ok")
	equal(t, "the token requests at the other server", len(rival.Saw("/token")), 0)
}

func TestShowReportsALongImport(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			fmt.Fprint(w, shopSpec("http://"+r.Host, shopKey, "{key: []}"))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(host.Close)
	show := harness.Start(
		t,
		"connectors: [{slug: shop, provider: openapi, spec: '"+host.URL+"'}]",
	).Command(
		"connectors",
		"show",
		"shop",
		"--json",
	)
	show.Expect(`Importing the actions of shop: \d+s`)
	close(release)
	equal(t, "the exit code", show.Wait(), 0)
	equal(t, "the actions", len(harness.Decode[struct {
		Actions []any `json:"actions"`
	}](t, show.Stdout()).Actions), 2)
}
