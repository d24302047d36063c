package conformance

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

func TestConnectingInChromium(t *testing.T) {
	t.Parallel()
	tracker := harness.Spawn(t, harness.Node(t, "protected.js")).Expect(`serving (\S+)\n`)
	g := harness.Start(t, "connectors: [{slug: tracker, name: Tracker, provider: mcp, url: "+tracker+"}]")
	client := g.Connect(g.Token().Secret, harness.Modern)
	link := client.Call("tracker__whoami", `{}`).Is("denied", "connector_not_connected").ConnectURL

	browser := harness.NewBrowser(t)
	browser.Open(link)
	browser.SignIn(harness.OwnerEmail, harness.Password)
	harness.Contains(t, browser.Text(), "Connect Tracker", strings.TrimSuffix(tracker, "/mcp"), "Only me ("+harness.OwnerEmail)
	browser.Press("button[value=oauth]")
	harness.Contains(t, browser.Text(), "Tracker is connected", "Only you")

	if client.Listed()["tracker__whoami"] == nil {
		t.Error("the tool is not listed once the page says connected")
	}
	result := client.Call("tracker__whoami", `{}`).Is("ok").Says("Gatehouse with [redacted]")
	equal(t, "the owner type", result.Account.OwnerType, "member")
}

// A loginScene is a gateway with a member, Ana, in front of notes that an issuer protects.
type loginScene struct {
	*scene
	issuer *harness.Issuer
	ana    *harness.Person
	link   string
	// shown collects what pages and results have said.
	shown []string
}

func newLoginScene(t *testing.T, lines ...string) *loginScene {
	t.Helper()
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	s := &loginScene{issuer: harness.NewIssuer(t).Protect(notes)}
	g := harness.New(t, strings.ReplaceAll(notesManifest(notes, lines...), "$ISSUER", s.issuer.URL))
	g.Env = append(g.Env, "APP_SECRET="+harness.IssuerSecret, "GATEHOUSE_LOG_LEVEL=debug")
	s.scene = enter(g.Start(), notes)
	s.link = g.URL + "/connect/default/notes"
	s.ana = g.AddPerson("ana@example.com")
	return s
}

func (s *loginScene) says(t *testing.T, page *harness.Page, parts ...string) *harness.Page {
	t.Helper()
	s.shown = append(s.shown, page.Body)
	harness.Contains(t, page.Text, parts...)
	return page
}

func (s *loginScene) read() harness.Result {
	result := s.client.Call(getNote, `{}`)
	s.shown = append(s.shown, result.JSON)
	return result
}

// keptSecrets searches everything that the gateway has shown or written for what the issuer has issued.
func (s *loginScene) keptSecrets(t *testing.T) {
	t.Helper()
	places := dataFiles(t, s.Gateway)
	places["a page or a result"], places["the log"], places["the audit log"] = strings.Join(
		s.shown,
		"\n",
	), s.Output(), s.Run(
		"audit",
		"export",
	)
	places["the accounts"] = s.Run("connectors", "accounts", "notes", "--json")
	for name, text := range places {
		lacks(t, name, text, s.issuer.Secrets()...)
	}
}

func (s *loginScene) refreshes() (n int) {
	for _, form := range s.issuer.Saw("/token") {
		if form.Get("grant_type") == "refresh_token" {
			n++
		}
	}
	return n
}

func lastOf[V any](all []V) V { return all[len(all)-1] }

// refusing answers every token request so, with $FORM for all that it was sent.
func refusing(status int, body string) harness.Quirks {
	return harness.Quirks{Refuse: func(form url.Values) (int, string) {
		return status, strings.ReplaceAll(body, "$FORM", fmt.Sprint(form))
	}}
}

