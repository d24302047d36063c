package auth_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/auth/oauthserver"
	"gatehouse/policy"
)

const companyManifest = `
project: {name: support}
access: {admins: ["group:leads"], members: ["group:eng", "user:mel@corp.example"]}
policies: [{match: "*refund*", action: require_approval, approvers: ["group:finance"]}]`

func employee(email string, groups ...string) authtest.Claims {
	return authtest.Claims{"email": email, "email_verified": true, "groups": groups}
}

// inCompany runs f in fake time, with a provider that knows the engineer "ana".
func inCompany(t *testing.T, f func(*testing.T, *server)) {
	t.Helper()
	inFakeTime(t, func(t *testing.T, s *server) {
		s.provider = authtest.NewProvider("https://id.example")
		s.provider.People["ana"] = employee("Ana@corp.example", "eng")
		s.load(companyManifest)
		s.restart()
		f(t, s)
	})
}

func (s *server) employ(subject string, claims authtest.Claims) {
	s.provider.Change(func() { s.provider.People[subject] = claims })
}

func (s *server) back(browser, link string) (*auth.Session, string, error) {
	return s.Company.FinishSignIn(httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, link, nil), browser, nil)
}

func (s *server) leave() string {
	return must(s.Company.BeginSignIn(s.request(http.MethodPost, "/", "", ""), "browser", "/next"))
}

// sso signs a subject in, going to the provider at most twice.
func (s *server) sso(subject string) (*auth.Session, error) {
	session, next, err := s.back("browser", s.provider.SignIn(s.leave(), subject))
	if session == nil && err == nil {
		session, _, err = s.back("browser", s.provider.SignIn(next, subject))
	}
	return session, err
}

// belongings are the three ways in that a person can hold.
type belongings struct {
	s                *server
	session          *auth.Session
	personal, client string
	tokens           reply
}

func (s *server) equip(session *auth.Session) *belongings {
	b := &belongings{s: s, session: session, client: s.newClient()}
	var err error
	_, b.personal, err = s.Tokens.Create(s.t.Context(), session.Person, auth.TokenRequest{})
	check(s.t, err)
	b.tokens = s.token(codeForm(b.client, s.consent(authorizeQuery(b.client, callback), session.Person, auth.Choice{})))
	return b
}

// want checks the personal token's status, and that the client and the session agree with it.
func (b *belongings) want(status int, signedIn bool) {
	s := b.s
	s.t.Helper()
	client := s.refresh(b.client, b.tokens)
	if client.status == http.StatusOK {
		b.tokens = client
		client = s.call(client.get("access_token"))
	} else if client.get("error") == "invalid_grant" {
		client.status = http.StatusUnauthorized
	}
	personal := s.call(b.personal)
	session := must(s.Sessions.Find(s.t.Context(), b.session.Secret))
	if personal.status != status || client.status != status || (session != nil) != signedIn {
		s.t.Errorf(
			"token %d %v, client %d, signed in %v; want %d, %v",
			personal.status,
			personal.body,
			client.status,
			session != nil,
			status,
			signedIn,
		)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestWhoGetsInThroughTheProvider(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		for subject, tc := range map[string]struct {
			claims   authtest.Claims
			projects int
			refusal  string
		}{
			"by group":   {claims: employee("a@corp.example", "ENG"), projects: 1},
			"by email":   {claims: employee("mel@corp.example"), projects: 1},
			"admin":      {claims: employee("b@corp.example", "leads"), projects: 1},
			"approver":   {claims: employee("cfo@corp.example", "finance")},
			"stranger":   {claims: employee("c@corp.example", "sales"), refusal: "c@corp.example has no access"},
			"look-alike": {claims: employee("\u212aim@corp.example", "eng"), refusal: "cannot be used"},
			"unverified": {claims: authtest.Claims{"email": ownerEmail, "groups": "eng"}, refusal: "does not vouch"},
		} {
			s.employ(subject, tc.claims)
			session, err := s.sso(subject)
			if tc.refusal != "" {
				wantRefusal(t, err, http.StatusForbidden, tc.refusal)
			} else if err != nil || len(s.Projects.OpenTo(session.Person)) != tc.projects || must(s.Sessions.Find(t.Context(), session.Secret)) == nil {
				t.Errorf("%s: %+v, %v", subject, session, err)
			}
		}
		if people := must(s.People.List(s.owner())); len(people) != 5 {
			t.Errorf("want the owner and four people, got %+v", people)
		}
		approver := must(s.sso("approver")).Person
		_, _, err := s.Tokens.Create(t.Context(), approver, auth.TokenRequest{})
		wantRefusal(t, err, http.StatusForbidden, "not a member")
		for _, client := range []string{s.newClient(), oauthserver.CommandLineClient} {
			_, err = s.oauth.Approve(t.Context(), must(s.parse(authorizeQuery(client, callback))), approver, auth.Choice{})
			wantRefusal(t, err, http.StatusForbidden, "not a member")
		}
		s.load("project: {name: support}")
		_, err = s.sso("ana")
		wantRefusal(t, err, http.StatusForbidden, "no access")
	})
}

