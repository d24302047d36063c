package auth_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/auth"
	"gatehouse/policy"
)

func (s *server) create(by *policy.Caller, req auth.TokenRequest) (auth.Token, string) {
	s.t.Helper()
	token, secret, err := s.Tokens.Create(s.t.Context(), by, req)
	if err != nil {
		s.t.Fatal(err)
	}
	return token, secret
}

func TestATokenWorksOnlyAtItsAudience(t *testing.T) {
	s := start(t)
	_, byDefault := s.create(s.owner(), auth.TokenRequest{})
	_, forAPI := s.create(s.owner(), auth.TokenRequest{Audience: auth.API})
	tokens := s.connect(s.newClient())
	for secret, works := range map[string]auth.Audience{
		byDefault: auth.MCP, tokens.get("access_token"): auth.MCP, forAPI: auth.API, s.Callers.LocalToken(): auth.API, tokens.get("refresh_token"): "",
	} {
		for _, aud := range []auth.Audience{auth.MCP, auth.API} {
			if _, err := s.Callers.Authenticate(secret, aud); (err == nil) != (aud == works) {
				t.Errorf("%s at %s: %v", secret, aud, err)
			}
		}
	}
}

func TestWhoMayCreateWhichToken(t *testing.T) {
	s := start(t)
	m := project("support")
	m.Access.Admins = policy.People{"user:admin@example.com"}
	s.setProjects(m)
	admin := s.member("admin@example.com")
	ana := s.member("ana@example.com")
	_, secret := s.create(admin, auth.TokenRequest{Agent: "triage"})
	agent := must(s.Callers.Authenticate(secret, auth.MCP))
	if !agent.Unattended() || agent.Name() != "agent:triage" || agent.Project != "support" {
		t.Errorf("caller = %+v", agent)
	}
	narrowed := *admin
	narrowed.Agent = "triage"
	for _, tt := range []struct {
		by     *policy.Caller
		req    auth.TokenRequest
		status int
		want   string
	}{
		{ana, auth.TokenRequest{Agent: "triage"}, 403, "only an admin"},
		{agent, auth.TokenRequest{Agent: "triage"}, 403, "an agent cannot"},
		{&narrowed, auth.TokenRequest{}, 403, "an agent cannot"},
		{admin, auth.TokenRequest{Agent: "triag"}, 400, "it has triage"},
		{admin, auth.TokenRequest{Agent: "retired"}, 400, "disabled"},
		{ana, auth.TokenRequest{Project: "other"}, 404, "choose from support"},
		{ana, auth.TokenRequest{Audience: "all"}, 400, "audience"},
		{ana, auth.TokenRequest{TTL: -1}, 400, "negative"},
		{ana, auth.TokenRequest{Name: strings.Repeat("n", 101)}, 400, "at most 100"},
	} {
		_, _, err := s.Tokens.Create(t.Context(), tt.by, tt.req)
		wantRefusal(t, err, tt.status, tt.want)
	}
}

func TestPeopleSeeAndRevokeOnlyTheirOwnTokens(t *testing.T) {
	s := start(t)
	var changes atomic.Int32
	ana := s.member("ana@example.com")
	ben := s.member("ben@example.com")
	s.Callers.OnChange(func() { changes.Add(1) })
	anas, secret := s.create(ana, auth.TokenRequest{Name: "laptop"})
	agents, _ := s.create(s.owner(), auth.TokenRequest{Agent: "triage"})
	s.connect(s.newClient())
	s.code(s.newClient()) // never redeemed, so not listed
	for by, want := range map[*policy.Caller]int{ana: 1, ben: 0, s.owner(): 3} {
		if got := must(s.Tokens.List(by)); len(got) != want {
			t.Errorf("%s sees %+v", by.Email, got)
		}
	}
	for _, id := range []string{anas.ID, agents.ID, "nothing"} {
		wantRefusal(t, s.Tokens.Revoke(t.Context(), ben, id), http.StatusNotFound, "no token")
	}
	caller := must(s.Callers.Authenticate(secret, auth.MCP))
	if _, ok := s.Callers.Current(caller); !ok || changes.Load() != 0 {
		t.Errorf("before revoking: current = %v after %d changes", ok, changes.Load())
	}
	check(t, s.Tokens.Revoke(t.Context(), ana, anas.ID))
	if _, ok := s.Callers.Current(caller); ok || changes.Load() != 1 {
		t.Errorf("after revoking: current = %v after %d changes", ok, changes.Load())
	}
	wantError(t, s.call(secret), http.StatusUnauthorized, "invalid_token")
}

