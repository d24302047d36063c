package auth_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/policy"
)

func TestEveryAnswerCarriesIssAndStateAndKeepsTheRedirectsQuery(t *testing.T) {
	s := start(t)
	const redirect = "https://app.example/cb?tenant=a%2Fb"
	query := authorizeQuery(s.register(redirect).get("client_id"), redirect)
	a := must(s.parse(query))
	query.Set("response_type", "token")
	_, err := s.parse(query)
	fault, _ := errors.AsType[*oauthserver.AuthorizationError](err)
	for answer, wantError := range map[string]string{
		must(s.oauth.Approve(t.Context(), a, s.owner(), auth.Choice{})): "",
		must(s.oauth.Deny(a, s.owner())):                                "access_denied",
		fault.URL:                                                       "unsupported_response_type",
	} {
		got := must(url.Parse(answer)).Query()
		if !strings.HasPrefix(answer, redirect+"&") || got.Get("iss") != s.url || got.Get("state") != "a b&c" ||
			got.Get("error") != wantError || got.Has("code") != (wantError == "") {
			t.Errorf("answer = %s", answer)
		}
	}
}

func TestOnlyPKCEWithS256IsAccepted(t *testing.T) {
	s := start(t)
	id := s.newClient()
	for _, change := range [][2]string{{"code_challenge_method", "plain"}, {"code_challenge_method", ""}, {"code_challenge", ""}, {"code_challenge", "short"}} {
		query := authorizeQuery(id, callback)
		query.Set(change[0], change[1])
		_, err := s.parse(query)
		wantRefusal(t, err, http.StatusBadRequest, "PKCE")
	}
}

func TestACodeIsBoundToItsClientVerifierAndRedirect(t *testing.T) {
	s := start(t)
	id := s.newClient()
	good := s.code(id)
	for _, change := range [][2]string{
		{"client_id", s.newClient()}, {"code_verifier", verifier + "x"}, {"code_verifier", ""},
		{"redirect_uri", "http://127.0.0.1:1/callback"}, {"code", good.Get("code") + "0"}, {"code", "nonsense"},
	} {
		form := must(url.ParseQuery(good.Encode()))
		form.Set(change[0], change[1])
		wantError(t, s.token(form), http.StatusBadRequest, "invalid_grant")
	}
	if got := s.call(good.Get("code")); got.status != http.StatusUnauthorized {
		t.Errorf("a code works as a token: %v", got.body)
	}
	tokens := s.token(good)
	s.wantUsable(tokens, true)
	if tokens.header.Get("Cache-Control") != "no-store" || tokens.get("token_type") != "Bearer" {
		t.Errorf("got %v %v", tokens.header, tokens.body)
	}
}

func TestReplayingACodeRevokesTheGrant(t *testing.T) {
	s := start(t)
	id := s.newClient()
	form := s.code(id)
	tokens := s.token(form)

	form.Set("code_verifier", verifier+"x")
	wantError(t, s.token(form), http.StatusBadRequest, "invalid_grant")
	s.wantUsable(tokens, true)

	form.Set("code_verifier", verifier)
	wantError(t, s.token(form), http.StatusBadRequest, "invalid_grant")
	s.wantUsable(tokens, false)
	wantError(t, s.refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
}

func TestCodesAccessTokensAndIdleClientsExpire(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		id := s.newClient()
		code := s.code(id)
		tokens := s.connect(id)
		time.Sleep(6 * time.Minute)
		wantError(t, s.token(code), http.StatusBadRequest, "invalid_grant")
		s.wantUsable(tokens, true)
		time.Sleep(time.Hour)
		s.wantUsable(tokens, false)
		for range 2 {
			s.skip(89 * 24 * time.Hour)
			tokens = s.refresh(id, tokens)
			s.wantUsable(tokens, true)
		}
		s.skip(91 * 24 * time.Hour)
		wantError(t, s.refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
	})
}

func TestProcessesRacingOnOneRefreshTokenAllGetUsableTokens(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		id := s.newClient()
		shared := s.connect(id)
		var racers sync.WaitGroup
		for range 20 {
			racers.Go(func() {
				mine := s.refresh(id, shared)
				s.wantUsable(mine, true)
				s.wantUsable(s.refresh(id, mine), true)
			})
		}
		racers.Wait()
		time.Sleep(50 * time.Second)
		late := s.refresh(id, shared)
		s.wantUsable(late, true)
		if late.get("refresh_token") == shared.get("refresh_token") {
			t.Error("the refresh token did not rotate")
		}
		time.Sleep(2 * time.Hour)
		s.wantUsable(s.refresh(id, late), true)
	})
}

