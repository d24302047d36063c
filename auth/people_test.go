package auth_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/internal/testserver"
	"gatehouse/auth/oauthserver"
	"gatehouse/internal/httperr"
	"gatehouse/policy"
)

func tokenIn(link auth.Invitation) string {
	_, token, _ := strings.Cut(link.URL, "token=")
	return token
}

func TestAnInviteWorksOnceAndOnlyTheLatest(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		ctx := t.Context()
		old := must(s.Invitations.Invite(ctx, s.Owner(), " Ana@Example.com"))
		link := must(s.Invitations.Invite(ctx, s.Owner(), "ana@example.com"))
		for _, token := range []string{"", tokenIn(old), tokenIn(link) + "x", "gth_invite_owner_"} {
			_, err := s.Invitations.Accept(ctx, token, password)
			testserver.WantRefusal(t, err, http.StatusForbidden, "ask an admin")
		}
		_, err := s.Invitations.Accept(ctx, tokenIn(link), "short")
		testserver.WantRefusal(t, err, http.StatusBadRequest, "too short")
		var (
			racers   sync.WaitGroup
			accepted atomic.Int32
		)
		for range 3 {
			racers.Go(func() {
				if _, err := s.Invitations.Accept(ctx, tokenIn(link), password); err == nil {
					accepted.Add(1)
				}
			})
		}
		racers.Wait()
		if ana := must(signIn(s, "192.0.2.1", link.Email, password)).Person; accepted.Load() != 1 || len(s.Projects.OpenTo(ana)) != 1 {
			t.Errorf("accepted %d times, as %+v", accepted.Load(), ana)
		}
		for email, want := range map[string]string{link.Email: "already belongs", ownerEmail: "already belongs", "ana": "not an email"} {
			_, err = s.Invitations.Invite(ctx, s.Owner(), email)
			testserver.WantRefusal(t, err, http.StatusBadRequest, want)
		}
		late := must(s.Invitations.Invite(ctx, s.Owner(), "bo@example.com"))
		s.Skip(7 * 24 * time.Hour)
		_, err = s.Invitations.Check(tokenIn(late))
		testserver.WantRefusal(t, err, http.StatusForbidden, "expired")
		if strings.Contains(s.Events(), "gth_invite") {
			t.Error("a link is in the audit log")
		}
	})
}

func TestWhatEachChangeToAPersonEnds(t *testing.T) {
	const email, next = "ana@example.com", "a brand new password"
	for name, tc := range map[string]struct {
		change   func(*testserver.Server, *policy.Caller)
		tokens   int
		password string
		lapses   bool
	}{
		"a new password": {tokens: 200, password: next, change: func(s *testserver.Server, ana *policy.Caller) {
			r := s.Request(http.MethodPost, "/", "", "")
			_, err := s.Passwords.Change(r, ana, "a wrong guess", next)
			testserver.WantRefusal(s.T, err, http.StatusBadRequest, "not your current password")
			must(s.Passwords.Change(r, ana, password, next))
		}},
		"a reset": {tokens: 401, password: next, lapses: true, change: func(s *testserver.Server, _ *policy.Caller) {
			link := must(s.Invitations.Reset(s.T.Context(), s.Owner(), email))
			_, err := signIn(s, "192.0.2.1", email, password)
			testserver.WantRefusal(s.T, err, http.StatusUnauthorized, "do not match")
			_, err = s.Invitations.Invite(s.T.Context(), s.Owner(), email)
			testserver.WantRefusal(s.T, err, http.StatusBadRequest, "already belongs")
			must(s.Invitations.Accept(s.T.Context(), tokenIn(link), next))
		}},
		"disabled and enabled": {tokens: 401, password: password, change: func(s *testserver.Server, _ *policy.Caller) {
			must(s.People.SetDisabled(s.T.Context(), s.Owner(), email, true))
			_, err := s.Invitations.Reset(s.T.Context(), s.Owner(), email)
			testserver.WantRefusal(s.T, err, http.StatusBadRequest, "users enable")
			must(s.People.SetDisabled(s.T.Context(), s.Owner(), email, false))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := testserver.Start(t)
			ana := s.Member(email)
			held := equip(s, must(signIn(s, "192.0.2.1", email, password)))
			tc.change(s, ana)
			held.want(tc.tokens, false)
			if tc.tokens == http.StatusUnauthorized { // ana stands for a request that began before the change
				_, _, err := s.Tokens.Create(t.Context(), ana, auth.TokenRequest{})
				testserver.WantRefusal(t, err, http.StatusUnauthorized, "disabled or reset")
				_, err = s.OAuth.Approve(t.Context(), must(s.Parse(testserver.AuthorizeQuery(held.client, callback))), ana, auth.Choice{})
				testserver.WantRefusal(t, err, http.StatusUnauthorized, "disabled or reset")
			}
			if listed := len(s.Tokens.Own(ana)); (listed == 0) != (tc.tokens == 401) || slices.Contains(s.Lapsed, ana.User) != tc.lapses {
				t.Errorf("%d tokens are listed, and the accounts of %v lapsed", listed, s.Lapsed)
			}
			equip(s, must(signIn(s, "192.0.2.1", email, tc.password))).want(http.StatusOK, true)
		})
	}
}

