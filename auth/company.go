package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"gatehouse/auth/idp"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
)

// CallbackPath is where the identity provider sends the browser back.
const CallbackPath = "/signin/oidc/callback"

const (
	attemptTTL = 15 * time.Minute
	maxNext    = 2 * maxClientID
	// shortNext is enough for a page of the console. A full store lets only such a sign-in use its reserve.
	shortNext = 256
)

// attempt is a sign-in that has left for the provider. Its key is the hash of its
// state and its browser's secret, so no other browser can finish it.
type attempt struct {
	Next   string `json:"next"`
	Insist bool   `json:"insist,omitzero"`
}

// ProviderHost names the identity provider for people. It is "" if there is none.
func (s *Service) ProviderHost() string {
	if s.opts.Provider == nil {
		return ""
	}
	return s.opts.Provider.Host()
}

// CheckCompany says why the identity provider's discovery document cannot be used. It returns nil if there is no provider.
func (s *Service) CheckCompany(ctx context.Context) error {
	if s.opts.Provider == nil {
		return nil
	}
	return s.opts.Provider.Discover(ctx)
}

// BeginSignIn returns the provider's page at which a browser signs in. browser is
// a secret from its cookie, and next is where it goes in the end.
func (s *Service) BeginSignIn(r *http.Request, browser, next string) (string, error) {
	if err := s.admit(s.limits.signIns, r); err != nil {
		return "", err
	}
	if len(next) > maxNext {
		return "", errkind.Errorf(
			errkind.ErrInvalid,
			"the link that led here is too long: sign in from the home page, and then open it again",
		)
	}
	return s.leave(r.Context(), browser, attempt{Next: next})
}

func (s *Service) leave(ctx context.Context, browser string, a attempt) (string, error) {
	state := randomSecret()
	page, err := s.opts.Provider.URL(ctx, s.trip(state, a))
	if err != nil {
		return "", s.providerFailed(err)
	}
	if len(a.Next) <= shortNext {
		ctx = store.WithNeed(ctx, store.Urgent)
	}
	if err := s.attempts.Create(ctx, hash(state+" "+browser), a, time.Now().Add(attemptTTL)); err != nil {
		return "", fmt.Errorf("saving a sign-in: %w", err)
	}
	return page, nil
}

func (s *Service) trip(state string, a attempt) idp.Attempt {
	return idp.Attempt{
		Redirect: s.opts.PublicURL + CallbackPath, State: state, Insist: a.Insist,
		Nonce: s.Derive("oidc nonce", state), Verifier: s.Derive("oidc verifier", state),
	}
}

// FinishSignIn takes the request with which a browser came back from the provider,
// and says where it goes now. A nil session with no error sends it to the provider
// once more, for a refresh token. current is treated as by [Service.SignIn].
func (s *Service) FinishSignIn(r *http.Request, browser string, current *Session) (_ *Session, next string, err error) {
	ctx := r.Context()
	answer := r.URL.Query()
	a, err := s.attempts.Take(ctx, hash(answer.Get("state")+" "+browser))
	if errors.Is(err, store.ErrNotFound) {
		return nil, "", errkind.Errorf(
			errkind.ErrForbidden,
			"this sign-in has expired, was used already or began in another browser: start again",
		)
	}
	if err != nil {
		return nil, "", fmt.Errorf("reading a sign-in: %w", err)
	}
	asked := time.Now()
	id, refresh, err := s.opts.Provider.Finish(ctx, s.trip(answer.Get("state"), a), answer)
	var u *user
	if err == nil {
		u, err = s.welcome(ctx, id, refresh, asked)
	} else {
		err = s.providerFailed(err)
	}
	if errors.Is(err, errkind.ErrForbidden) {
		detail := map[string]string{"address": s.opts.ClientAddr(r).String(), "method": "oidc", "reason": err.Error()}
		if err := s.audit.FailedAttempt(audit.Event{Kind: "sign_in_failed", Detail: detail}); err != nil {
			return nil, a.Next, err
		}
	}
	if err != nil {
		return nil, a.Next, err
	}
	if u.Link.Refresh == nil {
		if !a.Insist {
			page, err := s.leave(ctx, browser, attempt{Next: a.Next, Insist: true})
			return nil, page, err
		}
		s.opts.Log.Warn().Str(
			"person",
			u.Email,
		).Msg(
			"the identity provider gave no refresh token, so this person must sign in every hour: allow the client the refresh_token grant and offline access",
		)
	}
	started, err := s.enter(r, u, "oidc", current)
	return started, a.Next, err
}

func (s *Service) providerFailed(err error) error {
	if _, ok := errors.AsType[idp.RefusedError](err); ok {
		return errkind.Errorf(errkind.ErrForbidden, "you were not signed in. %v", err)
	}
	s.opts.Log.Error().Err(err).Msg("a sign-in at the identity provider failed")
	return errkind.Errorf(
		errkind.ErrUnavailable,
		"the identity provider could not be used (%v): try again in a moment, and tell an admin if it goes on",
		err,
	)
}