func TestASignInFinishesOnceAndOnlyInItsOwnBrowser(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		first := s.provider.SignIn(s.leave(), "ana")
		second := s.provider.SignIn(s.leave(), "ana")
		late := s.provider.SignIn(s.leave(), "ana")
		_, _, err := s.back("another", first)
		wantRefusal(t, err, http.StatusForbidden, "another browser")
		s.restart()
		for _, link := range []string{second, first} {
			if session, next, err := s.back("browser", link); session == nil || next != "/next" {
				t.Errorf("got %v, %q, %v", session, next, err)
			}
		}
		_, _, err = s.back("browser", first)
		wantRefusal(t, err, http.StatusForbidden, "used already")
		pass(16 * time.Minute)
		_, _, err = s.back("browser", late)
		wantRefusal(t, err, http.StatusForbidden, "expired")
	})
}

func TestWhatTheProviderSaysLaterHoldsWithinAnHour(t *testing.T) {
	fail := func(path string, status int, body string) func(*authtest.Provider) {
		return func(p *authtest.Provider) {
			p.People["ana"], p.Info["ana"] = authtest.Claims{}, employee("ana@corp.example", "eng")
			p.Fault = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == path {
					w.WriteHeader(status)
					_, _ = w.Write([]byte(body))
				}
				return r.URL.Path == path
			}
		}
	}
	set := func(c authtest.Claims) func(*authtest.Provider) {
		return func(p *authtest.Provider) { p.People["ana"] = c }
	}
	// The statuses are those after 21 minutes, after an hour, and once the provider is as it was.
	for name, tc := range map[string]struct {
		change   func(*authtest.Provider)
		statuses [3]int
	}{
		"nothing":             {func(*authtest.Provider) {}, [3]int{200, 200, 200}},
		"a new email":         {set(employee("ana.new@corp.example", "eng")), [3]int{200, 200, 200}},
		"removed":             {set(nil), [3]int{401, 401, 401}},
		"out of the group":    {set(employee("ana@corp.example", "sales")), [3]int{401, 401, 200}},
		"no longer verified":  {set(authtest.Claims{"email": "ana@corp.example", "groups": "eng"}), [3]int{401, 401, 401}},
		"the owner's email":   {set(employee(ownerEmail, "eng")), [3]int{401, 401, 401}},
		"must sign in again":  {fail("/token", 400, `{"error":"interaction_required"}`), [3]int{401, 401, 401}},
		"down":                {fail("/token", 503, "maintenance"), [3]int{200, 503, 200}},
		"our secret expired":  {fail("/token", 401, `{"error":"invalid_client"}`), [3]int{200, 503, 200}},
		"down after rotating": {fail("/userinfo", 500, ""), [3]int{200, 503, 200}},
	} {
		t.Run(name, func(t *testing.T) {
			inCompany(t, func(t *testing.T, s *server) {
				ana := s.equip(must(s.sso("ana")))
				s.provider.Change(func() { tc.change(s.provider) })
				for i, wait := range []time.Duration{21 * time.Minute, 39 * time.Minute, 21 * time.Minute} {
					pass(wait)
					ana.want(tc.statuses[i], tc.statuses[i] == http.StatusOK)
					if i == 1 {
						s.provider.Change(func() {
							s.provider.Fault = nil
							s.provider.People["ana"] = employee("ana@corp.example", "eng")
						})
					}
				}
				if again := must(s.sso("ana")); again.Person.User != ana.session.Person.User {
					t.Errorf("she came back as %+v", again.Person)
				}
				ana.want(http.StatusOK, tc.statuses[2] == http.StatusOK)
				if strings.Contains(s.events(), "idp-") {
					t.Errorf("a provider's token is in the audit log:\n%s", s.events())
				}
			})
		})
	}
}

