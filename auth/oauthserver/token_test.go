package oauthserver_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/internal/testserver"
	"gatehouse/auth/oauthserver"
	"gatehouse/policy"
)

func TestEveryAnswerCarriesIssAndStateAndKeepsTheRedirectsQuery(t *testing.T) {
	s := testserver.Start(t)
	const redirect = "https://app.example/cb?tenant=a%2Fb"
	query := testserver.AuthorizeQuery(s.Register(redirect).Get("client_id"), redirect)
	a := must(s.Parse(query))
	query.Set("response_type", "token")
	_, err := s.Parse(query)
	fault, _ := errors.AsType[*oauthserver.AuthorizationError](err)
	for answer, wantError := range map[string]string{
		must(s.OAuth.Approve(t.Context(), a, s.Owner(), auth.Choice{})): "",
		must(s.OAuth.Deny(a, s.Owner())):                                "access_denied",
		fault.URL:                                                       "unsupported_response_type",
	} {
		got := must(url.Parse(answer)).Query()
		if !strings.HasPrefix(answer, redirect+"&") || got.Get("iss") != s.URL || got.Get("state") != "a b&c" ||
			got.Get("error") != wantError || got.Has("code") != (wantError == "") {
			t.Errorf("answer = %s", answer)
		}
	}
}

func TestOnlyPKCEWithS256IsAccepted(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	for _, change := range [][2]string{
		{"code_challenge_method", "plain"}, {"code_challenge_method", ""}, {"code_challenge", ""}, {"code_challenge", "short"},
	} {
		query := testserver.AuthorizeQuery(id, callback)
		query.Set(change[0], change[1])
		_, err := s.Parse(query)
		testserver.WantRefusal(t, err, http.StatusBadRequest, "PKCE")
	}
}

func TestACodeIsBoundToItsClientVerifierAndRedirect(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	good := s.Code(id)
	for _, change := range [][2]string{
		{"client_id", s.NewClient()}, {"code_verifier", verifier + "x"}, {"code_verifier", ""},
		{"redirect_uri", "http://127.0.0.1:1/callback"}, {"code", good.Get("code") + "0"}, {"code", "nonsense"},
	} {
		form := must(url.ParseQuery(good.Encode()))
		form.Set(change[0], change[1])
		testserver.WantError(t, s.Token(form), http.StatusBadRequest, "invalid_grant")
	}
	if got := s.Call(good.Get("code")); got.Status != http.StatusUnauthorized {
		t.Errorf("a code works as a token: %v", got.Body)
	}
	tokens := s.Token(good)
	s.WantUsable(tokens, true)
	if tokens.Header.Get("Cache-Control") != "no-store" || tokens.Get("token_type") != "Bearer" {
		t.Errorf("got %v %v", tokens.Header, tokens.Body)
	}
}

func TestReplayingACodeRevokesTheGrant(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	form := s.Code(id)
	tokens := s.Token(form)

	form.Set("code_verifier", verifier+"x")
	testserver.WantError(t, s.Token(form), http.StatusBadRequest, "invalid_grant")
	s.WantUsable(tokens, true)

	form.Set("code_verifier", verifier)
	testserver.WantError(t, s.Token(form), http.StatusBadRequest, "invalid_grant")
	s.WantUsable(tokens, false)
	testserver.WantError(t, s.Refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
}

func TestCodesAccessTokensAndIdleClientsExpire(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		id := s.NewClient()
		code := s.Code(id)
		tokens := s.Connect(id)
		time.Sleep(6 * time.Minute)
		testserver.WantError(t, s.Token(code), http.StatusBadRequest, "invalid_grant")
		s.WantUsable(tokens, true)
		time.Sleep(time.Hour)
		s.WantUsable(tokens, false)
		for range 2 {
			s.Skip(89 * 24 * time.Hour)
			tokens = s.Refresh(id, tokens)
			s.WantUsable(tokens, true)
		}
		s.Skip(91 * 24 * time.Hour)
		testserver.WantError(t, s.Refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
	})
}

func TestProcessesRacingOnOneRefreshTokenAllGetUsableTokens(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		id := s.NewClient()
		shared := s.Connect(id)
		var racers sync.WaitGroup
		for range 20 {
			racers.Go(func() {
				mine := s.Refresh(id, shared)
				s.WantUsable(mine, true)
				s.WantUsable(s.Refresh(id, mine), true)
			})
		}
		racers.Wait()
		time.Sleep(50 * time.Second)
		late := s.Refresh(id, shared)
		s.WantUsable(late, true)
		if late.Get("refresh_token") == shared.Get("refresh_token") {
			t.Error("the refresh token did not rotate")
		}
		time.Sleep(2 * time.Hour)
		s.WantUsable(s.Refresh(id, late), true)
	})
}

