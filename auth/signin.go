package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
)

// Failed sign-ins allowed in a window. The tightest limit is on an email from
// one address, so that a stranger's guesses do not lock its owner out.
const (
	failureWindow           = 15 * time.Minute
	failuresPerEmailAndAddr = 10
	failuresPerEmail        = 100
	failuresPerAddr         = 300
)

// SignIn checks a password and starts a session. An unknown email costs the
// same work, counts against the same limits and gets the same answer as a wrong
// password.
//
// The browser's current session, if it has one, is kept when it is the same
// person's, so that forms open in other tabs stay good. Another person's is ended.
func (s *Service) SignIn(r *http.Request, email, password string, current *Session) (*Session, error) {
	if err := s.admit(s.limits.signIns, r); err != nil {
		return nil, err
	}
	u, err := s.checkPassword(r.Context(), s.opts.ClientAddr(r), foldEmail(email), password)
	if err != nil {
		return nil, err
	}
	return s.enter(r, u, "password", current)
}

func (s *Service) checkPassword(ctx context.Context, addr netip.Addr, email, password string) (*user, error) {
	ctx = store.WithNeed(ctx, store.Urgent) // A full store must let people in, and still count their failures.
	// Keyed, because people do type their password into the email field.
	emailKey := s.key.Digest("auth.failures", []byte(email))
	counters := []failureCounter{
		{"auth.failures." + network(addr).String(), failuresPerAddr},
		{"auth.failures." + network(addr).String() + "." + emailKey, failuresPerEmailAndAddr},
		{"auth.failures." + emailKey, failuresPerEmail},
	}
	var u *user
	// The limits are read and raised under the same turn as the hash, so that
	// parallel guesses cannot outrun them.
	err := s.oneHashAtATime(ctx, func() (err error) {
		if err := s.checkFailures(ctx, counters); err != nil {
			return err
		}
		u, err = s.userByEmail(ctx, email)
		if err != nil || u.accepts(password) {
			return err
		}
		return s.countFailure(context.WithoutCancel(ctx), counters)
	})
	if errors.Is(err, errkind.ErrUnauthenticated) {
		event := audit.Event{Kind: "sign_in_failed", Detail: map[string]string{"address": addr.String()}}
		if u != nil {
			event.Actor = u.caller().Name()
		}
		if err := s.audit.FailedAttempt(event); err != nil {
			return nil, err
		}
	}
	return u, err
}

// accepts reports whether u, which may be nil, signs in with that password.
func (u *user) accepts(password string) bool {
	h := blankHash()
	if u != nil && u.Password != nil && !u.Disabled {
		h = u.Password
	}
	return equal(h.sum(password), h.Sum)
}

type failureCounter struct {
	name  string
	limit int64
}

func (s *Service) checkFailures(ctx context.Context, counters []failureCounter) error {
	for _, c := range counters {
		n, err := s.store.Add(ctx, c.name, 0, failureWindow)
		if err != nil {
			return fmt.Errorf("reading failed sign-ins: %w", err)
		}
		if n >= c.limit {
			return errkind.Errorf(
				errkind.ErrThrottled,
				"too many failed sign-ins: wait %.0f minutes and try again",
				failureWindow.Minutes(),
			)
		}
	}
	return nil
}

// countFailure always returns an error: the refusal, or why it could not count.
func (s *Service) countFailure(ctx context.Context, counters []failureCounter) error {
	for _, c := range counters {
		if _, err := s.store.Add(ctx, c.name, 1, failureWindow); err != nil {
			return fmt.Errorf("counting a failed sign-in: %w", err)
		}
	}
	return errkind.Errorf(errkind.ErrUnauthenticated, "that email and password do not match: check both and try again")
}