func TestReplicasAskOnceAndCallsNever(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		ana := s.equip(must(s.sso("ana")))
		for range 4 {
			defer s.replica().Close()
		}
		for range 6 {
			pass(21 * time.Minute)
			ana.want(http.StatusOK, true)
		}
		s.provider.Change(func() {
			if s.provider.Refreshes != 6 {
				t.Errorf("%d refreshes in 126 minutes, want 6", s.provider.Refreshes)
			}
		})
	})
}

func TestAStartCatchesUpOnThoseWhoHoldSomething(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		s.employ("idle", employee("idle@corp.example", "eng"))
		must(s.sso("idle"))
		ana := s.equip(must(s.sso("ana")))
		s.skip(8 * 24 * time.Hour)
		ana.want(http.StatusOK, false)
		if s.provider.Refreshes != 1 {
			t.Errorf("%d refreshes, want 1", s.provider.Refreshes)
		}
	})
}

func TestConsentIsAskedForOnlyToGetARefreshToken(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		s.provider.Offline = func(q url.Values) bool { return q.Get("prompt") == "consent" }
		ana := s.equip(must(s.sso("ana")))
		if session, next, _ := s.back("browser", s.provider.SignIn(s.leave(), "ana")); session == nil {
			t.Errorf("a second sign-in was sent on to %s", next)
		}
		pass(2 * time.Hour)
		ana.want(http.StatusOK, true)
	})
}

func TestWithNoRefreshTokenASignInLastsAnHour(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		s.provider.Offline = func(url.Values) bool { return false }
		ana := s.equip(must(s.sso("ana")))
		pass(59 * time.Minute)
		ana.want(http.StatusOK, true)
		pass(time.Minute)
		ana.want(http.StatusUnauthorized, false)
		must(s.sso("ana"))
		ana.want(http.StatusOK, true)
	})
}

func TestOneEmailIsOnePerson(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		mel := s.member("mel@corp.example")
		before := s.equip(must(s.signIn("192.0.2.1", mel.Email, password)))
		s.employ("mel", employee(mel.Email))
		if joined := must(s.sso("mel")).Person; joined.User != mel.User || s.Passwords.IsSet(joined) {
			t.Errorf("joined as %+v", joined)
		}
		before.want(http.StatusUnauthorized, false)
		_, err := s.signIn("192.0.2.1", mel.Email, password)
		wantRefusal(t, err, http.StatusUnauthorized, "do not match")
		_, err = s.Invitations.Invite(t.Context(), s.owner(), mel.Email)
		wantRefusal(t, err, http.StatusBadRequest, "already belongs")

		s.employ("successor", employee(mel.Email))
		_, err = s.sso("successor")
		wantRefusal(t, err, http.StatusForbidden, "users reset")
		s.employ("lead", employee("lead@corp.example", "leads"))
		_, err = s.Invitations.Reset(t.Context(), must(s.sso("lead")).Person, mel.Email)
		wantRefusal(t, err, http.StatusForbidden, "server's machine")
		link := must(s.Invitations.Reset(t.Context(), s.owner(), mel.Email))
		must(s.sso("successor"))
		_, err = s.Invitations.Check(tokenIn(link))
		wantRefusal(t, err, http.StatusForbidden, "used already")

		must(s.People.SetDisabled(t.Context(), s.owner(), mel.Email, true))
		_, err = s.sso("successor")
		wantRefusal(t, err, http.StatusForbidden, "disabled")

		owner := s.equip(must(s.signIn("192.0.2.1", ownerEmail, password)))
		s.employ("olive", employee(ownerEmail))
		if !must(s.sso("olive")).Person.Owner {
			t.Error("the owner did not stay the owner")
		}
		owner.want(http.StatusOK, false)
	})
}