func TestReusingARefreshTokenAfterTheGraceRevokesTheGrant(t *testing.T) {
	for name, rotations := range map[string]int{"the last one": 1, "one long forgotten": 70} {
		t.Run(name, func(t *testing.T) {
			testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
				id := s.NewClient()
				other := s.Connect(id)
				stolen := s.Connect(id)
				latest := stolen
				for range rotations {
					latest = s.Refresh(id, latest)
				}
				time.Sleep(61 * time.Second)
				s.WantUsable(latest, true)
				testserver.WantError(t, s.Refresh(id, stolen), http.StatusBadRequest, "invalid_grant")
				s.WantUsable(latest, false)
				testserver.WantError(t, s.Refresh(id, latest), http.StatusBadRequest, "invalid_grant")
				s.WantUsable(other, true)
			})
		})
	}
}

func TestADeadTokenIsInvalidGrantAndAnUnknownClientInvalidClient(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	tokens := s.Connect(id)
	for _, dead := range []string{"nonsense", tokens.Get("refresh_token") + "0", tokens.Get("access_token")} {
		forged := testserver.Reply{Body: map[string]any{"refresh_token": dead}}
		testserver.WantError(t, s.Refresh(id, forged), http.StatusBadRequest, "invalid_grant")
	}
	testserver.WantError(t, s.Refresh(s.NewClient(), tokens), http.StatusBadRequest, "invalid_grant")
	for _, unknown := range []string{"", "nobody", id + "x", "https://app.example/client.json"} {
		testserver.WantError(t, s.Refresh(unknown, tokens), http.StatusUnauthorized, "invalid_client")
	}
	// None of those forgeries has revoked the grant that it names.
	s.WantUsable(s.Refresh(id, tokens), true)
}

func TestMalformedTokenRequestsNameTheirFault(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	testserver.WantError(t, s.Token(url.Values{"client_id": {id}}), http.StatusBadRequest, "invalid_request")
	for grantType, code := range map[string]string{"password": "unsupported_grant_type", "refresh_token": "invalid_request"} {
		testserver.WantError(t, s.Token(url.Values{"client_id": {id}, "grant_type": {grantType}}), http.StatusBadRequest, code)
	}
	notAForm := s.Request(http.MethodPost, "/oauth/token", "application/json", "{}")
	testserver.WantError(t, s.Do(notAForm), http.StatusBadRequest, "invalid_request")
	twice := s.Code(id)
	twice.Add("code", "another")
	testserver.WantError(t, s.Token(twice), http.StatusBadRequest, "invalid_request")
}

func TestAClientRevokesOnlyItsOwnGrant(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	revoke := func(clientID, token string) {
		if got := s.Do(s.FormRequest("/oauth/revoke", url.Values{"client_id": {clientID}, "token": {token}})); got.Status != http.StatusOK {
			t.Errorf("got %d %v", got.Status, got.Body)
		}
	}
	for _, kind := range []string{"access_token", "refresh_token"} {
		tokens := s.Connect(id)
		revoke(s.NewClient(), tokens.Get(kind))
		revoke(id, tokens.Get(kind)+"0")
		s.WantUsable(tokens, true)
		revoke(id, tokens.Get(kind))
		revoke(id, tokens.Get(kind))
		s.WantUsable(tokens, false)
		testserver.WantError(t, s.Refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
	}
}

func TestConsentSettlesProjectAndAgent(t *testing.T) {
	s := testserver.Start(t)
	closed := testserver.Project("finance")
	closed.Access.Members = policy.People{"group:finance"}
	s.SetProjects(testserver.Project("support"), testserver.Project("sales"), closed)
	ana := s.Member("ana@example.com")
	id := s.NewClient()
	query := testserver.AuthorizeQuery(id, callback)
	for choice, want := range map[auth.Choice]string{
		{}:                                   "choose a project: support, sales",
		{Project: "finance"}:                 "no project named",
		{Project: "sales", Agent: "nobody"}:  "has no agent",
		{Project: "sales", Agent: "retired"}: "is disabled",
	} {
		if _, err := s.OAuth.Approve(t.Context(), must(s.Parse(query)), ana, choice); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", choice, err, want)
		}
	}
	tokens := s.Token(testserver.CodeForm(id, s.Consent(query, ana, auth.Choice{Project: "sales", Agent: "triage"})))
	c := must(s.Callers.Authenticate(tokens.Get("access_token"), auth.MCP))
	if c.Email != ana.Email || c.Project != "sales" || c.Agent != "triage" || c.Client != "Test Client" || c.Owner || c.Unattended() {
		t.Errorf("caller = %+v", c)
	}
	if next := must(s.Callers.Authenticate(s.Refresh(id, tokens).Get("access_token"), auth.MCP)); next.TokenID != c.TokenID {
		t.Errorf("a refresh changed the token id from %s to %s", c.TokenID, next.TokenID)
	}
}
