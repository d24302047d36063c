package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// An Audience is the part of the server at which a token works.
type Audience string

// A token has exactly one audience.
const (
	MCP Audience = "mcp" // /v1/mcp
	API Audience = "api" // the REST API
)

// grant is the authority behind a bearer token: a personal token, an agent's
// token, or a person's consent to a client. Deleting it revokes every token
// that came from it.
type grant struct {
	Token Token  `json:"token"`
	User  string `json:"user,omitempty"`
	// Epoch is the person's when the grant was made.
	Epoch string `json:"epoch,omitempty"`
	// Invitee is the maker of an agent's token, if they had their password from a link.
	Invitee string `json:"invitee,omitempty"`
	// Hash is that of a personal or agent token.
	Hash  string      `json:"hash,omitempty"`
	OAuth *oauthGrant `json:"oauth,omitzero"`
}

// accepts reports whether the token with that hash is good for calls now.
func (g *grant) accepts(sum string) bool {
	if g.OAuth == nil {
		return equal(g.Hash, sum)
	}
	for _, p := range slices.Backward(g.OAuth.Pairs) {
		if equal(p.Access, sum) {
			return time.Since(p.Issued) < accessTTL
		}
	}
	return false
}

// BearerToken returns the token in a request's Authorization header, or "".
func BearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Authenticate returns the caller behind a bearer token. For a good one it reads only memory.
// Its errors are [errkind.ErrUnauthenticated] or [errkind.ErrUnavailable], and are meant for [Service.Challenge].
func (s *Service) Authenticate(token string, aud Audience) (*policy.Caller, error) {
	if token == "" {
		return nil, errNoToken
	}
	if aud == API && equal(token, s.localToken) {
		return s.localCaller(), nil
	}
	caller, err := s.bearer(token, aud)
	if err != nil && strings.HasPrefix(token, tokenPrefix) {
		s.catchUp()
		return s.bearer(token, aud)
	}
	return caller, err
}

func (s *Service) bearer(token string, aud Audience) (*policy.Caller, error) {
	_, id, _ := splitToken(token)
	sum := hash(token)
	g, ok := s.grants.Lookup(id)
	if !ok {
		g, ok = s.declared().byHash[sum]
	}
	switch {
	case !ok || !g.accepts(sum):
		return nil, errkind.Errorf(
			errkind.ErrUnauthenticated,
			"the token is unknown, expired or revoked: sign in again, or create a new one",
		)
	case g.Token.Audience != aud:
		return nil, errkind.Errorf(
			errkind.ErrUnauthenticated,
			"the token has the audience '%s' and this address needs one with the audience '%s'",
			g.Token.Audience,
			aud,
		)
	}
	return s.callerOf(g)
}

// Current returns c as it stands now. It reports false if c's token is revoked
// or has ended, or its person or agent is disabled or has left the project.
func (s *Service) Current(c *policy.Caller) (*policy.Caller, bool) {
	switch c.TokenID {
	case policy.LocalTokenID:
		return s.localCaller(), true
	case "": // a browser
		u, ok := s.activeUser(c.User)
		if !ok {
			return nil, false
		}
		now := u.caller()
		now.Project = c.Project
		now.Agent = c.Agent
		now.Client = c.Client
		return now, true
	}
	g, ok := s.grants.Lookup(c.TokenID)
	if !ok {
		g, ok = s.declared().byID[c.TokenID]
	}
	if !ok {
		return nil, false
	}
	now, err := s.callerOf(g)
	return now, err == nil
}

