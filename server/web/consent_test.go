package web_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"gatehouse/auth"
	"gatehouse/policy"
)

const loopback = "http://127.0.0.1:33418/callback"

// flow is one sign-in by an OAuth client that we did not write.
type flow struct {
	*site
	config          oauth2.Config
	verifier, state string
}

func (s *site) newFlow(name, redirect string) *flow {
	client := must(oauthex.RegisterClient(s.t.Context(), s.url+"/oauth/register", &oauthex.ClientRegistrationMetadata{
		ClientName: name, RedirectURIs: []string{redirect},
	}, &http.Client{Transport: s.transport}))
	return &flow{site: s, verifier: oauth2.GenerateVerifier(), state: name + " &=+%", config: oauth2.Config{
		ClientID: client.ClientID, RedirectURL: redirect,
		Endpoint: oauth2.Endpoint{AuthURL: s.url + "/oauth/authorize", TokenURL: s.url + "/oauth/token"},
	}}
}

func (f *flow) link() string {
	return f.config.AuthCodeURL(f.state, oauth2.S256ChallengeOption(f.verifier))
}

// answer is what the page sent to the client's callback.
func (f *flow) answer(page *tab) url.Values {
	f.t.Helper()
	location := page.want(http.StatusSeeOther).header.Get("Location")
	got := must(url.Parse(location)).Query()
	if !strings.HasPrefix(location, f.config.RedirectURL+"?") || got.Get("state") != f.state || got.Get("iss") != f.url {
		f.t.Fatalf("redirected to %s", location)
	}
	return got
}

func (f *flow) token(page *tab) string {
	f.t.Helper()
	ctx := context.WithValue(f.t.Context(), oauth2.HTTPClient, &http.Client{Transport: f.transport})
	return must(f.config.Exchange(ctx, f.answer(page).Get("code"), oauth2.VerifierOption(f.verifier))).AccessToken
}

func (f *flow) finish(page *tab) *policy.Caller {
	f.t.Helper()
	return must(f.auth.Callers.Authenticate(f.token(page), auth.MCP))
}

func TestAPersonSignsInConsentsAndTheClientGetsAToken(t *testing.T) {
	s := start(t)
	f := s.newFlow("Claude Code", loopback)
	consent := s.browser().get(f.link()).want(http.StatusOK, "Sign in").signIn(owner).want(http.StatusOK, "Claude Code", owner, "support")
	c := f.finish(
		consent.submit("decision", "approve"),
	)
	if c.Email != owner || c.Project != "support" || c.Agent != "" ||
		c.Client != "Claude Code" {
		t.Errorf("caller = %+v", c)
	}
}

func TestTwoSignInsInterleavedInOneBrowserBothFinish(t *testing.T) {
	s := start(t)
	b := s.browser()
	one := s.newFlow("One", loopback)
	two := s.newFlow("Two", "https://two.example/cb")
	signInOne := b.get(one.link())
	signInTwo := b.get(two.link())
	consentOne := signInOne.signIn(owner)
	consentTwo := signInTwo.signIn(owner)
	first := one.finish(consentOne.submit("decision", "approve"))
	second := two.finish(consentTwo.submit("decision", "approve"))
	if first.Client != "One" || second.Client != "Two" {
		t.Errorf("callers = %+v, %+v", first, second)
	}
}

func TestEveryClientGetsAConsentPageThatShowsItsRedirectHost(t *testing.T) {
	s := start(t)
	b := s.signedIn(owner)
	for redirect, host := range map[string]string{
		loopback: "127.0.0.1:33418", "https://claude.ai/api/mcp/auth_callback": "claude.ai",
		"cursor://anysphere.cursor-mcp/oauth/callback": "cursor://anysphere.cursor-mcp", "evil://claude.ai/cb": "evil://claude.ai",
	} {
		f := s.newFlow("Client", redirect)
		for range 2 {
			f.finish(b.get(f.link()+"&prompt=none").want(http.StatusOK, host).submit("decision", "approve"))
		}
	}
}

func TestOnlyTheConsentPageLeavesFormActionOpen(t *testing.T) {
	s := start(t)
	signIn := s.browser().get(s.newFlow("Client", "https://app.example/cb").link())
	consent := signIn.signIn(owner)
	retry := consent.submit("decision", "approve", "agent", "nobody").want(http.StatusBadRequest, "has no agent")
	for page, want := range map[*tab]bool{signIn: true, consent: false, retry: false} {
		if policy := page.header.Get("Content-Security-Policy"); strings.Contains(policy, "form-action") != want {
			t.Errorf("%s has the policy %s", page.url, policy)
		}
	}
}

