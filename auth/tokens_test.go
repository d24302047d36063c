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
	"gatehouse/auth/internal/testserver"
	"gatehouse/internal/httperr"
	"gatehouse/policy"
)

func create(s *testserver.Server, by *policy.Caller, req auth.TokenRequest) (auth.Token, string) {
	s.T.Helper()
	token, secret, err := s.Tokens.Create(s.T.Context(), by, req)
	if err != nil {
		s.T.Fatal(err)
	}
	return token, secret
}

func TestATokenWorksOnlyAtItsAudience(t *testing.T) {
	s := testserver.Start(t)
	_, byDefault := create(s, s.Owner(), auth.TokenRequest{})
	_, forAPI := create(s, s.Owner(), auth.TokenRequest{Audience: auth.API})
	tokens := s.Connect(s.NewClient())
	for secret, works := range map[string]auth.Audience{
		byDefault: auth.MCP, tokens.Get("access_token"): auth.MCP,
		forAPI: auth.API, s.Callers.LocalToken(): auth.API,
		tokens.Get("refresh_token"): "",
	} {
		for _, aud := range []auth.Audience{auth.MCP, auth.API} {
			if _, err := s.Callers.Authenticate(secret, aud); (err == nil) != (aud == works) {
				t.Errorf("%s at %s: %v", secret, aud, err)
			}
		}
	}
}

func TestWhoMayCreateWhichToken(t *testing.T) {
	s := testserver.Start(t)
	m := testserver.Project("support")
	m.Access.Admins = policy.People{"user:admin@example.com"}
	s.SetProjects(m)
	admin := s.Member("admin@example.com")
	ana := s.Member("ana@example.com")
	_, secret := create(s, admin, auth.TokenRequest{Agent: "triage"})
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
		testserver.WantRefusal(t, err, tt.status, tt.want)
	}
}

func TestPeopleSeeAndRevokeOnlyTheirOwnTokens(t *testing.T) {
	s := testserver.Start(t)
	var changes atomic.Int32
	ana := s.Member("ana@example.com")
	ben := s.Member("ben@example.com")
	s.Callers.OnChange(func() { changes.Add(1) })
	anas, secret := create(s, ana, auth.TokenRequest{Name: "laptop"})
	agents, _ := create(s, s.Owner(), auth.TokenRequest{Agent: "triage"})
	s.Connect(s.NewClient())
	s.Code(s.NewClient()) // never redeemed, so not listed
	for by, want := range map[*policy.Caller]int{ana: 1, ben: 0, s.Owner(): 3} {
		if got := must(s.Tokens.List(by)); len(got) != want {
			t.Errorf("%s sees %+v", by.Email, got)
		}
	}
	for _, id := range []string{anas.ID, agents.ID, "nothing"} {
		testserver.WantRefusal(t, s.Tokens.Revoke(t.Context(), ben, id), http.StatusNotFound, "no token")
	}
	caller := must(s.Callers.Authenticate(secret, auth.MCP))
	if _, ok := s.Callers.Current(caller); !ok || changes.Load() != 0 {
		t.Errorf("before revoking: current = %v after %d changes", ok, changes.Load())
	}
	check(t, s.Tokens.Revoke(t.Context(), ana, anas.ID))
	if _, ok := s.Callers.Current(caller); ok || changes.Load() != 1 {
		t.Errorf("after revoking: current = %v after %d changes", ok, changes.Load())
	}
	testserver.WantError(t, s.Call(secret), http.StatusUnauthorized, "invalid_token")
}

func TestTokensFollowTheManifest(t *testing.T) {
	s := testserver.Start(t)
	_, agents := create(s, s.Owner(), auth.TokenRequest{Agent: "triage"})
	_, anas := create(s, s.Member("ana@example.com"), auth.TokenRequest{})
	id := s.NewClient()
	narrowed := s.TokensFor(id, s.Owner(), auth.Choice{Agent: "triage"}).Get("access_token")
	want := func(when string, works ...bool) {
		for i, secret := range []string{agents, narrowed, anas} {
			if _, err := s.Callers.Authenticate(secret, auth.MCP); (err == nil) != works[i] {
				t.Errorf("%s: token %d: %v", when, i, err)
			}
		}
	}
	m := testserver.Project("support")
	s.SetProjects(m)
	m.Agents["triage"].Enabled = false
	want("agent disabled", false, false, true)
	delete(m.Agents, "triage")
	m.Access.Members = policy.People{"user:ben@example.com"}
	want("agent and member removed", false, false, false)
	s.SetProjects(testserver.Project("other"))
	want("project gone", false, false, false)
	s.SetProjects(testserver.Project("support"))
	want("restored", true, true, true)
}