// welcome finds, joins or creates the person whom the provider names. Nothing is
// kept of a stranger whom no manifest names.
func (s *Service) welcome(ctx context.Context, id idp.Identity, refresh string, asked time.Time) (*user, error) {
	email, err := parseEmail(id.Email)
	if err != nil {
		return nil, errkind.Errorf(
			errkind.ErrForbidden,
			"the identity provider gave an email address that cannot be used here: ask its admin to correct it",
		)
	}
	known := s.linkedTo(id.Subject)
	if known == nil {
		if known, err = s.userByEmail(ctx, email); err != nil {
			return nil, err
		}
	}
	stranger := errkind.Errorf(
		errkind.ErrForbidden,
		"%s has no access here: ask an admin to list you, or one of your groups, under access.members",
		email,
	)
	fresh := user{Email: email, Groups: id.Groups, Created: asked.UTC()}
	switch {
	case known != nil:
		fresh.ID = known.ID
	case len(s.standing(fresh.caller())) == 0:
		return nil, stranger
	default:
		fresh.ID = s.idFor(id.Subject, email)
	}
	var event string
	u, err := s.changeUser(ctx, fresh.ID, email, func(u *user) error {
		event = ""
		if u.ID == "" {
			*u = fresh
			event = "user_created"
			u.Link = newLink(s.opts.Provider.Issuer(), id.Subject)
		}
		if u.Disabled {
			return errkind.Errorf(errkind.ErrForbidden, "%s is disabled here: ask an admin", email)
		}
		if !s.isLinked(u) {
			if u.Email != email { // which is all that could make the record theirs
				return errkind.Errorf(errkind.ErrForbidden, "your record here changed as you signed in: start again")
			}
			u.join(newLink(s.opts.Provider.Issuer(), id.Subject))
			event = "user_joined"
		}
		if u.Link.Subject != id.Subject {
			// An address that has passed to someone else must not bring its old accounts.
			return errkind.Errorf(
				errkind.ErrForbidden,
				"%s belongs here to another account at the identity provider: ask the owner to run `gatehouse users reset %[1]s`",
				email,
			)
		}
		u.Link.SignedIn = asked
		s.confirm(u, id.Groups, refresh, asked)
		s.dropNeedlessInvite(u)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if event != "" {
		err = errors.Join(s.userEvent(event, u.caller(), u), s.dropEnded(ctx, u, u.caller()))
	}
	if u.Link.Leftovers {
		err = errors.Join(err, s.clearLeftovers(context.WithoutCancel(ctx), u))
	}
	if err != nil {
		return nil, err
	}
	if len(s.standing(u.caller())) == 0 {
		return nil, stranger
	}
	return u, nil
}

// idFor derives a newcomer's id, so that two first sign-ins at once make one person. It
// passes over a record that the subject once had, which has gone on under another email.
func (s *Service) idFor(subject, email string) string {
	for seed := email; ; {
		id := userPrefix + s.key.Digest("auth.user", []byte(s.opts.Provider.Issuer()), []byte(subject), []byte(seed))[:16]
		if u, taken := s.users.Lookup(id); !taken || u.Email == email {
			return id
		}
		seed = id
	}
}

// join hands a person over to the provider. Anyone could have used their invite,
// so what was made with the password ends. Nobody invited the owner.
func (u *user) join(joined *link) {
	if u.ID != ownerID {
		u.Epoch = newID()
		joined.Leftovers = u.Link == nil || u.Link.Leftovers
	}
	u.Password = nil
	u.Invite = nil
	u.Pending = false
	u.Link = joined
}

// clearLeftovers ends what a new epoch does not: the accounts that were connected,
// and the agents' tokens that were made, by whoever had u's password.
func (s *Service) clearLeftovers(ctx context.Context, u *user) error {
	err := s.opts.LapseAccounts(ctx, u.caller(), u.ID)
	for id, g := range s.grants.All() {
		if g.Invitee == u.ID {
			err = errors.Join(err, s.revoke(ctx, id, u.caller().Name(), "its maker was joined to the identity provider"))
		}
	}
	if err == nil {
		_, err = s.changeUser(ctx, u.ID, "", func(u *user) error {
			if u.Link != nil {
				u.Link.Leftovers = false
			}
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("ending what was made with the password of %s: %w", u.Email, err)
	}
	return nil
}

// isLinked reports whether u signs in at the provider that is configured now.
func (s *Service) isLinked(u *user) bool {
	return u.Link != nil && s.opts.Provider != nil && u.Link.Issuer == s.opts.Provider.Issuer()
}

func (s *Service) linkedTo(subject string) *user {
	for _, u := range s.users.All() {
		if s.isLinked(u) && u.Link.Subject == subject {
			return u
		}
	}
	return nil
}