func TestJoiningEndsWhatThePasswordMade(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		s.load(`{access: {admins: ["domain:corp.example"]}, agents: {triage: {}}}`)
		agentToken := func(by *policy.Caller) string {
			_, secret, err := s.Tokens.Create(t.Context(), by, auth.TokenRequest{Agent: "triage"})
			check(t, err)
			return secret
		}
		invitee := s.member("mel@corp.example")
		ended := agentToken(invitee)
		kept := []string{agentToken(s.owner()), agentToken(must(s.sso("ana")).Person)}
		s.employ("mel", employee(invitee.Email))
		s.employ("olive", employee(ownerEmail))

		s.lapseFault = errors.New("the disk is full")
		if session, err := s.sso("mel"); session != nil || !errors.Is(err, s.lapseFault) {
			t.Fatalf("with the accounts still there, the sign-in gave %v, %v", session, err)
		}
		s.lapseFault = nil
		s.restart()
		kept = append(kept, agentToken(must(s.sso("mel")).Person))
		must(s.sso("mel"))
		must(s.sso("olive"))
		if !slices.Equal(s.lapsed, []string{invitee.User}) {
			t.Errorf("the accounts of %v lapsed, want only those of %s, once", s.lapsed, invitee.User)
		}
		if got := s.call(ended).status; got != http.StatusUnauthorized {
			t.Errorf("the invitee's agent got %d", got)
		}
		for i, token := range kept {
			if got := s.call(token).status; got != http.StatusOK {
				t.Errorf("agent %d got %d", i, got)
			}
		}
	})
}

func TestASubjectDoesNotRegainARecordThatWasReset(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		for _, renamed := range []string{"second@corp.example", "third@corp.example"} {
			s.employ("ana", employee("ana@corp.example", "eng"))
			first := must(s.sso("ana")).Person
			s.employ("ana", employee(renamed, "eng"))
			must(s.sso("ana"))
			link := must(s.Invitations.Reset(t.Context(), s.owner(), renamed))
			heir := must(s.Invitations.Accept(t.Context(), tokenIn(link), password))

			pass(2 * time.Minute)
			s.employ("ana", employee("ana@corp.example", "eng"))
			if back := must(s.sso("ana")).Person; back.User == first.User {
				t.Errorf("she took over the record of %s", renamed)
			}
			if now := must(s.Sessions.Find(t.Context(), heir.Secret)); now == nil || now.Person.Email != renamed {
				t.Errorf("the session of %s is now %+v", renamed, now)
			}
		}
	})
}

func TestARecheckThatIsSilentOnGroupsDoesNotDropThem(t *testing.T) {
	inCompany(t, func(t *testing.T, s *server) {
		s.load(`access: {members: ["domain:corp.example"]}`)
		s.employ("bo", employee("bo@corp.example"))
		s.provider.Change(func() {
			s.provider.NoIDOnRefresh = true
			for _, name := range []string{"ana", "bo"} {
				s.provider.Info[name] = authtest.Claims{"email": name + "@corp.example", "email_verified": true}
			}
		})
		inAGroup := s.equip(must(s.sso("ana")))
		inNone := s.equip(must(s.sso("bo")))
		pass(21 * time.Minute)
		inAGroup.want(http.StatusUnauthorized, false)
		inNone.want(http.StatusOK, true)
	})
}
