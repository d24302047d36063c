package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

func (s *loginScene) says(t *testing.T, page *gatewaytest.Page, parts ...string) *gatewaytest.Page {
	t.Helper()
	s.shown = append(s.shown, page.Body)
	gatewaytest.Contains(t, page.Text, parts...)
	return page
}

// keptSecrets searches everything that the gateway has shown or written for what the issuer has issued.
func (s *loginScene) keptSecrets(t *testing.T) {
	t.Helper()
	places := s.DataFiles()
	places["a page or a result"] = strings.Join(s.shown, "\n")
	places["the log"] = s.Output()
	places["the audit log"] = s.Export()
	places["the accounts"] = s.API("GET /v1/projects/{project}/connectors/notes/accounts", "")
	for name, text := range places {
		gatewaytest.Lacks(t, name, text, s.issuer.Secrets()...)
	}
}

// refusing answers every token request so, with $FORM for all that it was sent.
func refusing(status int, body string) gatewaytest.Quirks {
	return gatewaytest.Quirks{Refuse: func(form url.Values) (int, string) {
		return status, strings.ReplaceAll(body, "$FORM", fmt.Sprint(form))
	}}
}

func TestCallbackWorksOnceInItsOwnBrowserAndShowsErrorsAsText(t *testing.T) {
	s := newLoginScene(t)
	t.Log("it needs the browser that began it, and works once")
	callback := s.ana.Open(s.link).Submit("way", "oauth").Authorize()
	for _, other := range []*gatewaytest.Person{s.Person, gatewaytest.NewPerson(t, s.URL, "ana@example.com", gatewaytest.Password)} {
		s.says(t, other.Open(callback), "begun in another browser")
	}
	gatewaytest.Equal(t, "the number of token requests", len(s.issuer.Saw("/token")), 0)
	s.says(t, s.ana.Look(callback), "notes is connected")
	s.says(t, s.ana.Look(callback), "has been used")
	s.read().Is("denied", "connector_not_connected")

	t.Log("a provider's error is shown in its own words, as text")
	s.issuer.Set(gatewaytest.Quirks{Answer: url.Values{"error": {"access_denied"}, "error_description": {"<b>Ask your IT desk</b>"}}})
	page := s.says(t, s.Person.Login(s.link, "label", "work"), "access_denied: <b>Ask your IT desk</b>", "try again")
	gatewaytest.Contains(t, page.Body, `value="work"`)
	s.issuer.Set(refusing(http.StatusBadRequest, `{"error": "invalid_request", "error_description": "No seats left $FORM"}`))
	s.says(t, s.Person.Login(s.link), "invalid_request: No seats left", "try again")
	s.issuer.Set(gatewaytest.Quirks{Answer: url.Values{"iss": {"http://127.0.0.1:1"}, "error": {"someone else's words"}}})
	gatewaytest.Lacks(t, "the page", s.says(t, s.Person.Login(s.link), "names the issuer").Text, "someone else")

	t.Log("only an admin shares an account")
	s.issuer.Set(gatewaytest.Quirks{})
	gatewaytest.Equal(t, "an owner field for a member", s.ana.Open(s.link).Has("owner"), false)
	s.says(t, s.ana.Open(s.link).Submit("way", "oauth", "owner", "project"), "Only an admin")
	s.says(t, s.Person.Open(s.link).Submit("way", "oauth", "owner", "project", "audience", "support"), "names nobody")
	s.says(t, s.Person.Login(s.link, "owner", "project", "audience", "group:Help Desk, "+gatewaytest.OwnerName), "notes is connected",
		"group:")
	gatewaytest.Equal(t, "the owner type", s.read().Is("ok").Account.OwnerType, "project")
	gatewaytest.Equal(t, "the status without a CSRF token", s.Person.Open(s.link).Submit("way", "oauth", "csrf", "").Status,
		http.StatusForbidden)
	s.keptSecrets(t)
}

func TestRegisteredClientCopesWithSlacksRepliesAndStaysWithItsIssuer(t *testing.T) {
	s := newLoginScene(t, "    auth: {oauth: {client_id: app, client_secret_env: $SECRET_ENV, scopes: [chat]}}")
	slack := gatewaytest.Quirks{Metadata: map[string]any{"registration_endpoint": nil}, Reshape: func(reply map[string]any) {
		reply["authed_user"] = map[string]any{"access_token": reply["access_token"], "refresh_token": reply["refresh_token"]}
		delete(reply, "access_token")
		delete(reply, "refresh_token")
	}}
	t.Log("an error comes with HTTP 200, and no second style of authentication is tried")
	s.issuer.Set(refusing(http.StatusOK, `{"ok": false, "error": "bad_redirect_uri"}`))
	s.says(t, s.Person.Login(s.link), "bad_redirect_uri")
	gatewaytest.Equal(t, "the number of token requests", len(s.issuer.Saw("/token")), 1)

	s.issuer.Set(slack)
	s.says(t, s.Person.Login(s.link), "notes is connected")
	gatewaytest.Equal(t, "the scope", lastOf(s.issuer.Saw("/authorize")).Get("scope"), "chat")
	s.issuer.Expire()
	s.read().Is("ok")

	t.Log("the secret and the refresh token stay with their issuer when the downstream names another")
	other := gatewaytest.NewIssuer(t)
	slack.Names = other.URL
	s.issuer.Set(slack)
	s.says(t, s.ana.Open(s.link).Submit("way", "oauth"), "belongs to "+s.issuer.URL, "auth.oauth.issuer")
	s.issuer.Expire()
	s.read().Is("ok")
	gatewaytest.Equal(t, "the number of token requests at the other", len(other.Saw("/token")), 0)

	s.issuer.Set(refusing(http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "$FORM"}`))
	s.issuer.Expire()
	s.read().Is("error").Says("invalid_client")
	s.issuer.Set(refusing(http.StatusOK, `{"ok": false, "error": "invalid_refresh_token"}`))
	s.read().Is("denied", "connector_not_connected").Says("invalid_refresh_token")
	s.keptSecrets(t)
}

func TestEndpointsFromTheManifestNeedNoDiscovery(t *testing.T) {
	s := newLoginScene(t, "    auth:",
		"      oauth: {authorization_endpoint: '$ISSUER/authorize?access_type=offline', token_endpoint: $ISSUER/token,",
		"        client_id: app, client_secret_env: $SECRET_ENV, token_endpoint_auth_method: client_secret_post}")
	s.says(t, s.Person.Login(s.link), "notes is connected")
	s.read().Is("ok")
	gatewaytest.Equal(t, "the endpoint's own parameter", s.issuer.Saw("/authorize")[0].Get("access_type"), "offline")
	gatewaytest.Equal(t, "the secret in the form", s.issuer.Saw("/token")[0].Get("client_secret"), gatewaytest.IssuerSecret)
	gatewaytest.Equal(t, "the number of requests for metadata", len(s.issuer.Saw("/.well-known/oauth-authorization-server")), 0)
}

func TestClientDocumentNamesThePublicCallback(t *testing.T) {
	t.Parallel()
	const path = "/connect/default/notes"
	g := gatewaytest.Start(t, "connectors: []", func(s *gateway.Settings) { s.PublicURL = "https://gatehouse.test" })
	document := gatewaytest.Decode[map[string]any](t,
		gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, g.URL+path+"/client.json", "")).Body)
	gatewaytest.Equal(t, "the client id", document["client_id"], "https://gatehouse.test"+path+"/client.json")
	gatewaytest.Equal(t, "the redirect", fmt.Sprint(document["redirect_uris"]), "[https://gatehouse.test"+path+"/callback]")
}
