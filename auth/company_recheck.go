package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"gatehouse/auth/idp"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
)

const (
	// DefaultRecheck is how often the identity provider is asked about each person. Its answer
	// is good for an hour, which leaves 40 minutes in which to ride out an outage.
	DefaultRecheck = 20 * time.Minute
	// MaxRecheck is the longest interval that leaves time for several tries within the hour.
	MaxRecheck = 45 * time.Minute

	// recheckLease is how long a check belongs to the process that took it up, and
	// so the wait before a failed one is tried again. It outlasts recheckTimeout.
	recheckLease   = time.Minute
	recheckTimeout = 20 * time.Second
	recheckPoll    = 15 * time.Second
	rechecksAtOnce = 8
	// startWait is how long a server's start waits for the checks that fell due while it was down.
	startWait = 5 * time.Second
)

var errOvertaken = errors.New("another process or a new sign-in came first")

// A rechecker asks the identity provider again about the people who sign in there, so that
// someone whom the company removes loses access here too. No call ever waits for it.
type rechecker struct {
	provider *companyProvider
	users    *userTable
	grants   *grantTable
	audit    *audit.Log
	log      zerolog.Logger
}

// start runs the checks in the background until stop is called. A provider that is down
// does not keep the server from starting, but one that is configured under the wrong name does.
func (r *rechecker) start(ctx context.Context) (stop func(), err error) {
	err = r.provider.Discover(ctx)
	if errors.Is(err, idp.ErrWrongIssuer) {
		return nil, err
	}
	if err != nil {
		r.log.Error().Err(err).Msg("the identity provider does not answer, so nobody can sign in through it yet: check --oidc-issuer")
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	caughtUp := make(chan struct{})
	running.Go(func() {
		r.checkAllDue(ctx)
		close(caughtUp)
		r.poll(ctx)
	})
	select {
	case <-caughtUp:
	case <-time.After(startWait):
	}
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (r *rechecker) poll(ctx context.Context) {
	ticks := time.Tick(min(recheckPoll, r.provider.recheckEvery))
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.checkAllDue(ctx)
		}
	}
}

func (r *rechecker) isDue(u *user) bool {
	return u.canBeRecheckedAt(r.provider.Issuer()) && !time.Now().Before(u.Company.RecheckAt)
}

// checkAllDue checks each person who is due, and waits for the results.
// It passes over those who can hold neither a token nor a session.
func (r *rechecker) checkAllDue(ctx context.Context) {
	hasToken := map[string]bool{}
	for _, g := range r.grants.All() {
		hasToken[g.User] = true
	}
	var checks errgroup.Group
	checks.SetLimit(rechecksAtOnce)
	for _, u := range r.users.All() {
		if ctx.Err() != nil || !r.isDue(u) {
			continue
		}
		mayHaveSession := time.Since(u.Company.SignedIn) <= sessionTTL
		if !hasToken[u.ID] && !mayHaveSession {
			continue
		}
		checks.Go(func() error {
			// A check that has begun runs to its end, or a rotated refresh token could be lost.
			err := r.check(context.WithoutCancel(ctx), u.ID)
			if err != nil && !errors.Is(err, errOvertaken) {
				r.log.Warn().Err(err).Str("person", u.Email).Time("access_until", u.Company.VerifiedUntil).
					Msg("could not confirm a person with the identity provider")
			}
			return nil
		})
	}
	_ = checks.Wait() // Each check has logged its own failure.
}

// check asks the provider about one person, if this process wins the lease, and saves what it says.
func (r *rechecker) check(ctx context.Context, id string) error {
	before, err := r.takeLease(ctx, id)
	if err != nil {
		return err
	}
	refreshToken, err := r.provider.openRefreshToken(before)
	if err != nil {
		return fmt.Errorf("opening the refresh token: %w", err)
	}
	answer, err := r.ask(ctx, before, refreshToken)
	var after *user
	if err == nil {
		after, err = r.saveVerified(ctx, before, answer)
	}

	_, refused := errors.AsType[idp.RefusedError](err)
	unusableEmail := errors.Is(err, errkind.ErrInvalid)
	switch {
	case refused || unusableEmail:
		return r.endLogin(ctx, before, err)
	case err != nil && answer.refreshToken != refreshToken:
		// The check failed after the provider had rotated the token, and the next try needs the new one.
		keep := func(u *user) { r.provider.keepRefreshToken(u, answer.refreshToken) }
		_, saveErr := r.users.change(ctx, id, unlessOvertaken(before, keep))
		return errors.Join(err, saveErr)
	case err != nil:
		return err
	case after.Email != before.Email || !slices.Equal(after.Groups, before.Groups):
		return r.users.record("user_changed", before.caller(), after)
	}
	return nil
}

// takeLease puts off a person's next check, so that no other process begins it. It returns the user as it left them.
func (r *rechecker) takeLease(ctx context.Context, id string) (*user, error) {
	return r.users.change(ctx, id, func(u *user) error {
		if !r.isDue(u) {
			return errOvertaken
		}
		u.Company.RecheckAt = time.Now().Add(recheckLease)
		return nil
	})
}

// ask returns what the provider says of u now. Even beside an error, the answer has the refresh token to keep.
func (r *rechecker) ask(ctx context.Context, u *user, refreshToken string) (verification, error) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	identity, nextToken, err := r.provider.Recheck(ctx, u.Company.Subject, refreshToken)
	if err == nil && identity.GroupsUnknown && len(u.Groups) > 0 {
		// Going on with no groups would lift every block that names one of theirs.
		err = idp.RefusedError("the identity provider did not repeat their groups: " +
			"have it send the groups claim from its userinfo endpoint")
	}
	return verification{Identity: identity, refreshToken: nextToken, asked: asked}, err
}

// saveVerified extends a person's access. It returns [errkind.ErrInvalid] if their email is malformed or is someone else's.
func (r *rechecker) saveVerified(ctx context.Context, before *user, answer verification) (*user, error) {
	email, err := parseEmail(answer.Email)
	if err != nil {
		return nil, err
	}
	note := func(u *user) { r.provider.noteVerified(u, answer) }
	return r.users.changeWithEmail(ctx, before.ID, email, unlessOvertaken(before, note))
}

// endLogin takes away a person's access until they sign in again, and records why.
func (r *rechecker) endLogin(ctx context.Context, before *user, reason error) error {
	end := func(u *user) { u.Company.end() }
	if _, err := r.users.change(ctx, before.ID, unlessOvertaken(before, end)); err != nil {
		return err
	}
	detail := map[string]string{"reason": reason.Error()}
	return record(r.audit, audit.Event{Kind: "sign_in_ended", Actor: before.caller().Name(), Detail: detail})
}

// unlessOvertaken wraps an edit so that it applies only if the user still has the refresh token that they had
// before the check. Otherwise they have since signed in again, been reset or been disabled, and the answer is stale.
func unlessOvertaken(before *user, edit func(*user)) func(*user) error {
	return func(u *user) error {
		if u.Company == nil || !bytes.Equal(u.Company.SealedRefresh, before.Company.SealedRefresh) {
			return errOvertaken
		}
		edit(u)
		return nil
	}
}