func TestTokensFollowTheManifest(t *testing.T) {
	s := start(t)
	_, agents := s.create(s.owner(), auth.TokenRequest{Agent: "triage"})
	_, anas := s.create(s.member("ana@example.com"), auth.TokenRequest{})
	id := s.newClient()
	narrowed := s.token(codeForm(id, s.consent(authorizeQuery(id, callback), s.owner(), auth.Choice{Agent: "triage"}))).get("access_token")
	want := func(when string, works ...bool) {
		for i, secret := range []string{agents, narrowed, anas} {
			if _, err := s.Callers.Authenticate(secret, auth.MCP); (err == nil) != works[i] {
				t.Errorf("%s: token %d: %v", when, i, err)
			}
		}
	}
	m := project("support")
	s.setProjects(m)
	m.Agents["triage"].Enabled = false
	want("agent disabled", false, false, true)
	delete(m.Agents, "triage")
	m.Access.Members = policy.People{"user:ben@example.com"}
	want("agent and member removed", false, false, false)
	s.setProjects(project("other"))
	want("project gone", false, false, false)
	s.setProjects(project("support"))
	want("restored", true, true, true)
}

func TestATokenEndsWithItsLifetime(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		_, brief := s.create(s.owner(), auth.TokenRequest{TTL: time.Minute})
		_, lasting := s.create(s.owner(), auth.TokenRequest{})
		must(s.Callers.Authenticate(brief, auth.MCP))
		time.Sleep(61 * time.Second)
		wantError(t, s.call(brief), http.StatusUnauthorized, "invalid_token")
		s.skip(1000 * 24 * time.Hour)
		must(s.Callers.Authenticate(lasting, auth.MCP))
	})
}

func TestTheLocalTokenActsAsTheOwnerForOneProcess(t *testing.T) {
	s := unowned(t)
	if c := s.owner(); !c.Owner || c.User != "" {
		t.Errorf("caller = %+v", c)
	}
	s.create(s.owner(), auth.TokenRequest{Agent: "triage"})
	_, _, err := s.Tokens.Create(t.Context(), s.owner(), auth.TokenRequest{})
	wantRefusal(t, err, http.StatusBadRequest, "no owner yet")
	old := s.withOwner().Callers.LocalToken()
	s.restart()
	if _, err := s.Callers.Authenticate(old, auth.API); err == nil || s.owner().Email != ownerEmail {
		t.Errorf("after a restart: %v, %+v", err, s.owner())
	}
}

func TestChangesAreAuditedAndNoSecretIsKept(t *testing.T) {
	s := start(t)
	session := must(s.signIn("192.0.2.1", ownerEmail, password))
	_, err := s.signIn("192.0.2.1", password, "typed into the wrong field")
	wantRefusal(t, err, http.StatusUnauthorized, "do not match")
	registered := s.registerJSON(`{"redirect_uris":["` + callback + `"],"token_endpoint_auth_method":"client_secret_post"}`)
	form := s.code(registered.get("client_id"))
	form.Set("client_secret", registered.get("client_secret"))
	tokens := s.token(form)
	must(s.oauth.Deny(must(s.parse(authorizeQuery(s.newClient(), callback))), s.owner()))
	token, secret := s.create(s.owner(), auth.TokenRequest{})
	check(t, s.Tokens.Revoke(t.Context(), s.owner(), token.ID))
	check(t, s.Sessions.SignOut(t.Context(), session))

	kept := s.events()
	for _, kind := range []string{"user_created", "sign_in", "sign_in_failed", "sign_out", "consent_given", "consent_denied", "token_created", "token_revoked"} {
		if n := strings.Count(kept, `"`+kind+`"`); n != 1 {
			t.Errorf("%d %s events in\n%s", n, kind, kept)
		}
	}
	for _, file := range must(os.ReadDir(s.dir)) {
		kept += string(must(os.ReadFile(filepath.Join(s.dir, file.Name()))))
	}
	for i, secret := range []string{
		password, session.Secret, secret, s.Callers.LocalToken(), form.Get("code"), form.Get("client_secret"), tokens.get("access_token"), tokens.get("refresh_token"),
	} {
		if strings.Contains(kept, secret) {
			t.Errorf("secret %d is in the data folder or the audit log", i)
		}
	}
}
