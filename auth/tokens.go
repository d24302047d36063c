package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// A TokenKind says who holds a token.
type TokenKind string

// The kinds of token.
const (
	PersonalToken TokenKind = "personal" // a person, for a client that only sends a header
	AgentToken    TokenKind = "agent"    // an unattended agent
	ClientToken   TokenKind = "client"   // a client that a person consented to
)

// MaxTokenName is the most characters in the name of a token or a client.
const MaxTokenName = 100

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
	// LastUsed is to the minute, and zero if no use is known. RedirectURI is where a client was given its access.
	// Only lists have these two.
	LastUsed    time.Time `json:"last_used,omitzero"`
	RedirectURI string    `json:"redirect_uri,omitempty"`
}

// Destination names where a redirect leads. An app's own scheme is part of the
// name, since the app and not the host then decides.
func Destination(u *url.URL) string {
	if u.Scheme == "http" || u.Scheme == "https" {
		return u.Host
	}
	return u.Scheme + "://" + u.Host
}

// GoesTo is the [Destination] of a client's access. It is "" for a token that a person was shown.
func (t Token) GoesTo() string {
	u, err := url.Parse(t.RedirectURI)
	if err != nil || t.RedirectURI == "" {
		return ""
	}
	return Destination(u)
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

var errAgentManagesTokens = errkind.Errorf(errkind.ErrForbidden, "an agent cannot manage tokens: do it as a person")

// check refuses a request that no manifest could allow.
func (req TokenRequest) check(by *policy.Caller) error {
	switch {
	case by.Agent != "":
		return errAgentManagesTokens
	case req.Agent == "" && by.User == "":
		return errkind.Errorf(errkind.ErrInvalid,
			"a personal token needs a person, and there is no owner yet: open the setup link that the server printed, or name an agent")
	case req.Audience != "" && req.Audience != MCP && req.Audience != API:
		return errkind.Errorf(errkind.ErrInvalid, "unknown audience %q: use %q or %q", req.Audience, MCP, API)
	case req.TTL < 0:
		return errkind.Errorf(errkind.ErrInvalid,
			"a token's lifetime cannot be negative: leave it out for one that lasts until it is revoked")
	case utf8.RuneCountInString(req.Name) > MaxTokenName || !utf8.ValidString(req.Name):
		return errkind.Errorf(errkind.ErrInvalid, "a token's name must be text of at most %d characters", MaxTokenName)
	}
	return nil
}

// Tokens lets people make personal and agents' tokens, and list and revoke those and their connected clients.
type Tokens struct {
	users     *userTable
	grants    *grantTable
	projects  Projects
	used      *lastUsed
	envTokens *EnvTokens
}

// Create makes a token, whose secret is returned only this once. Any member may
// have a personal token; only an admin of the project may make an agent's.
func (t *Tokens) Create(ctx context.Context, by *policy.Caller, req TokenRequest) (_ Token, secret string, err error) {
	g, err := t.newGrant(by, req)
	if err != nil {
		return Token{}, "", err
	}
	// The name is stored three times: in the grant, and in the audit records of its start and its end.
	if err := t.grants.admit(by, 3*len(g.Token.Name)); err != nil {
		return Token{}, "", err
	}
	secret = secrets.FormatToken(string(g.Token.Kind), g.Token.ID, secrets.New())
	g.Hash = secrets.Hash(secret)
	if err := t.grants.save(ctx, "token_created", by, g, g.Token.Expires); err != nil {
		return Token{}, "", err
	}
	return g.Token, secret, nil
}

// newGrant returns the grant that req asks for, if by may have it. The grant has no secret yet, and is not stored.
func (t *Tokens) newGrant(by *policy.Caller, req TokenRequest) (*grant, error) {
	if err := req.check(by); err != nil {
		return nil, err
	}
	project, err := t.projects.choose(by, req.Project)
	if err != nil {
		return nil, err
	}
	g := &grant{Token: Token{
		ID: secrets.NewID(), Project: project.Project, Agent: req.Agent,
		Audience: cmp.Or(req.Audience, MCP), CreatedBy: by.Name(), Created: time.Now().UTC(),
	}}
	if req.Agent == "" {
		g.Token.Kind = PersonalToken
		g.User = by.User
	} else {
		if !project.Access.IsAdmin(by) {
			return nil, errkind.Errorf(errkind.ErrForbidden,
				"only an admin of the project %q can create an agent's token: ask one", project.Project)
		}
		if err := checkAgent(project, req.Agent); err != nil {
			return nil, err
		}
		g.Token.Kind = AgentToken
		g.Maker = by.User
		if !by.Owner && t.users.hasPassword(by.User) {
			g.Invitee = by.User
		}
	}
	g.Token.Name = cmp.Or(strings.TrimSpace(req.Name), string(g.Token.Kind)+" token")
	if req.TTL > 0 {
		g.Token.Expires = g.Token.Created.Add(req.TTL)
	}
	return g, nil
}

// List lists, oldest first, the tokens and connected clients that by may revoke.
func (t *Tokens) List(by *policy.Caller) ([]Token, error) {
	if by.Agent != "" {
		return nil, errAgentManagesTokens
	}
	return t.matching(func(g *grant) bool { return t.manages(by, g) }), nil
}

// Own lists, oldest first, the personal tokens and clients that act as a person.
func (t *Tokens) Own(person *policy.Caller) []Token {
	return t.matching(func(g *grant) bool { return g.User == person.User })
}

// matching lists the wanted grants, oldest first. It leaves out clients that have not finished connecting.
func (t *Tokens) matching(wanted func(*grant) bool) []Token {
	tokens := []Token{}
	for _, g := range t.grants.All() {
		if !wanted(g) || g.hasUnusedCode() {
			continue
		}
		token := g.Token
		token.LastUsed = t.used.of(token.ID)
		if g.OAuth != nil {
			token.RedirectURI = g.OAuth.RedirectURI
		}
		tokens = append(tokens, token)
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens
}

// Revoke ends a token or disconnects a client.
func (t *Tokens) Revoke(ctx context.Context, by *policy.Caller, id string) error {
	if by.Agent != "" {
		return errAgentManagesTokens
	}
	g, err := t.grants.Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("reading a token: %w", err)
	}
	if err != nil || !t.manages(by, &g) {
		// The id is not repeated, in case it is the secret, pasted by mistake.
		return errkind.Errorf(errkind.ErrNotFound, "you have no token with that id: `gatehouse tokens ls` lists them")
	}
	return t.grants.revoke(ctx, id, by.Name(), "revoked")
}

// manages reports whether by may see and revoke g. A person manages their own
// tokens, an admin those of the project's agents, and the owner all.
func (t *Tokens) manages(by *policy.Caller, g *grant) bool {
	if by.Owner {
		return true
	}
	if g.User != "" {
		return g.User == by.User
	}
	project := t.projects.named(g.Token.Project)
	return project != nil && project.Access.IsAdmin(by)
}
