package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const sessionTTL = 7 * 24 * time.Hour

// A Session is a signed-in browser.
type Session struct {
	// Secret is the value for the browser's cookie.
	Secret  string
	Person  *policy.Caller
	Expires time.Time

	salt string
}

// session is stored under the hash of its secret.
type session struct {
	User string `json:"user"`
	// Salt ties the session to the password or the provider's word that began it,
	// and to the person's epoch, so that a change to any of them ends it.
	Salt    string    `json:"salt,omitempty"`
	Expires time.Time `json:"expires"`
}

func (u *user) salt() string {
	switch {
	case u.Password != nil:
		return u.Epoch + u.Password.Salt
	case u.Link != nil:
		return u.Epoch + u.Link.Salt
	}
	return u.Epoch
}

// enter records a sign-in and gives the browser its session.
func (s *Service) enter(r *http.Request, u *user, method string, current *Session) (*Session, error) {
	if err := s.admitSession(u.caller()); err != nil {
		return nil, err
	}
	ctx := r.Context()
	detail := map[string]string{"address": s.opts.ClientAddr(r).String(), "method": method}
	if err := s.record(audit.Event{Kind: "sign_in", Actor: u.caller().Name(), Detail: detail}); err != nil {
		return nil, err
	}
	if current != nil {
		if current.Person.User == u.ID && current.salt == u.salt() {
			return current, nil
		}
		if err := s.SignOut(ctx, current); err != nil {
			return nil, err
		}
	}
	return s.startSession(ctx, u)
}

func (s *Service) startSession(ctx context.Context, u *user) (*Session, error) {
	started := &Session{Secret: randomSecret(), Person: u.caller(), Expires: time.Now().Add(sessionTTL), salt: u.salt()}
	stored := session{User: u.ID, Salt: u.salt(), Expires: started.Expires}
	if err := s.sessions.Create(store.WithNeed(ctx, store.Urgent), hash(started.Secret), stored, started.Expires); err != nil {
		return nil, fmt.Errorf("saving a session: %w", err)
	}
	return started, nil
}

// Session returns the session that a cookie's secret stands for, or nil if it
// has ended or never was.
func (s *Service) Session(ctx context.Context, secret string) (*Session, error) {
	stored, err := s.sessions.Get(ctx, hash(secret))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading a session: %w", err)
	}
	u, ok := s.activeUser(stored.User)
	if !ok || u.salt() != stored.Salt {
		s.catchUp()
		u, ok = s.activeUser(stored.User)
	}
	if !ok || u.salt() != stored.Salt || u.Link != nil && len(s.standing(u.caller())) == 0 {
		return nil, nil
	}
	return &Session{Secret: secret, Person: u.caller(), Expires: stored.Expires, salt: stored.Salt}, nil
}

// SignOut ends a session. The person's clients stay connected.
func (s *Service) SignOut(ctx context.Context, ended *Session) error {
	if err := s.sessions.Delete(ctx, hash(ended.Secret)); err != nil {
		return fmt.Errorf("ending a session: %w", err)
	}
	return s.record(audit.Event{Kind: "sign_out", Actor: ended.Person.Name()})
}

// Derive returns a value that only this server can work out from secret, and a
// different one for each purpose. Pages make their CSRF tokens with it.
func (s *Service) Derive(purpose, secret string) string {
	return s.key.Digest("auth.derive", []byte(purpose), []byte(secret))
}
