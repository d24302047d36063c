package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A TokenKind says who holds a token.
type TokenKind string

// The kinds of token.
const (
	PersonalToken TokenKind = "personal" // a person, for a client that only sends a header
	AgentToken    TokenKind = "agent"    // an unattended agent
	ClientToken   TokenKind = "client"   // a client that a person consented to
)

const maxName = 100

// A Token describes a token or a connected client. It holds no secret.
type Token struct {
	ID   string    `json:"id"`
	Kind TokenKind `json:"kind"`
	// Name is untrusted text.
	Name string `json:"name"`
	// Project is empty for the command line, which has no one project.
	Project  string   `json:"project"`
	Agent    string   `json:"agent,omitempty"`
	Audience Audience `json:"audience"`
	// CreatedBy is the person who made it or consented to it, as user:EMAIL.
	CreatedBy string    `json:"created_by"`
	Created   time.Time `json:"created"`
	// Expires is zero for a token that lasts until it is revoked.
	Expires time.Time `json:"expires,omitzero"`
}

// A TokenRequest asks for a personal token or, with Agent, for an agent's.
type TokenRequest struct {
	// Project may be left out by a person who can open only one.
	Project string
	Agent   string
	// Name is what the audit log calls the token's client.
	Name string
	// Audience is MCP when left out.
	Audience Audience
	// TTL is zero for a token that lasts until it is revoked.
	TTL time.Duration
}

// CreateToken makes a token, whose secret is returned only this once. Any member
// may have a personal token; only an admin of the project may make an agent's.
func (s *Service) CreateToken(ctx context.Context, by *policy.Caller, req TokenRequest) (_ Token, secret string, err error) {
	if err := req.check(by); err != nil {
		return Token{}, "", err
	}
	m, err := s.chooseProject(by, req.Project)
	if err != nil {
		return Token{}, "", err
	}
	t := Token{
		ID: newID(), Kind: PersonalToken, Project: m.Project, Agent: req.Agent,
		Audience: cmp.Or(req.Audience, MCP), CreatedBy: by.Name(), Created: time.Now().UTC(),
	}
	holder := by.User
	invitee := ""
	if req.Agent != "" {
		if !m.Access.IsAdmin(by) {
			return Token{}, "", errkind.Errorf(
				errkind.ErrForbidden,
				"only an admin of the project %q can create an agent's token: ask one",
				m.Project,
			)
		}
		if err := checkAgent(m, req.Agent); err != nil {
			return Token{}, "", err
		}
		t.Kind = AgentToken
		holder = ""
		if !by.Owner && s.HasPassword(by) {
			invitee = by.User
		}
	}
	t.Name = cmp.Or(strings.TrimSpace(req.Name), string(t.Kind)+" token")
	if req.TTL > 0 {
		t.Expires = t.Created.Add(req.TTL)
	}
	if err := s.admitGrant(by, 3*len(t.Name)); err != nil { // The name is in the token and in two records.
		return Token{}, "", err
	}
	secret = formatToken(string(t.Kind), t.ID, randomSecret())
	if err := s.saveGrant(
		ctx,
		"token_created",
		by,
		&grant{Token: t, User: holder, Invitee: invitee, Hash: hash(secret)},
		t.Expires,
	); err != nil {
		return Token{}, "", err
	}
	return t, secret, nil
}

func (req TokenRequest) check(by *policy.Caller) error {
	switch {
	case by.Agent != "":
		return errAgentAndTokens()
	case req.Agent == "" && by.User == "":
		return errkind.Errorf(
			errkind.ErrInvalid,
			"a personal token needs a person, and there is no owner yet: open the setup link that the server printed, or name an agent",
		)
	case req.Audience != "" && req.Audience != MCP && req.Audience != API:
		return errkind.Errorf(errkind.ErrInvalid, "unknown audience %q: use %q or %q", req.Audience, MCP, API)
	case req.TTL < 0:
		return errkind.Errorf(
			errkind.ErrInvalid,
			"a token's lifetime cannot be negative: leave it out for one that lasts until it is revoked",
		)
	case utf8.RuneCountInString(req.Name) > maxName || !utf8.ValidString(req.Name):
		return errkind.Errorf(errkind.ErrInvalid, "a token's name must be text of at most %d characters", maxName)
	}
	return nil
}