func TestLifeOfALogin(t *testing.T) {
	s := newLoginScene(t)
	equal(t, "the link", s.read().Is("denied", "connector_not_connected").ConnectURL, s.link)
	s.says(t, s.owner.Login(s.link), "notes is connected")
	account := s.read().Is("ok").Account
	equal(t, "the resource", s.issuer.Saw("/token")[0].Get("resource"), s.notes.URL)
	held := hold(s.client, `{"text": "after a refresh"}`)

	t.Log("fifty calls meet a 401 and cause one refresh, which leaves a pending approval alone")
	s.issuer.Expire()
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() { equal(t, "a call's status", s.client.Call(getNote, `{}`).Status, "ok") })
	}
	calls.Wait()
	equal(t, "the number of refreshes", s.refreshes(), 1)
	equal(t, "a resource on the refresh, which Entra rejects,", lastOf(s.issuer.Saw("/token")).Has("resource"), false)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")

	t.Log("the new refresh token outlasts a crash")
	lacks(t, "the log", s.Output(), s.issuer.Secrets()...)
	s.Kill()
	s.Start()
	s.issuer.Expire()
	s.read().Is("ok")

	t.Log("a 5xx keeps the refresh token, and so does a reply with no new one")
	s.issuer.Set(refusing(http.StatusServiceUnavailable, `{"error": "invalid_grant", "error_description": "down for repairs $FORM"}`))
	s.issuer.Expire()
	s.read().Is("error").Says("down for repairs", "Nothing was changed")
	s.issuer.Set(harness.Quirks{Reshape: func(reply map[string]any) { delete(reply, "refresh_token") }})
	s.read().Is("ok")
	s.issuer.Set(harness.Quirks{})
	s.issuer.Expire()
	s.read().Is("ok")

	t.Log("a 401 is never relayed: one refresh, then a link")
	before := s.refreshes()
	s.notes.On("get_note", func(e *harness.Exchange) {
		http.Error(e.Writer, e.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	again := s.read().Is("denied", "connector_not_connected").ConnectURL
	equal(t, "the link", again, s.link+"?account="+account.ConnectionID)
	equal(t, "the number of refreshes", s.refreshes(), before+1)
	s.notes.On("get_note", nil)

	t.Log("a step-up leaves the account working, and its link asks for both scopes")
	s.issuer.Set(harness.Quirks{Needs: map[string]string{"get_note": "notes:all"}})
	equal(t, "the link", s.read().Is("denied", "connector_not_connected").Says("notes:all").ConnectURL, again)
	hold(s.client, `{"text": "still works"}`)
	s.says(t, s.owner.Login(again), "notes is connected")
	equal(t, "the scope", lastOf(s.issuer.Saw("/authorize")).Get("scope"), "read notes:all")
	equal(t, "the account", s.read().Is("ok").Account, account)

	t.Log("invalid_grant lapses the account, and the issuer is not asked again")
	s.issuer.Set(refusing(http.StatusBadRequest, `{"error": "invalid_grant", "error_description": "the user left $FORM"}`))
	s.issuer.Expire()
	before = s.refreshes()
	for range 2 {
		equal(t, "the link", s.read().Is("denied", "connector_not_connected").Says("the user left").ConnectURL, again)
	}
	equal(t, "the number of refreshes", s.refreshes(), before+1)
	s.says(t, s.owner.Open(again), "Reconnect notes", "the user left")
	s.says(t, s.ana.Open(again), "not yours")
	s.issuer.Set(harness.Quirks{})
	s.says(t, s.owner.Login(again), "notes is connected")
	equal(t, "the account", s.read().Is("ok").Account, account)
	equal(t, "the number of registrations, one for each set of scopes,", len(s.issuer.Saw("/register")), 2)

	t.Log("revoking the account revokes both tokens")
	live := s.issuer.Live()
	s.Run("connectors", "connections", "revoke", account.ConnectionID)
	equal(t, "the number of live tokens", s.issuer.Live(), live-2)
	s.keptSecrets(t)
}

func TestTheCallback(t *testing.T) {
	s := newLoginScene(t)
	t.Log("it needs the browser that began it, and works once")
	callback := s.ana.Open(s.link).Submit("way", "oauth").Authorize()
	for _, other := range []*harness.Person{s.owner, harness.NewPerson(t, s.URL, "ana@example.com", harness.Password)} {
		s.says(t, other.Open(callback), "begun in another browser")
	}
	equal(t, "the number of token requests", len(s.issuer.Saw("/token")), 0)
	s.says(t, s.ana.Look(callback), "notes is connected")
	s.says(t, s.ana.Look(callback), "has been used")
	s.read().Is("denied", "connector_not_connected")

	t.Log("a provider's error is shown in its own words, as text")
	s.issuer.Set(harness.Quirks{Answer: url.Values{"error": {"access_denied"}, "error_description": {"<b>Ask your IT desk</b>"}}})
	page := s.says(t, s.owner.Login(s.link, "label", "work"), "access_denied: <b>Ask your IT desk</b>", "try again")
	harness.Contains(t, page.Body, `value="work"`)
	s.issuer.Set(refusing(http.StatusBadRequest, `{"error": "invalid_request", "error_description": "No seats left $FORM"}`))
	s.says(t, s.owner.Login(s.link), "invalid_request: No seats left", "try again")
	s.issuer.Set(harness.Quirks{Answer: url.Values{"iss": {"http://127.0.0.1:1"}, "error": {"someone else's words"}}})
	lacks(t, "the page", s.says(t, s.owner.Login(s.link), "names the issuer").Text, "someone else")

	t.Log("only an admin shares an account")
	s.issuer.Set(harness.Quirks{})
	equal(t, "an owner field for a member", s.ana.Open(s.link).Has("owner"), false)
	s.says(t, s.ana.Open(s.link).Submit("way", "oauth", "owner", "project"), "Only an admin")
	s.says(t, s.owner.Open(s.link).Submit("way", "oauth", "owner", "project", "audience", "support"), "names nobody")
	s.says(t, s.owner.Login(s.link, "owner", "project", "audience", "group:Help Desk, "+ownerName), "notes is connected", "group:")
	equal(t, "the owner type", s.read().Is("ok").Account.OwnerType, "project")
	equal(t, "the status without a CSRF token", s.owner.Open(s.link).Submit("way", "oauth", "csrf", "").Status, http.StatusForbidden)
	s.keptSecrets(t)
}

func TestARegisteredClientAsSlackHas(t *testing.T) {
	s := newLoginScene(t, "    auth: {oauth: {client_id: app, client_secret_env: APP_SECRET, scopes: [chat]}}")
	slack := harness.Quirks{Metadata: map[string]any{"registration_endpoint": nil}, Reshape: func(reply map[string]any) {
		reply["authed_user"] = map[string]any{"access_token": reply["access_token"], "refresh_token": reply["refresh_token"]}
		delete(reply, "access_token")
		delete(reply, "refresh_token")
	}}
	t.Log("an error comes with HTTP 200, and no second style of authentication is tried")
	s.issuer.Set(refusing(http.StatusOK, `{"ok": false, "error": "bad_redirect_uri"}`))
	s.says(t, s.owner.Login(s.link), "bad_redirect_uri")
	equal(t, "the number of token requests", len(s.issuer.Saw("/token")), 1)

	s.issuer.Set(slack)
	s.says(t, s.owner.Login(s.link), "notes is connected")
	equal(t, "the scope", lastOf(s.issuer.Saw("/authorize")).Get("scope"), "chat")
	s.issuer.Expire()
	s.read().Is("ok")

	t.Log("the secret and the refresh token stay with their issuer when the downstream names another")
	other := harness.NewIssuer(t)
	slack.Names = other.URL
	s.issuer.Set(slack)
	s.says(t, s.ana.Open(s.link).Submit("way", "oauth"), "belongs to "+s.issuer.URL, "auth.oauth.issuer")
	s.issuer.Expire()
	s.read().Is("ok")
	equal(t, "the number of token requests at the other", len(other.Saw("/token")), 0)

	s.issuer.Set(refusing(http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "$FORM"}`))
	s.issuer.Expire()
	s.read().Is("error").Says("invalid_client")
	s.issuer.Set(refusing(http.StatusOK, `{"ok": false, "error": "invalid_refresh_token"}`))
	s.read().Is("denied", "connector_not_connected").Says("invalid_refresh_token")
	s.keptSecrets(t)
}

func TestEndpointsFromTheManifest(t *testing.T) {
	s := newLoginScene(
		t,
		"    auth:",
		"      oauth: {authorization_endpoint: '$ISSUER/authorize?access_type=offline', token_endpoint: $ISSUER/token,",
		"        client_id: app, client_secret_env: APP_SECRET, token_endpoint_auth_method: client_secret_post}",
	)
	s.says(t, s.owner.Login(s.link), "notes is connected")
	s.read().Is("ok")
	equal(t, "the endpoint's own parameter", s.issuer.Saw("/authorize")[0].Get("access_type"), "offline")
	equal(t, "the secret in the form", s.issuer.Saw("/token")[0].Get("client_secret"), harness.IssuerSecret)
	equal(t, "the number of requests for metadata", len(s.issuer.Saw("/.well-known/oauth-authorization-server")), 0)
}

func TestClientCredentials(t *testing.T) {
	s := newLoginScene(
		t,
		"    accounts: [{label: nightly, client_id: app, secret_env: APP_SECRET}]",
		"agents: {nightly: {connectors: all}}",
	)
	agent := s.Connect(s.Token("--agent", "nightly").Secret, harness.Modern)
	declared := agent.Call(getNote, `{}`).Is("ok").Account
	s.issuer.Expire()
	agent.Call(getNote, `{}`).Is("ok")
	equal(t, "the resource", lastOf(s.issuer.Saw("/token")).Get("resource"), s.notes.URL)
	s.says(t, s.owner.Open(s.link+"?account="+declared.ConnectionID), "declared in the manifest")
	s.Run("check")

	s.says(
		t,
		s.owner.Open(s.link).Submit("client_id", "app", "client_secret", "a-wrong-secret"),
		"isn’t working yet",
		"invalid_client: who is that",
	)
	again := s.client.Call(getNote, `{"gatehouse_account": "me"}`).Is("denied", "connector_not_connected").ConnectURL
	s.says(t, s.owner.Open(again).Submit("client_id", "app", "client_secret", harness.IssuerSecret), "notes is connected")
	s.client.Call(getNote, `{"gatehouse_account": "me"}`).Is("ok")
	s.keptSecrets(t)
}

func TestTypingASecret(t *testing.T) {
	t.Parallel()
	github := harness.Notes(t, harness.Modern)
	plain := harness.Notes(t, harness.Legacy)
	issuer := harness.NewIssuer(t).Protect(github)
	issuer.Set(harness.Quirks{Metadata: map[string]any{"registration_endpoint": nil}})
	g := harness.New(t, fmt.Sprintf(`
connectors:
  - {slug: github, provider: mcp, url: %s}
  - {slug: basic, provider: mcp, url: %[2]s, auth: {type: basic}}
  - {slug: keyed, provider: mcp, url: %[2]s, auth: {type: api_key, name: X-Key}}
  - {slug: filed, provider: mcp, url: %[2]s, accounts: [{label: bot, secret_file: token.txt}]}
`, github.URL, plain.URL))
	s := enter(g.Start(), plain)
	connect := func(slug string) *harness.Page { return s.owner.Open(g.URL + "/connect/default/" + slug) }
	sent := func(slug, header string) string {
		s.client.Call(slug+"__get_note", `{}`).Is("ok")
		return lastOf(plain.Calls("get_note")).Header.Get(header)
	}

	t.Log("where no client can be registered, the page asks for a token")
	page := connect("github")
	harness.Contains(t, page.Text, "does not let Gatehouse register itself", g.URL+"/connect/default/github/callback", "Token")
	lacks(t, "the page", page.Body, `value="oauth"`)
	refused := page.Submit("secret", "a-mistyped-token")
	harness.Contains(t, refused.Text, "isn’t working yet", "401", "Connect again")
	lacks(t, "the page", refused.Body, "a-mistyped-token")

	harness.Contains(t, connect("basic").Submit("user", "ana", "secret", "pass:word").Text, "basic is connected")
	equal(t, "the header", sent("basic", "Authorization"), "Basic YW5hOnBhc3M6d29yZA==")
	harness.Contains(t, connect("keyed").Submit("secret", " ").Text, "credential is empty")
	mislabelled := connect("keyed").Submit("secret", "a-long-api-key", "label", "me")
	lacks(t, "the page", mislabelled.Body, "a-long-api-key")
	harness.Contains(t, mislabelled.Submit("secret", "a-long-api-key").Text, "keyed is connected")
	equal(t, "the header", sent("keyed", "X-Key"), "a-long-api-key")

	t.Log("a secret file is followed as it appears, changes and goes")
	for _, token := range []string{"first-token", "second-token"} {
		g.WriteFile("token.txt", token+"\n")
		harness.Eventually(t, "the file's token is sent", func() bool {
			return s.client.Call("filed__get_note", `{}`).Status == "ok" &&
				lastOf(plain.Calls("get_note")).Header.Get("Authorization") == "Bearer "+token
		})
	}
	if err := os.Remove(filepath.Join(g.Dir, "token.txt")); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(
		t,
		"the account lapses",
		func() bool { return s.client.Call("filed__get_note", `{}`).Reason == "connector_not_connected" },
	)
}

func TestTheClientDocument(t *testing.T) {
	t.Parallel()
	const path = "/connect/default/notes"
	g := harness.Start(t, "connectors: []", "--public-url", "https://gatehouse.test")
	document := harness.Decode[map[string]any](t, harness.Do(t, harness.NewRequest(t, http.MethodGet, g.URL+path+"/client.json", "")).Body)
	equal(t, "the client id", document["client_id"], "https://gatehouse.test"+path+"/client.json")
	equal(t, "the redirect", fmt.Sprint(document["redirect_uris"]), "[https://gatehouse.test"+path+"/callback]")
}