// callerOf judges a grant against the people and manifests of this moment.
func (s *Service) callerOf(g *grant) (*policy.Caller, error) {
	var c *policy.Caller
	if g.User == "" {
		c = new(policy.Caller)
	} else {
		u, err := s.holderOf(g)
		if err != nil {
			return nil, err
		}
		c = u.caller()
	}
	c.Project = g.Token.Project
	c.Client = g.Token.Name
	c.TokenID = g.Token.ID
	if c.Project == "" && len(s.Projects(c)) > 0 {
		return c, nil
	} else if c.Project == "" {
		return nil, errkind.Errorf(errkind.ErrUnauthenticated, "%v", errNoProject(c))
	}
	m := s.project(c.Project)
	if m == nil || g.User != "" && !m.Access.IsMember(c) {
		return nil, errkind.Errorf(
			errkind.ErrUnauthenticated,
			"the token is for the project '%s', which is gone or closed to you: ask an admin, or sign in again",
			c.Project,
		)
	}
	c.Agent = g.Token.Agent
	if c.Agent != "" && !hasAgent(m, c.Agent) {
		return nil, errkind.Errorf(
			errkind.ErrUnauthenticated,
			"the token is for the agent '%s', which the manifest has disabled or removed: ask an admin",
			c.Agent,
		)
	}
	return c, nil
}

// holderOf returns the person behind a grant, if they may use it now.
func (s *Service) holderOf(g *grant) (*user, error) {
	u, ok := s.users.Lookup(g.User)
	switch {
	case !ok || u.Disabled || u.Epoch != g.Epoch:
		return nil, errEnded()
	case u.active():
		return u, nil
	case s.isLinked(u) && u.Link.Refresh != nil:
		return nil, errkind.Errorf(
			errkind.ErrUnavailable,
			"the identity provider has not confirmed you for an hour: this token works again by itself once it does",
		)
	}
	return nil, errkind.Errorf(
		errkind.ErrUnauthenticated,
		"the identity provider no longer confirms you: sign in at %s, and this token works again",
		s.opts.PublicURL,
	)
}

func errEnded() error {
	return errkind.Errorf(
		errkind.ErrUnauthenticated,
		"the person behind this request was disabled or reset: sign in again, or ask an admin",
	)
}

func hasAgent(m *manifest.Manifest, name string) bool {
	agent := m.Agents[name]
	return agent != nil && agent.Enabled
}

// LocalToken is an API token that acts as the owner, for the command line on
// the server's own machine. It lasts as long as this process and is never stored.
func (s *Service) LocalToken() string { return s.localToken }

func (s *Service) localCaller() *policy.Caller {
	c := &policy.Caller{Owner: true}
	if u, ok := s.users.Lookup(ownerID); ok {
		c = u.caller()
	}
	c.Client = commandLineName
	c.TokenID = policy.LocalTokenID
	if projects := s.opts.Projects(); len(projects) == 1 {
		c.Project = projects[0].Project
	}
	return c
}

// saveGrant records a new grant and then stores it, so none exists unrecorded.
func (s *Service) saveGrant(ctx context.Context, kind string, by *policy.Caller, g *grant, expires time.Time) error {
	// A request that began before its person was disabled or reset must not outlive that.
	if u, ok := s.users.Lookup(by.User); ok && u.Epoch != by.Epoch {
		return errEnded()
	}
	g.Epoch = by.Epoch
	if err := s.audit.EventAhead(ctx, g.event(kind, by.Name())); err != nil {
		return fmt.Errorf("recording %s: %w", kind, err)
	}
	if err := s.grants.Create(ctx, g.Token.ID, *g, expires); err != nil {
		return fmt.Errorf("saving a token: %w", err)
	}
	return nil
}

// revoke deletes a grant and then records it, so that a failing audit log
// cannot keep a token alive.
func (s *Service) revoke(ctx context.Context, id, actor, reason string) error {
	g, err := s.grants.Take(context.WithoutCancel(ctx), id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("revoking a token: %w", err)
	}
	event := g.event("token_revoked", actor)
	event.Detail["reason"] = reason
	return s.record(event)
}

func (g *grant) event(kind, actor string) audit.Event {
	t := g.Token
	detail := map[string]string{"token": t.ID, "kind": string(t.Kind), "audience": string(t.Audience)}
	if t.Agent != "" {
		detail["agent"] = t.Agent
	}
	if g.OAuth != nil {
		detail["redirect_uri"] = g.OAuth.RedirectURI
	}
	return audit.Event{Kind: kind, Project: t.Project, Actor: actor, Client: t.Name, Detail: detail}
}
