package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gatehouse/tools"
)

const (
	// retryGap spaces the attempts to replace a token that still works.
	retryGap = 10 * time.Second
	// saveGap spaces the attempts to save tokens that the keeper could not take.
	saveGap = 500 * time.Millisecond
	// maxWanted bounds the scopes that a downstream can have remembered.
	maxWanted = 100
)

// A Keeper lets change alter a login as it is stored now, and saves the result, as one
// step. If change fails, nothing is saved and its error is returned. It may run change again.
// Once the login is no longer stored, its error is tools.ErrWithdrawn.
type Keeper func(ctx context.Context, change func(*Login) error) error

// InMemory keeps a login that no other process shares.
func InMemory(login Login) Keeper {
	var mu sync.Mutex
	return func(_ context.Context, change func(*Login) error) error {
		mu.Lock()
		defer mu.Unlock()
		next := login
		err := change(&next)
		if err == nil {
			login = next
		}
		return err
	}
}

// A Source is a tools.CredentialSource for one login. While its token is good, it does no I/O.
type Source struct {
	desk *Desk
	site *Site
	keep Keeper
	held atomic.Pointer[held]

	// turn is filled by the one caller that is replacing the token, and guards the rest.
	turn chan struct{}
	// unsaved stores tokens that the keeper could not take yet. They may be the only good ones.
	unsaved  func(*Login) error
	retrying bool
	failure  error
	failedAt time.Time
	// watch outlasts a call, so that calls too short to see a lease out do so between them.
	watch leaseWatch
}