func TestWhoMayChangeWhom(t *testing.T) {
	s := testserver.Start(t)
	ctx := t.Context()
	s.Load(`
project: {name: support}
access: {admins: ["user:sam@s.example", "user:sue@s.example"], members: ["domain:s.example", "domain:both.example"]}
connectors: [{slug: a, provider: mcp, url: "https://a.example", approvers: ["user:cfo@s.example"]}]`, `
project: {name: billing}
access:
  admins: ["user:bea@b.example", "user:boss@b.example", "user:chief@b.example"]
  members: ["domain:b.example", "domain:both.example"]
policies: [{match: "*", action: require_approval, approvers: ["user:auditor@s.example", "user:clerk@b.example"]}]`)
	sam := s.Member("sam@s.example")
	mel := s.Member("mel@s.example")
	_, secret, err := s.Tokens.Create(ctx, s.Owner(), auth.TokenRequest{Project: "support", Audience: auth.API})
	check(t, err)
	ownersToken := must(s.Callers.Authenticate(secret, auth.API))
	agent := &policy.Caller{User: sam.User, Email: sam.Email, Agent: "triage"}
	status := func(_ any, err error) int {
		if err == nil {
			return http.StatusOK
		}
		return httperr.Of(err).Status
	}
	// The statuses are those of invite, reset and disable.
	for _, tc := range []struct {
		by    *policy.Caller
		email string
		want  [3]int
	}{
		{sam, "new@s.example", [3]int{200, 403, 200}},
		{sam, "sue@s.example", [3]int{403, 403, 200}},
		{sam, "cfo@s.example", [3]int{403, 403, 200}},
		{sam, "auditor@s.example", [3]int{403, 403, 403}},
		{sam, "new@both.example", [3]int{403, 403, 403}},
		{sam, "bea@b.example", [3]int{403, 404, 404}},
		{sam, "new@nowhere.example", [3]int{403, 404, 404}},
		{sam, ownerEmail, [3]int{400, 403, 400}},
		{mel, "other@s.example", [3]int{403, 403, 403}},
		{agent, "third@s.example", [3]int{403, 403, 403}},
		{s.Owner(), "new@b.example", [3]int{200, 200, 200}},
		{s.Owner(), "boss@b.example", [3]int{200, 200, 200}},
		{ownersToken, "plain@b.example", [3]int{200, 403, 200}},
		{ownersToken, "chief@b.example", [3]int{403, 403, 200}},
		{ownersToken, "clerk@b.example", [3]int{403, 403, 200}},
	} {
		invited := status(s.Invitations.Invite(ctx, tc.by, tc.email))
		if tc.email != ownerEmail {
			must(s.Invitations.Invite(ctx, s.Owner(), tc.email))
		}
		reset := status(s.Invitations.Reset(ctx, tc.by, tc.email))
		disabled := status(s.People.SetDisabled(ctx, tc.by, tc.email, true))
		if got := [3]int{invited, reset, disabled}; got != tc.want {
			t.Errorf("%s on %s: got %v, want %v", tc.by.Name(), tc.email, got, tc.want)
		}
	}
	for _, email := range []string{ownerEmail, mel.Email} {
		_, err = s.Invitations.Reset(ctx, ownersToken, email)
		testserver.WantRefusal(t, err, http.StatusForbidden, "server's machine")
		must(signIn(s, "192.0.2.1", email, password))
	}
	if !must(s.Invitations.Accept(ctx, tokenIn(must(s.Invitations.Reset(ctx, s.Owner(), ownerEmail))), password)).Person.Owner {
		t.Error("the owner did not get back in")
	}
	seen := fmt.Sprint(must(s.People.List(sam)))
	if strings.Contains(seen, "billing") || strings.Contains(seen, "@b.example") || !strings.Contains(seen, "new@both.example") {
		t.Errorf("the admin of support sees %s", seen)
	}
}

func TestOnlyTheCommandLineGetsAnAPIToken(t *testing.T) {
	s := testserver.Start(t)
	s.SetProjects(testserver.Project("support"), testserver.Project("billing"))
	tokens := s.Token(s.Code(oauthserver.CommandLineClient))
	refreshed := s.Refresh(oauthserver.CommandLineClient, tokens)
	c := must(s.Callers.Authenticate(refreshed.Get("access_token"), auth.API))
	if c.Email != ownerEmail || c.Project != "" {
		t.Errorf("it acts as %+v", c)
	}
	s.WantUsable(tokens, false)
	_, err := s.Parse(testserver.AuthorizeQuery(oauthserver.CommandLineClient, "https://app.example/callback"))
	testserver.WantRefusal(t, err, http.StatusBadRequest, "redirect_uri")
}