func TestReusingARefreshTokenAfterTheGraceRevokesTheGrant(t *testing.T) {
	for name, rotations := range map[string]int{"the last one": 1, "one long forgotten": 70} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, s *server) {
				id := s.newClient()
				other := s.connect(id)
				stolen := s.connect(id)
				latest := stolen
				for range rotations {
					latest = s.refresh(id, latest)
				}
				time.Sleep(61 * time.Second)
				s.wantUsable(latest, true)
				wantError(t, s.refresh(id, stolen), http.StatusBadRequest, "invalid_grant")
				s.wantUsable(latest, false)
				wantError(t, s.refresh(id, latest), http.StatusBadRequest, "invalid_grant")
				s.wantUsable(other, true)
			})
		})
	}
}

func TestADeadTokenIsInvalidGrantAndAnUnknownClientInvalidClient(t *testing.T) {
	s := start(t)
	id := s.newClient()
	tokens := s.connect(id)
	for _, dead := range []string{"nonsense", tokens.get("refresh_token") + "0", tokens.get("access_token")} {
		wantError(t, s.refresh(id, reply{body: map[string]any{"refresh_token": dead}}), http.StatusBadRequest, "invalid_grant")
	}
	wantError(t, s.refresh(s.newClient(), tokens), http.StatusBadRequest, "invalid_grant")
	for _, unknown := range []string{"", "nobody", id + "x", "https://app.example/client.json"} {
		wantError(t, s.refresh(unknown, tokens), http.StatusUnauthorized, "invalid_client")
	}
	// None of those forgeries has revoked the grant that it names.
	s.wantUsable(s.refresh(id, tokens), true)
}

func TestMalformedTokenRequestsNameTheirFault(t *testing.T) {
	s := start(t)
	id := s.newClient()
	wantError(t, s.token(url.Values{"client_id": {id}}), http.StatusBadRequest, "invalid_request")
	wantError(t, s.token(url.Values{"client_id": {id}, "grant_type": {"password"}}), http.StatusBadRequest, "unsupported_grant_type")
	wantError(t, s.token(url.Values{"client_id": {id}, "grant_type": {"refresh_token"}}), http.StatusBadRequest, "invalid_request")
	wantError(t, s.do(s.request(http.MethodPost, "/oauth/token", "application/json", "{}")), http.StatusBadRequest, "invalid_request")
	twice := s.code(id)
	twice.Add("code", "another")
	wantError(t, s.token(twice), http.StatusBadRequest, "invalid_request")
}

func TestAClientRevokesOnlyItsOwnGrant(t *testing.T) {
	s := start(t)
	id := s.newClient()
	revoke := func(clientID, token string) {
		if got := s.do(s.formRequest("/oauth/revoke", url.Values{"client_id": {clientID}, "token": {token}})); got.status != http.StatusOK {
			t.Errorf("got %d %v", got.status, got.body)
		}
	}
	for _, kind := range []string{"access_token", "refresh_token"} {
		tokens := s.connect(id)
		revoke(s.newClient(), tokens.get(kind))
		revoke(id, tokens.get(kind)+"0")
		s.wantUsable(tokens, true)
		revoke(id, tokens.get(kind))
		revoke(id, tokens.get(kind))
		s.wantUsable(tokens, false)
		wantError(t, s.refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
	}
}

func TestConsentSettlesProjectAndAgent(t *testing.T) {
	s := start(t)
	closed := project("finance")
	closed.Access.Members = policy.People{"group:finance"}
	s.setProjects(project("support"), project("sales"), closed)
	ana := s.member("ana@example.com")
	id := s.newClient()
	query := authorizeQuery(id, callback)
	for choice, want := range map[auth.Choice]string{
		{}:                                   "choose a project: support, sales",
		{Project: "finance"}:                 "no project named",
		{Project: "sales", Agent: "nobody"}:  "has no agent",
		{Project: "sales", Agent: "retired"}: "is disabled",
	} {
		if _, err := s.oauth.Approve(t.Context(), must(s.parse(query)), ana, choice); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", choice, err, want)
		}
	}
	tokens := s.token(codeForm(id, s.consent(query, ana, auth.Choice{Project: "sales", Agent: "triage"})))
	c := must(s.Callers.Authenticate(tokens.get("access_token"), auth.MCP))
	if c.Email != ana.Email || c.Project != "sales" || c.Agent != "triage" || c.Client != "Test Client" || c.Owner || c.Unattended() {
		t.Errorf("caller = %+v", c)
	}
	if next := must(s.Callers.Authenticate(s.refresh(id, tokens).get("access_token"), auth.MCP)); next.TokenID != c.TokenID {
		t.Errorf("a refresh changed the token id from %s to %s", c.TokenID, next.TokenID)
	}
}