// held is an access token, ready to send. Its credential is nil if there is none yet.
type held struct {
	credential       *tools.Credential
	serial           int
	renewAt, expires time.Time
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// Source returns the source for a login, which keep has stored.
func (d *Desk) Source(site *Site, login *Login, keep Keeper) (*Source, error) {
	s := &Source{desk: d, site: site, keep: keep, turn: make(chan struct{}, 1)}
	return s, s.hold(login)
}

// ClientSource returns the source for a client's own credentials. Each process gets
// its own tokens, since getting one spends nothing.
func (d *Desk) ClientSource(site *Site, id, secret string) (*Source, error) {
	login := Login{Unattended: true, Client: Client{ID: id, Secret: secret}}
	return d.Source(site, &login, InMemory(login))
}

func (s *Source) hold(l *Login) (err error) {
	h := &held{serial: l.Serial, renewAt: l.RenewAt, expires: l.Expires}
	if l.AccessToken != "" {
		if h.credential, err = s.site.Place(l.AccessToken); err != nil {
			return tools.Fail(tools.Refused, "its access token cannot be sent: %w", err)
		}
	}
	s.held.Store(h)
	return nil
}

// Credential implements tools.CredentialSource.
func (s *Source) Credential(ctx context.Context) (*tools.Credential, error) {
	h := s.held.Load()
	if h.credential != nil && !passed(h.renewAt) {
		return h.credential, nil
	}
	err := s.replace(ctx, h)
	if err == nil {
		return s.held.Load().credential, nil
	}
	if h.credential == nil || passed(h.expires) || errors.Is(err, tools.ErrUnauthorized) {
		return nil, err
	}
	later := *h
	later.renewAt = time.Now().Add(min(retryGap, time.Until(h.expires)))
	s.held.CompareAndSwap(h, &later)
	return h.credential, nil
}

// Rejected implements tools.CredentialSource.
func (s *Source) Rejected(ctx context.Context, used *tools.Credential, resp *http.Response) error {
	if resp.StatusCode == http.StatusForbidden {
		return s.want(ctx, strings.Fields(used.BlankText(strings.Join(ChallengeOf(resp).Scopes, " "))))
	}
	if h := s.held.Load(); h.credential == used {
		return s.replace(ctx, h)
	}
	return nil
}

// errUnchanged is how a change says that there is nothing to save.
var errUnchanged = errors.New("unchanged")

// want remembers scopes for the next sign-in. The login goes on working for what it has.
func (s *Source) want(ctx context.Context, scopes []string) error {
	mend := ""
	err := s.keep(ctx, func(l *Login) error {
		if l.Unattended {
			mend = "; grant it to the client, and list it in auth.oauth.scopes"
		}
		wanted := union(l.Wanted, scopes)
		if len(wanted) == len(l.Wanted) || len(wanted) > maxWanted {
			return errUnchanged
		}
		l.Wanted = wanted
		return nil
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return tools.Fail(tools.Refused, "it wants more access, which could not be noted: %w", err)
	}
	return fmt.Errorf(
		"%w: this needs more access than it was given, %s%s",
		tools.ErrUnauthorized,
		quote("scope", strings.Join(scopes, " ")),
		mend,
	)
}

// replace gets a token newer than stale. Callers that arrive together share one attempt and its outcome.
func (s *Source) replace(ctx context.Context, stale *held) error {
	arrived := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return tools.Fail(tools.Refused, "its login was still being renewed: %w", context.Cause(ctx))
	}
	switch {
	case s.held.Load().serial != stale.serial:
		return nil
	case s.failedAt.After(arrived):
		return s.failure
	}
	login, err := s.renew(ctx, stale.serial)
	switch {
	case err != nil:
		err = tools.Fail(tools.Refused, "its login could not be renewed: %w", err)
	case login.Lapsed != "":
		err = fmt.Errorf("%w: %s", tools.ErrUnauthorized, login.Lapsed)
	case login.Serial == stale.serial:
		err = tools.ErrUnauthorized
	default:
		return s.hold(&login)
	}
	if ctx.Err() == nil {
		s.failure = err
		s.failedAt = time.Now()
	}
	return err
}

// renew returns the login as it is saved, after refreshing it unless another process has.
func (s *Source) renew(ctx context.Context, stale int) (Login, error) {
	// A refresh token may work only once, so a caller that leaves must not cut this short.
	lasting := context.WithoutCancel(ctx)
	if s.unsaved != nil {
		if _, err := s.save(lasting, s.unsaved); err != nil {
			return Login{}, err
		}
	}
	login, leased, err := s.lease(ctx, stale)
	if !leased {
		return login, err
	}
	stopExtending := s.extendLease(lasting)
	defer stopExtending()
	next := login
	if next.Unattended {
		err = s.desk.grantClient(lasting, s.site, &next)
	} else {
		err = next.refresh(lasting, s.site)
	}
	refused := s.endsLogin(lasting, &next, err)
	if refused && !next.Unattended {
		next.Lapsed = err.Error()
	}
	saved, saveErr := s.save(lasting, func(l *Login) error {
		s.settle(l, login.Serial, next)
		return nil
	})
	switch {
	case saveErr != nil:
		return Login{}, saveErr
	case !refused:
		return saved, err
	case saved.Unattended:
		saved.Lapsed = err.Error() // for this call only: the client may be enabled again
	}
	return saved, nil
}

// save applies a change, and keeps trying until that has worked or the login is gone. It needs the turn.
func (s *Source) save(ctx context.Context, change func(*Login) error) (saved Login, err error) {
	err = s.keep(ctx, func(l *Login) error {
		defer func() { saved = *l }()
		return change(l)
	})
	s.unsaved = nil
	if err != nil && !errors.Is(err, tools.ErrWithdrawn) {
		s.unsaved = change
		s.saveLater(ctx)
	}
	return saved, err
}

// saveLater waits for no call, since until the save a restart or another process would use the spent refresh token.
func (s *Source) saveLater(ctx context.Context) {
	if s.retrying {
		return
	}
	s.retrying = true
	time.AfterFunc(saveGap, func() {
		s.turn <- struct{}{}
		defer func() { <-s.turn }()
		s.retrying = false
		if s.unsaved != nil {
			_, _ = s.save(ctx, s.unsaved) // a failure comes back here
		}
	})
}

// endsLogin reports whether the token endpoint's refusal is one that only connecting again can mend.
func (s *Source) endsLogin(ctx context.Context, l *Login, err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	switch refusal.Code {
	case "invalid_grant", "invalid_refresh_token" /* Slack */, "bad_refresh_token" /* GitHub */ :
		return true
	case "invalid_client", "unauthorized_client":
		if l.Client.Registration != "" {
			_ = s.desk.registrations.Delete(ctx, l.Client.Registration) // otherwise the next sign-in finds out
		}
		return !l.Client.Declared // a wrong secret in the deployment must not sign everyone out
	}
	return false
}
