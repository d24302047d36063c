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
	// renewRetryDelay spaces the attempts to replace a token that still works.
	renewRetryDelay = 10 * time.Second
	// maxMissingScopes bounds the scopes that a downstream can make a login remember.
	maxMissingScopes = 100
)

// An UpdateFunc updates one stored login. It lets change alter the login as it is stored now, and saves the result, as
// one atomic step. It may run change more than once. If change fails, nothing is saved and its error is
// returned. Once the login is no longer stored, the error is [tools.ErrWithdrawn].
type UpdateFunc func(ctx context.Context, change func(*Login) error) error

// errUnchanged is how a change tells its UpdateFunc that there is nothing to save.
var errUnchanged = errors.New("unchanged")

// InMemory returns the UpdateFunc of a login that no other process shares.
func InMemory(login Login) UpdateFunc {
	var mu sync.Mutex
	return func(_ context.Context, change func(*Login) error) error {
		mu.Lock()
		defer mu.Unlock()
		next := login
		if err := change(&next); err != nil {
			return err
		}
		login = next
		return nil
	}
}

// A Source is a [tools.CredentialSource] for one login. While its token is good, it does no I/O and takes no lock.
type Source struct {
	flows      *Flows
	downstream *ResourceServer
	update     UpdateFunc
	token      atomic.Pointer[accessToken]

	// renewing is a lock that a caller can give up waiting for. It is held by
	// the one caller that is replacing the token, and guards the fields below.
	renewing chan struct{}
	// unsaved is a change with new tokens that could not be stored yet. They may be the only good ones.
	unsaved func(*Login) error
	// saveScheduled is set while a timer waits to try unsaved again.
	saveScheduled bool
	// failure is the latest attempt's, for the callers that were waiting while it ran.
	failure  error
	failedAt time.Time
	// watch outlasts a call, so that several short calls can together see that a lease is abandoned.
	watch leaseWatch
}

// An accessToken is ready to send, and does not change. Its credential is nil if the login has no token yet.
type accessToken struct {
	credential       *tools.Credential
	serial           int
	renewAt, expires time.Time
}

// hasPassed reports whether t has come. The zero time never does.
func hasPassed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// Source returns the source for a login, which update reads and writes.
func (f *Flows) Source(downstream *ResourceServer, login *Login, update UpdateFunc) (*Source, error) {
	s := &Source{flows: f, downstream: downstream, update: update, renewing: make(chan struct{}, 1)}
	return s, s.useTokenOf(login)
}

// ClientSource returns the source for a client's own credentials. Each process gets
// its own tokens, since getting one spends nothing.
func (f *Flows) ClientSource(downstream *ResourceServer, id, secret string) (*Source, error) {
	login := Login{Unattended: true, Client: Client{ID: id, Secret: secret}}
	return f.Source(downstream, &login, InMemory(login))
}

// useTokenOf makes the login's access token the one that calls get.
func (s *Source) useTokenOf(l *Login) error {
	token := &accessToken{serial: l.Serial, renewAt: l.RenewAt, expires: l.Expires}
	if l.AccessToken != "" {
		credential, err := s.downstream.NewCredential(l.AccessToken)
		if err != nil {
			return tools.Fail(tools.Refused, "its access token cannot be sent: %w", err)
		}
		token.credential = credential
	}
	s.token.Store(token)
	return nil
}

// Held returns the access token that the source has now, or nil. It renews nothing.
func (s *Source) Held() *tools.Credential { return s.token.Load().credential }

// Credential implements [tools.CredentialSource]. It renews a token shortly before its end.
func (s *Source) Credential(ctx context.Context) (*tools.Credential, error) {
	token := s.token.Load()
	if token.credential != nil && !hasPassed(token.renewAt) {
		return token.credential, nil
	}
	err := s.replace(ctx, token)
	if err == nil {
		return s.token.Load().credential, nil
	}
	if token.credential == nil || hasPassed(token.expires) || errors.Is(err, tools.ErrUnauthorized) {
		return nil, err
	}
	// The old token still works, so it is used, and renewing is tried again a little later.
	postponed := *token
	postponed.renewAt = time.Now().Add(min(renewRetryDelay, time.Until(token.expires)))
	s.token.CompareAndSwap(token, &postponed)
	return token.credential, nil
}

// Rejected implements [tools.CredentialSource]. A 403 means that the token lacks a scope (RFC 6750, section 3.1),
// which a new token would lack too. After a 401 the token is replaced, unless another call has already done that.
func (s *Source) Rejected(ctx context.Context, used *tools.Credential, resp *http.Response) error {
	if resp.StatusCode == http.StatusForbidden {
		// The scopes are shown to people, and a downstream could echo the token among them.
		scopes := used.BlankText(strings.Join(ChallengeOf(resp).Scopes, " "))
		return s.noteMissingScopes(ctx, strings.Fields(scopes))
	}
	token := s.token.Load()
	if token.credential != used {
		return nil
	}
	return s.replace(ctx, token)
}

// noteMissingScopes remembers scopes for the next sign-in, and returns the error for
// the call that lacked them. The login goes on working for the scopes that it has.
func (s *Source) noteMissingScopes(ctx context.Context, scopes []string) error {
	advice := ""
	err := s.update(ctx, func(l *Login) error {
		if l.Unattended {
			advice = "; grant it to the client, and list it in auth.oauth.scopes"
		}
		missing := union(l.Wanted, scopes)
		if len(missing) == len(l.Wanted) || len(missing) > maxMissingScopes {
			return errUnchanged
		}
		l.Wanted = missing
		return nil
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return tools.Fail(tools.Refused, "it wants more access, which could not be noted: %w", err)
	}
	lacking := quote("scope", strings.Join(scopes, " "))
	return fmt.Errorf("%w: this needs more access than it was given, %s%s", tools.ErrUnauthorized, lacking, advice)
}
