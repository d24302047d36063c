package auth_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/internal/testserver"
	"gatehouse/internal/httperr"
)

func signIn(s *testserver.Server, from, email, password string) (*auth.Session, error) {
	req := s.Request(http.MethodPost, "/signin", "", "")
	req.RemoteAddr = from + ":1"
	return s.Passwords.SignIn(req, email, password, nil)
}

func setupToken(s *testserver.Server) string {
	return must(url.Parse(must(s.Setup.EnsureOwner(s.T.Context(), "", "")))).Query().Get("token")
}

func TestTheSetupLinkCreatesOneOwner(t *testing.T) {
	s := testserver.Unowned(t)
	token := setupToken(s)
	_, err := s.Setup.Finish(t.Context(), token+"x", ownerEmail, password)
	testserver.WantRefusal(t, err, http.StatusForbidden, "incomplete")
	for _, bad := range [][3]string{
		{"olive", password, "email"}, {"Olive <o@example.com>", password, "email"}, {"o\u200b@example.com", password, "email"},
		{ownerEmail, "short", "too short"}, {ownerEmail, strings.Repeat("p", 1025), "too long"},
	} {
		_, err := s.Setup.Finish(t.Context(), token, bad[0], bad[1])
		testserver.WantRefusal(t, err, http.StatusBadRequest, bad[2])
	}
	var (
		racers sync.WaitGroup
		owners atomic.Int32
	)
	for i := range 4 {
		racers.Go(func() {
			if _, err := s.Setup.Finish(t.Context(), token, fmt.Sprintf("o%d@example.com", i%2), password); err != nil {
				testserver.WantRefusal(t, err, http.StatusForbidden, "already has an owner")
				return
			}
			owners.Add(1)
		})
	}
	racers.Wait()
	if link := must(s.Setup.EnsureOwner(t.Context(), "", "")); owners.Load() != 1 || link != "" {
		t.Errorf("%d owners, and the link is %q", owners.Load(), link)
	}
	// The winner's email is taken and the loser's is free.
	for _, email := range []string{"o0@example.com", "o1@example.com"} {
		if _, err := s.Invitations.Invite(t.Context(), s.Owner(), email); (err != nil) != (email == s.Owner().Email) {
			t.Errorf("adding %s beside the owner %s: %v", email, s.Owner().Email, err)
		}
	}
}

func TestTheSetupLinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testserver.Unowned(t)
		token := setupToken(s)
		check(t, s.Setup.Check(token))
		s.Skip(25 * time.Hour)
		testserver.WantRefusal(t, s.Setup.Check(token), http.StatusForbidden, "expired")
	})
}

func TestTheEnvironmentCreatesAnOwnerButNeverReplacesOne(t *testing.T) {
	s := testserver.Unowned(t)
	_, err := s.Setup.EnsureOwner(t.Context(), ownerEmail, "")
	testserver.WantRefusal(t, err, http.StatusBadRequest, "set both")
	must(s.Setup.EnsureOwner(t.Context(), " Olive@Example.com\n", password+"\r\n"))
	must(s.Setup.EnsureOwner(t.Context(), "other@example.com", "another password"))
	if person := must(signIn(s, "192.0.2.1", "OLIVE@example.com ", password)).Person; !person.Owner || person.Email != ownerEmail {
		t.Errorf("signed in as %+v", person)
	}
}

func TestGuessesAreThrottledAlikeForKnownAndUnknownEmails(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		var answers [2]string
		for i, email := range []string{ownerEmail, "nobody@example.com"} {
			for range 11 {
				_, err := signIn(s, "192.0.2.1", email, "a wrong guess")
				answers[i] += fmt.Sprintln(httperr.Of(err).Status, err)
			}
		}
		if answers[0] != answers[1] || strings.Count(answers[0], "401") != 10 {
			t.Errorf("answers:\n%s\n%s", answers[0], answers[1])
		}
		_, err := signIn(s, "192.0.2.1", ownerEmail, password)
		testserver.WantRefusal(t, err, http.StatusTooManyRequests, "wait 15 minutes")
		must(signIn(s, "192.0.2.2", ownerEmail, password))
		time.Sleep(16 * time.Minute)
		must(signIn(s, "192.0.2.1", ownerEmail, password))
	})
}

