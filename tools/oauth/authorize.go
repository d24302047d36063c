package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"

	"gatehouse/internal/store"
)

const (
	// attemptLifetime is how long a person has to sign in at the server.
	attemptLifetime = 15 * time.Minute
	offlineAccess   = "offline_access"
)

// An Attempt is a sign-in that is under way.
type Attempt struct {
	// Note is what Begin was given.
	Note     jsontext.Value `json:"note,omitzero"`
	Login    Login          `json:"login"`
	Verifier string         `json:"verifier"`
	// SendsIssuer is set if the server promises to name itself in its answer (RFC 9207).
	SendsIssuer bool `json:"sends_issuer"`
}

// A Start is what a sign-in begins with.
type Start struct {
	// Browser is a secret of the browser that begins it. Only that one can end it.
	Browser string
	// Previous is the login that it replaces, whose scopes are asked for again with those it lacked. It may be nil.
	Previous *Login
	// Note comes back with the Attempt.
	Note jsontext.Value
}

// Begin returns the address to send a person to.
func (d *Desk) Begin(ctx context.Context, site *Site, start Start) (string, error) {
	server, err := site.Discover(ctx)
	if err != nil {
		return "", err
	}
	if err := site.Obstacle(server); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	attempt := Attempt{
		Note:        start.Note,
		Verifier:    oauth2.GenerateVerifier(),
		SendsIssuer: server.AuthorizationResponseIssParameterSupported,
	}
	login := &attempt.Login
	login.aimAt(server)
	if before := start.Previous; before != nil && before.Issuer == server.Issuer {
		login.Scopes = union(login.Scopes, before.Scopes, before.Wanted)
	}
	// Alone, it would take the place of the server's default scopes.
	if len(login.Scopes) > 0 && slices.Contains(server.ScopesSupported, offlineAccess) {
		login.Scopes = union(login.Scopes, []string{offlineAccess})
	}
	if login.Client, err = d.client(ctx, site, server, login.Scopes); err != nil {
		return "", err
	}
	state := rand.Text()
	if err := d.Expect(ctx, site, start.Browser, state, attempt); err != nil {
		return "", err
	}
	options := append(login.resourceOption(), oauth2.S256ChallengeOption(attempt.Verifier))
	if slices.Contains(login.Scopes, offlineAccess) {
		options = append(options, oauth2.ApprovalForce) // OpenID Connect Core, section 11
	}
	config := login.config(login.Client)
	config.Endpoint.AuthURL = server.AuthorizationEndpoint
	config.RedirectURL = site.RedirectURL
	return config.AuthCodeURL(state, options...), nil
}

// Expect keeps an attempt for Resume, until this browser comes back with this state.
func (d *Desk) Expect(ctx context.Context, site *Site, browser, state string, attempt Attempt) error {
	if err := d.put(ctx, d.attempts, d.attemptKey(site, browser, state), attempt, time.Now().Add(attemptLifetime)); err != nil {
		return fmt.Errorf("storing a sign-in: %w", err)
	}
	return nil
}

func (d *Desk) attemptKey(site *Site, browser, state string) string {
	return d.recordKey(site.Name, site.URL, browser, state)
}

// Resume returns, once, the attempt that an answer at the redirect URL belongs to.
func (d *Desk) Resume(ctx context.Context, site *Site, browser string, answer url.Values) (*Attempt, error) {
	var attempt Attempt
	switch err := d.take(ctx, d.attempts, d.attemptKey(site, browser, answer.Get("state")), &attempt); {
	case errors.Is(err, store.ErrNotFound):
		return nil, failf(
			"this sign-in was begun in another browser, has been used, or is over %.0f minutes old: start again here",
			attemptLifetime.Minutes(),
		)
	case err != nil:
		return nil, fmt.Errorf("reading a sign-in: %w", err)
	}
	return &attempt, nil
}

// Finish checks the server's answer, and exchanges its code for a login.
func (d *Desk) Finish(ctx context.Context, site *Site, a *Attempt, answer url.Values) (*Login, error) {
	login := a.Login
	code := answer.Get("code")
	switch {
	case login.Issuer != "" && (a.SendsIssuer || answer.Has("iss")) && answer.Get("iss") != login.Issuer:
		return nil, failf(
			"the answer names the issuer %.200q where %.200q was asked, so it was not used: try again, and tell an admin if it happens again",
			answer.Get("iss"),
			login.Issuer,
		)
	case answer.Has("error"):
		return nil, failf(
			"its sign-in answered %s; put that right and try again",
			quote(answer.Get("error"), answer.Get("error_description")),
		)
	case code == "":
		return nil, failf("its sign-in sent neither a code nor an error: try again")
	}
	err := login.obtain(ctx, site, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		config.RedirectURL = site.RedirectURL
		return config.Exchange(ctx, code, append(login.resourceOption(), oauth2.VerifierOption(a.Verifier))...)
	}, code, a.Verifier)
	if err != nil {
		return nil, fmt.Errorf("%w; try again, and tell an admin if it happens again", err)
	}
	if client := login.Client; client.Registration != "" {
		_ = d.put(ctx, d.registrations, client.Registration, client, client.Expires) // without it, the next sign-in registers again
	}
	return &login, nil
}

// union returns each scope once, in order of first appearance.
func union(lists ...[]string) (all []string) {
	seen := map[string]bool{}
	for _, scope := range slices.Concat(lists...) {
		if !seen[scope] {
			seen[scope] = true
			all = append(all, scope)
		}
	}
	return all
}
