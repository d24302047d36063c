package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gatehouse/auth/idp"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
)

const (
	// DefaultRecheck leaves 40 minutes of the hour in which to ride out an outage.
	DefaultRecheck = 20 * time.Minute
	// MaxRecheck leaves time for several tries.
	MaxRecheck = 45 * time.Minute

	// confirmedFor is how long the provider's word on a person holds.
	confirmedFor = time.Hour
	// recheckLease is how long a check belongs to the process that took it up, and
	// so the wait before a failed one is tried again. It outlasts recheckTimeout.
	recheckLease   = time.Minute
	recheckTimeout = 20 * time.Second
	recheckPoll    = 15 * time.Second
	rechecksAtOnce = 8
	// startPatience is how long a start waits for the checks that fell due while it was down.
	startPatience = 5 * time.Second
)

// link ties a person to their account at the identity provider.
type link struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	// Salt does for sessions what a password's does.
	Salt string `json:"salt"`
	// Leftovers is set until what they made as a local user has been ended. No sign-in finishes before that.
	Leftovers bool `json:"leftovers,omitzero"`
	// Refresh is the provider's refresh token, sealed, or nil.
	Refresh  []byte    `json:"refresh,omitzero"`
	SignedIn time.Time `json:"signed_in"`
	// Until is when the provider's word runs out, and Due when to ask again.
	Until time.Time `json:"until,omitzero"`
	Due   time.Time `json:"due,omitzero"`
}

func newLink(issuer, subject string) *link {
	return &link{Issuer: issuer, Subject: subject, Salt: newID()}
}

// cut ends the provider's word, and the person's sessions, until they sign in again.
func (l *link) cut() {
	l.Refresh = nil
	l.Until = time.Time{}
	l.Salt = newID()
}

// confirm notes what the provider said when it was asked.
func (s *Service) confirm(u *user, groups []string, refresh string, asked time.Time) {
	u.Groups = groups
	u.Link.Until = asked.Add(confirmedFor)
	u.Link.Due = asked.Add(s.opts.Recheck)
	s.keepRefresh(u, refresh)
}

// keepRefresh leaves the old token where there is no new one: Google gives one only at first.
func (s *Service) keepRefresh(u *user, refresh string) {
	if refresh != "" {
		u.Link.Refresh = s.key.Seal([]byte(refresh), "auth.link "+u.ID)
	}
}

// startRechecks keeps the provider's word fresh, away from any call, until Close.
func (s *Service) startRechecks(ctx context.Context) error {
	if err := s.opts.Provider.Discover(ctx); errors.Is(err, idp.ErrWrongIssuer) {
		return err
	} else if err != nil {
		s.opts.Log.Error().Err(err).Msg("the identity provider does not answer, so nobody can sign in through it yet: check --oidc-issuer")
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	s.stopRechecks = func() { stop(); running.Wait() }
	caughtUp := make(chan struct{})
	running.Go(func() {
		s.recheckDue(life)
		close(caughtUp)
		for poll := time.Tick(min(recheckPoll, s.opts.Recheck)); ; s.recheckDue(life) {
			select {
			case <-life.Done():
				return
			case <-poll:
			}
		}
	})
	select {
	case <-caughtUp:
	case <-time.After(startPatience):
	}
	return nil
}

func (s *Service) isDue(u *user) bool {
	return s.isLinked(u) && u.Link.Refresh != nil && !time.Now().Before(u.Link.Due)
}

// recheckDue passes over people who hold neither a token nor a session.
func (s *Service) recheckDue(ctx context.Context) {
	holders := map[string]bool{}
	for _, g := range s.grants.All() {
		holders[g.User] = true
	}
	var checks errgroup.Group
	checks.SetLimit(rechecksAtOnce)
	for _, u := range s.users.All() {
		if ctx.Err() != nil || !s.isDue(u) || !holders[u.ID] && time.Since(u.Link.SignedIn) > sessionTTL {
			continue
		}
		checks.Go(func() error {
			// One that has begun runs to its end, or a rotated token could be lost.
			if err := s.recheck(context.WithoutCancel(ctx), u.ID); err != nil && !errors.Is(err, errOvertaken) {
				s.opts.Log.Warn().Err(
					err,
				).Str(
					"person",
					u.Email,
				).Time(
					"access_until",
					u.Link.Until,
				).Msg(
					"could not confirm a person with the identity provider",
				)
			}
			return nil
		})
	}
	_ = checks.Wait() // each has logged its own failure
}

var errOvertaken = errors.New("another process or a new sign-in came first")

// recheck asks the provider about one person, if this process wins the lease.
func (s *Service) recheck(ctx context.Context, id string) error {
	before, err := s.changeUser(ctx, id, "", func(u *user) error {
		if !s.isDue(u) {
			return errOvertaken
		}
		u.Link.Due = time.Now().Add(recheckLease)
		return nil
	})
	if err != nil {
		return err
	}
	refresh, err := s.key.Open(before.Link.Refresh, "auth.link "+id)
	if err != nil {
		return fmt.Errorf("opening the refresh token: %w", err)
	}
	asked := time.Now()
	asking, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	said, keep, err := s.opts.Provider.Recheck(asking, before.Link.Subject, string(refresh))
	settle := func(email string, f func(*user)) (*user, error) {
		return s.changeUser(ctx, id, email, func(u *user) error {
			if u.Link == nil || !bytes.Equal(u.Link.Refresh, before.Link.Refresh) {
				return errOvertaken
			}
			f(u)
			return nil
		})
	}
	var (
		email string
		after *user
	)
	if err == nil && said.GroupsUnknown && len(before.Groups) > 0 {
		// Going on with none would lift every block that names one of their groups.
		err = idp.RefusedError(
			"the identity provider did not repeat their groups: have it send the groups claim from its userinfo endpoint",
		)
	}
	if err == nil {
		email, err = parseEmail(said.Email)
	}
	if err == nil {
		after, err = settle(email, func(u *user) { s.confirm(u, said.Groups, keep, asked) })
	}
	_, refused := errors.AsType[idp.RefusedError](err)
	switch {
	case refused || errors.Is(err, errkind.ErrInvalid):
		if _, err := settle("", func(u *user) { u.Link.cut() }); err != nil {
			return err
		}
		return s.record(audit.Event{Kind: "sign_in_ended", Actor: before.caller().Name(), Detail: map[string]string{"reason": err.Error()}})
	case err != nil && keep != string(refresh):
		_, unsaved := settle("", func(u *user) { s.keepRefresh(u, keep) })
		return errors.Join(err, unsaved)
	case err == nil && (after.Email != before.Email || !slices.Equal(after.Groups, before.Groups)):
		return s.userEvent("user_changed", before.caller(), after)
	}
	return err
}