func TestATokenEndsWithItsLifetime(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		_, brief := create(s, s.Owner(), auth.TokenRequest{TTL: time.Minute})
		_, lasting := create(s, s.Owner(), auth.TokenRequest{})
		must(s.Callers.Authenticate(brief, auth.MCP))
		time.Sleep(61 * time.Second)
		testserver.WantError(t, s.Call(brief), http.StatusUnauthorized, "invalid_token")
		s.Skip(1000 * 24 * time.Hour)
		must(s.Callers.Authenticate(lasting, auth.MCP))
	})
}

func TestTheLocalTokenActsAsTheOwnerForOneProcess(t *testing.T) {
	s := testserver.Unowned(t)
	if c := s.Owner(); !c.Owner || c.User != "" {
		t.Errorf("caller = %+v", c)
	}
	create(s, s.Owner(), auth.TokenRequest{Agent: "triage"})
	_, _, err := s.Tokens.Create(t.Context(), s.Owner(), auth.TokenRequest{})
	testserver.WantRefusal(t, err, http.StatusBadRequest, "no owner yet")
	old := s.WithOwner().Callers.LocalToken()
	s.Restart()
	if _, err := s.Callers.Authenticate(old, auth.API); err == nil || s.Owner().Email != ownerEmail {
		t.Errorf("after a restart: %v, %+v", err, s.Owner())
	}
}

func TestChangesAreAuditedAndNoSecretIsKept(t *testing.T) {
	s := testserver.Start(t)
	session := must(signIn(s, "192.0.2.1", ownerEmail, password))
	_, err := signIn(s, "192.0.2.1", password, "typed into the wrong field")
	testserver.WantRefusal(t, err, http.StatusUnauthorized, "do not match")
	registered := s.RegisterJSON(`{"redirect_uris":["` + callback + `"],"token_endpoint_auth_method":"client_secret_post"}`)
	form := s.Code(registered.Get("client_id"))
	form.Set("client_secret", registered.Get("client_secret"))
	tokens := s.Token(form)
	must(s.OAuth.Deny(must(s.Parse(testserver.AuthorizeQuery(s.NewClient(), callback))), s.Owner()))
	token, secret := create(s, s.Owner(), auth.TokenRequest{})
	check(t, s.Tokens.Revoke(t.Context(), s.Owner(), token.ID))
	check(t, s.Sessions.SignOut(t.Context(), session))

	kept := s.Events()
	for _, kind := range []string{
		"user_created", "sign_in", "sign_in_failed", "sign_out", "consent_given", "consent_denied", "token_created", "token_revoked",
	} {
		if n := strings.Count(kept, `"`+kind+`"`); n != 1 {
			t.Errorf("%d %s events in\n%s", n, kind, kept)
		}
	}
	for _, file := range must(os.ReadDir(s.Dir)) {
		kept += string(must(os.ReadFile(filepath.Join(s.Dir, file.Name()))))
	}
	for i, secret := range []string{
		password, session.Secret, secret, s.Callers.LocalToken(),
		form.Get("code"), form.Get("client_secret"), tokens.Get("access_token"), tokens.Get("refresh_token"),
	} {
		if strings.Contains(kept, secret) {
			t.Errorf("secret %d is in the data folder or the audit log", i)
		}
	}
}

func TestAMemberCannotMakeTokensWithoutEnd(t *testing.T) {
	s := testserver.Start(t)
	ann := s.Member("ann@example.com")
	bob := s.Member("bob@example.com")
	token, _ := create(s, ann, auth.TokenRequest{})
	// Her program has used up the day's allowance.
	if err := s.Audit.Admit(ann.Name(), 1<<30); err != nil {
		t.Fatal(err)
	}
	_, _, err := s.Tokens.Create(t.Context(), ann, auth.TokenRequest{})
	if httperr.Of(err).Status != http.StatusTooManyRequests || !strings.Contains(err.Error(), "00:00 UTC") {
		t.Errorf("CreateToken = %v", err)
	}
	if err := s.Tokens.Revoke(t.Context(), ann, token.ID); err != nil {
		t.Errorf("RevokeToken = %v", err)
	}
	create(s, bob, auth.TokenRequest{})
}