func TestGuessesFromManyAddressesAreThrottledByEmail(t *testing.T) {
	s := testserver.Start(t)
	check(t, s.Passwords.Weaken(t.Context(), s.Owner().User))
	var (
		guessers sync.WaitGroup
		judged   atomic.Int32
	)
	for i := range 110 {
		guessers.Go(func() {
			_, err := signIn(s, fmt.Sprintf("192.0.2.%d", i), ownerEmail, "a wrong guess")
			if httperr.Of(err).Status == http.StatusUnauthorized {
				judged.Add(1)
			}
		})
	}
	guessers.Wait()
	if judged.Load() != 100 {
		t.Errorf("%d guesses were judged, want 100", judged.Load())
	}
}

func TestGoodSignInsAtOnceAreNotThrottled(t *testing.T) {
	s := testserver.Start(t)
	var people sync.WaitGroup
	for range 12 {
		people.Go(func() {
			_, err := signIn(s, "192.0.2.1", ownerEmail, password)
			check(t, err)
		})
	}
	people.Wait()
}

func TestASessionEndsOnSignOutExpiryOrANewPassword(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		for name, end := range map[string]func(*auth.Session){
			"sign-out":     func(session *auth.Session) { check(t, s.Sessions.SignOut(t.Context(), session)) },
			"expiry":       func(*auth.Session) { s.Skip(8 * 24 * time.Hour) },
			"new_password": func(session *auth.Session) { check(t, s.Passwords.Weaken(t.Context(), session.Person.User)) },
		} {
			session := must(signIn(s, "192.0.2.1", s.Member(name+"@example.com").Email, password))
			s.Restart()
			if must(s.Sessions.Find(t.Context(), session.Secret)) == nil {
				t.Errorf("%s: the session did not survive a restart", name)
			}
			end(session)
			if must(s.Sessions.Find(t.Context(), session.Secret)) != nil {
				t.Errorf("%s: the session goes on", name)
			}
		}
	})
}

func TestADisabledPersonLosesEverythingAtOnce(t *testing.T) {
	s := testserver.Start(t)
	ana := s.Member("ana@example.com")
	id := s.NewClient()
	session := must(signIn(s, "192.0.2.1", ana.Email, password))
	tokens := s.Token(testserver.CodeForm(id, s.Consent(testserver.AuthorizeQuery(id, callback), ana, auth.Choice{})))
	var told atomic.Bool
	s.Callers.OnChange(func() { told.Store(true) })

	must(s.People.SetDisabled(t.Context(), s.Owner(), ana.Email, true))
	s.WantUsable(tokens, false)
	testserver.WantError(t, s.Refresh(id, tokens), http.StatusBadRequest, "invalid_grant")
	_, err := signIn(s, "192.0.2.1", ana.Email, password)
	testserver.WantRefusal(t, err, http.StatusUnauthorized, "do not match")
	_, current := s.Callers.Current(session.Person)
	if current || !told.Load() || must(s.Sessions.Find(t.Context(), session.Secret)) != nil {
		t.Errorf("current = %v, told = %v, or the session goes on", current, told.Load())
	}
}

func TestPublicURLMustBeAnOrigin(t *testing.T) {
	for _, public := range []string{
		"", "gate.example", "ftp://gate.example", "https://gate.example/mcp", "https://a:b@gate.example", "https://gate.example?x",
	} {
		if _, err := auth.New(t.Context(), nil, nil, nil, auth.Options{PublicURL: public}); err == nil {
			t.Errorf("%q was accepted", public)
		}
	}
}