func errAgentAndTokens() error {
	return errkind.Errorf(errkind.ErrForbidden, "an agent cannot manage tokens: do it as a person")
}

func errNoProject(person *policy.Caller) error {
	return errkind.Errorf(
		errkind.ErrForbidden,
		"%s is not a member of any project here: ask an admin to list them under access.members",
		person.Email,
	)
}

// chooseProject returns the named project, or with no name the only one that
// the person can open.
func (s *Service) chooseProject(person *policy.Caller, name string) (*manifest.Manifest, error) {
	open := s.Projects(person)
	if len(open) == 0 {
		return nil, errNoProject(person)
	}
	var names []string
	for _, m := range open {
		if m.Project == name || name == "" && len(open) == 1 {
			return m, nil
		}
		names = append(names, m.Project)
	}
	if name == "" {
		return nil, errkind.Errorf(errkind.ErrInvalid, "choose a project: %s", strings.Join(names, ", "))
	}
	return nil, errkind.Errorf(errkind.ErrNotFound, "you have no project named %q: choose from %s", name, strings.Join(names, ", "))
}

// Agents returns the names of the project's agents that are enabled, in order.
func Agents(m *manifest.Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Agents)), func(name string) bool { return !hasAgent(m, name) })
}

func checkAgent(m *manifest.Manifest, name string) error {
	switch {
	case hasAgent(m, name):
		return nil
	case m.Agents[name] != nil:
		return errkind.Errorf(errkind.ErrInvalid, "the agent %q is disabled: remove its `enabled: false` from the manifest", name)
	}
	return errkind.Errorf(errkind.ErrInvalid, "the project %q has no agent %q (it has %s): add it under `agents` in the manifest",
		m.Project, name, cmp.Or(strings.Join(Agents(m), ", "), "none"))
}

// Tokens lists, oldest first, the tokens and connected clients that by may revoke.
func (s *Service) Tokens(by *policy.Caller) ([]Token, error) {
	if by.Agent != "" {
		return nil, errAgentAndTokens()
	}
	return s.tokens(func(g *grant) bool { return s.manages(by, g) }), nil
}

// OwnTokens lists, oldest first, the personal tokens and clients that act as a person.
func (s *Service) OwnTokens(person *policy.Caller) []Token {
	return s.tokens(func(g *grant) bool { return g.User == person.User })
}

func (s *Service) tokens(wanted func(*grant) bool) []Token {
	tokens := []Token{}
	for _, g := range s.grants.All() {
		if wanted(g) && (g.OAuth == nil || len(g.OAuth.Pairs) > 0) {
			tokens = append(tokens, g.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens
}

// RevokeToken ends a token or disconnects a client.
func (s *Service) RevokeToken(ctx context.Context, by *policy.Caller, id string) error {
	if by.Agent != "" {
		return errAgentAndTokens()
	}
	g, err := s.grants.Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("reading a token: %w", err)
	}
	if err != nil || !s.manages(by, &g) {
		// The id is not repeated, in case it is the secret, pasted by mistake.
		return errkind.Errorf(errkind.ErrNotFound, "you have no token with that id: `gatehouse tokens ls` lists them")
	}
	return s.revoke(ctx, id, by.Name(), "revoked")
}

// manages reports whether by may see and revoke g. A person manages their own
// tokens, an admin those of the project's agents, and the owner all.
func (s *Service) manages(by *policy.Caller, g *grant) bool {
	if by.Owner {
		return true
	}
	if g.User != "" {
		return g.User == by.User
	}
	m := s.project(g.Token.Project)
	return m != nil && m.Access.IsAdmin(by)
}