func TestAClientsNameStaysText(t *testing.T) {
	s := start(t)
	f := s.newFlow("<img src=x>\u202eCursor", loopback)
	s.signedIn(owner).get(f.link()).want(http.StatusOK, `<img src=x>\u202eCursor`).lacks("<img src=x>", "\u202e")
}

func TestDenyingTellsTheClientAndGivesNoCode(t *testing.T) {
	s := start(t)
	f := s.newFlow("Client", "https://app.example/cb")
	if got := f.answer(s.signedIn(owner).get(f.link()).submit("decision", "deny")); got.Get("error") != "access_denied" || got.Has("code") {
		t.Errorf("answer = %v", got)
	}
}

func TestConsentNeedsAPostWithTheSessionsCSRFTokenAndADecision(t *testing.T) {
	s := start(t)
	f := s.newFlow("Client", loopback)
	b := s.signedIn(owner)
	page := b.get(f.link() + "&decision=approve").want(http.StatusOK)
	page.submit().want(http.StatusBadRequest, "no decision")
	page.submit("decision", "approve", "csrf", "").want(http.StatusForbidden)
	page.browser = s.signedIn("ana@example.com")
	page.submit("decision", "approve").want(http.StatusForbidden, "out of date")
	page.browser = s.browser()
	again := page.submit("decision", "approve").want(http.StatusForbidden, "not signed in").signIn(owner)
	f.finish(again.submit("decision", "approve"))
}

func TestTheCookiesThatReachAClientsCallbackCannotConsent(t *testing.T) {
	s := start(t)
	f := s.newFlow("Client", loopback)
	b := s.signedIn(owner)
	client := s.browser()
	client.client.Jar.SetCookies(must(url.Parse(s.url)), b.client.Jar.Cookies(must(url.Parse(loopback))))
	client.get("/").want(http.StatusOK, "Signed in as")
	client.get(f.link()).lacks(`name="decision"`)
	page := b.get(f.link())
	page.browser = client
	page.submit("decision", "approve").want(http.StatusForbidden, "not signed in")
}

func TestErrorsNeverMakeUsAnOpenRedirector(t *testing.T) {
	s := start(t)
	b := s.browser()
	broken := func(f *flow) string { return strings.Replace(f.link(), "S256", "plain", 1) }
	for _, redirect := range []string{"https://evil.example/cb", "evil://app/cb"} {
		page := b.get(broken(s.newFlow("Client", redirect))).want(http.StatusBadRequest, "PKCE is required", "Return to")
		if !strings.Contains(page.html, `href="`+redirect+"?error=invalid_request") {
			t.Errorf("no way back in:\n%s", page.html)
		}
	}
	local := s.newFlow("Client", loopback)
	if got := local.answer(b.get(broken(local))); got.Get("error") != "invalid_request" {
		t.Errorf("answer = %v", got)
	}
	local.config.RedirectURL = "https://evil.example/cb"
	b.get(local.link()).want(http.StatusBadRequest, "not one that it registered").lacks("evil.example")
	local.config.ClientID = "nobody"
	b.get(local.link()).want(http.StatusBadRequest, "not registered here").lacks("evil.example")
}

func TestConsentOffersThePersonsProjectsAndTheirAgents(t *testing.T) {
	s := start(t,
		"project: {name: support}",
		"project: {name: sales}\nagents: {triage: {}, retired: {enabled: false}}",
		"project: {name: finance}\naccess: {members: [group:finance]}")
	f := s.newFlow("Client", loopback)
	page := s.signedIn(
		"ana@example.com",
	).get(
		f.link(),
	).want(
		http.StatusOK,
		"support",
		"sales",
		"triage",
	).lacks(
		"finance",
		"retired",
		" selected",
	)
	page.submit("decision", "approve", "project", "finance").want(http.StatusNotFound, "no project named")
	c := f.finish(
		page.submit("decision", "approve", "project", "sales", "agent", "triage"),
	)
	if c.Project != "sales" ||
		c.Agent != "triage" {
		t.Errorf("caller = %+v", c)
	}
}

func TestSomeoneWithNoProjectCannotConsent(t *testing.T) {
	s := start(t, "access: {members: [group:finance]}")
	page := s.signedIn(
		"ana@example.com",
	).get(
		s.newFlow("Client", loopback).link(),
	).want(
		http.StatusOK,
		"not a member",
	).lacks(
		`value="approve"`,
	)
	page.submit("decision", "approve").want(http.StatusForbidden, "not a member")
}
