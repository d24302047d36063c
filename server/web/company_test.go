package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gatehouse/auth/authtest"
)

func company(t *testing.T) (*site, *authtest.Provider) {
	t.Helper()
	t.Parallel()
	provider := authtest.NewProvider("https://id.example")
	provider.People["ana"] = authtest.Claims{"email": "ana@corp.example", "email_verified": true}
	provider.People["cfo"] = authtest.Claims{"email": "cfo@corp.example", "email_verified": true}
	return serveWith(t, httptest.NewServer, provider, `
access: {members: ["user:ana@corp.example"]}
policies: [{match: "*", action: require_approval, approvers: ["user:cfo@corp.example"]}]`).withOwner(), provider
}

func (p *tab) through(provider *authtest.Provider, subject string) *tab {
	p.t.Helper()
	return p.get(provider.SignIn(p.want(http.StatusSeeOther).header.Get("Location"), subject))
}

func TestAClientIsShownBeforeTheProviderIs(t *testing.T) {
	s, provider := company(t)
	link := s.newFlow("Claude", "https://app.example/cb").link()
	b := s.browser()
	before := b.get(link).want(http.StatusOK, "Claude", "app.example", "id.example")
	before.submit().want(http.StatusBadRequest, "no decision")
	before.submit(
		"decision",
		"approve",
		"csrf",
		"",
	).want(
		http.StatusForbidden,
	).lacks(
		`action="/signin/oidc"`,
	).signIn(
		owner,
	).want(
		http.StatusOK,
		"Acts as",
	)
	to := before.submit(
		"decision",
		"deny",
	).header.Get(
		"Location",
	)
	if !strings.HasPrefix(
		to,
		"https://app.example/cb?error=access_denied",
	) {
		t.Errorf("denying leads to %s", to)
	}
	after := before.submit("decision", "approve").through(provider, "ana").want(http.StatusOK, "Claude", "ana@corp.example")
	if to := after.submit("decision", "approve").header.Get("Location"); !strings.HasPrefix(to, "https://app.example/cb?code=") {
		t.Errorf("allowing leads to %s", to)
	}
	b.get("/me/password").want(http.StatusOK, "no password here")
}

func TestTheSignInPageLeadsThroughTheProvider(t *testing.T) {
	s, provider := company(t)
	b := s.browser()
	refused := b.get("/me/tokens").submit().through(provider, "nobody").want(http.StatusForbidden, "Not assigned", "Try again")
	refused.submit().through(provider, "cfo").want(http.StatusOK, "Clients and tokens").lacks("Create token")
	b.get("/").want(http.StatusOK, "only decide").lacks("/v1/mcp")
	b.get("/signin").submit("next", "https://evil.example").through(provider, "ana").want(http.StatusOK, "Signed in as ana@corp.example")
}
