package auth

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// An Audience is the part of the server at which a token works.
type Audience string

// A token has exactly one audience.
const (
	MCP Audience = "mcp" // /v1/mcp
	API Audience = "api" // the REST API
)

// CommandLineName is what pages and the audit log call the gatehouse command when it is a client.
const CommandLineName = "gatehouse command line"

// ErrNoToken is the [errkind.ErrUnauthenticated] of a request that has no token at all.
var ErrNoToken = errkind.Errorf(errkind.ErrUnauthenticated,
	"this address needs a bearer token: sign in from your client, or make one with `gatehouse tokens create`")

var errDisabledOrReset = errkind.Errorf(errkind.ErrUnauthenticated,
	"the person behind this request was disabled or reset: sign in again, or ask an admin")

// Callers says whom a bearer token acts as. It judges each token against the people
// and the manifests of that moment, and it changes nothing in the store.
type Callers struct {
	users      *userTable
	grants     *grantTable
	envTokens  *EnvTokens
	projects   Projects
	catchUp    *catchUp
	used       *lastUsed
	localToken string
	// issuer names the identity provider, and is empty if there is none.
	issuer    string
	publicURL string
}

// BearerToken returns the token in a request's Authorization header (RFC 6750, section 2.1), or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Authenticate returns the caller behind a bearer token. For a good token it reads only memory.
// Its errors are [errkind.ErrUnauthenticated] or [errkind.ErrUnavailable].
func (c *Callers) Authenticate(token string, audience Audience) (*policy.Caller, error) {
	if token == "" {
		return nil, ErrNoToken
	}
	if audience == API && secrets.Equal(token, c.localToken) {
		return c.localCaller(), nil
	}
	caller, err := c.fromToken(token, audience)
	if err != nil && strings.HasPrefix(token, secrets.TokenPrefix) {
		c.catchUp.run()
		return c.fromToken(token, audience)
	}
	return caller, err
}

// fromToken judges a token by what is in memory.
func (c *Callers) fromToken(token string, audience Audience) (*policy.Caller, error) {
	tokenHash := secrets.Hash(token)
	g, isStored := c.grants.Lookup(secrets.TokenID(token))
	ok := isStored
	if !ok {
		g, ok = c.envTokens.current().byHash[tokenHash]
	}
	if !ok || !g.accepts(tokenHash) {
		return nil, errkind.Errorf(errkind.ErrUnauthenticated,
			"the token is unknown, expired or revoked: sign in again, or create a new one")
	}
	// A server must accept only tokens that were issued for it (MCP authorization, "Token Handling").
	if g.Token.Audience != audience {
		return nil, errkind.Errorf(errkind.ErrUnauthenticated,
			"the token has the audience '%s' and this address needs one with the audience '%s'", g.Token.Audience, audience)
	}
	caller, err := c.fromGrant(g)
	if err == nil && isStored {
		c.used.note(g.Token.ID)
	}
	return caller, err
}

// fromGrant returns whom a grant acts as, unless its person, its project or its agent no longer allows it.
func (c *Callers) fromGrant(g *grant) (*policy.Caller, error) {
	caller, err := c.holderOf(g)
	if err != nil {
		return nil, err
	}
	caller.Project = g.Token.Project
	caller.Client = g.Token.Name
	caller.TokenID = g.Token.ID
	caller.Trail = g.Trail

	// The command line's token names no project, and works while its person can open any.
	if caller.Project == "" {
		if len(c.projects.OpenTo(caller)) == 0 {
			return nil, errkind.Errorf(errkind.ErrUnauthenticated, "%v", errNoProject(caller))
		}
		return caller, nil
	}
	project := c.projects.named(caller.Project)
	if project == nil || (g.User != "" && !project.Access.IsMember(caller)) {
		return nil, errkind.Errorf(errkind.ErrUnauthenticated,
			"the token is for the project '%s', which is gone or closed to you: ask an admin, or sign in again", caller.Project)
	}
	caller.Agent = g.Token.Agent
	if caller.Agent != "" && !hasAgent(project, caller.Agent) {
		return nil, errkind.Errorf(errkind.ErrUnauthenticated,
			"the token is for the agent '%s', which the manifest has disabled or removed: ask an admin", caller.Agent)
	}
	return caller, nil
}

// holderOf returns the person behind a grant, if they may use it now. For an agent's token it returns an empty caller.
func (c *Callers) holderOf(g *grant) (*policy.Caller, error) {
	if g.User == "" {
		return new(policy.Caller), nil
	}
	u, ok := c.users.Lookup(g.User)
	switch {
	case !ok || u.Disabled || u.Epoch != g.Epoch:
		return nil, errDisabledOrReset
	case u.active():
		return u.caller(), nil
	case u.canBeRecheckedAt(c.issuer):
		return nil, errkind.Errorf(errkind.ErrUnavailable,
			"the identity provider has not confirmed you for an hour: this token works again by itself once it does")
	}
	return nil, errkind.Errorf(errkind.ErrUnauthenticated,
		"the identity provider no longer confirms you: sign in at %s, and this token works again", c.publicURL)
}

// LocalToken is an API token that acts as the owner, for the command line on
// the server's own machine. It lasts as long as this process and is never stored.
func (c *Callers) LocalToken() string { return c.localToken }

// localCaller is whom the local token acts as. It has the owner's rights even before there is an owner.
func (c *Callers) localCaller() *policy.Caller {
	caller := &policy.Caller{Owner: true}
	if owner, ok := c.users.Lookup(ownerID); ok {
		caller = owner.caller()
	}
	caller.Client = CommandLineName
	caller.TokenID = policy.LocalTokenID
	if projects := c.projects(); len(projects) == 1 {
		caller.Project = projects[0].Project
	}
	return caller
}

// Current returns a caller who was authenticated earlier as they are now. It reports false if their token
// is revoked or has ended, or if their person or agent is disabled or has left the project.
func (c *Callers) Current(earlier *policy.Caller) (*policy.Caller, bool) {
	switch earlier.TokenID {
	case policy.LocalTokenID:
		return c.localCaller(), true
	case "": // A browser has no token.
		u, ok := c.users.lookupActive(earlier.User)
		if !ok {
			return nil, false
		}
		now := u.caller()
		now.Project = earlier.Project
		now.Agent = earlier.Agent
		now.Client = earlier.Client
		return now, true
	}
	g, ok := c.grants.Lookup(earlier.TokenID)
	if !ok {
		g, ok = c.envTokens.current().byID[earlier.TokenID]
	}
	if !ok {
		return nil, false
	}
	now, err := c.fromGrant(g)
	return now, err == nil
}

// OnChange has changed called after a token is revoked or a person's access changes, in this process
// or another, so that what is open can ask [Callers.Current] again. changed must not block.
func (c *Callers) OnChange(changed func()) {
	c.users.Observe(func(_ string, old, now *user) {
		// Most writes only note that the identity provider was asked again.
		if !sameAccess(old, now) {
			changed()
		}
	})
	c.grants.Observe(func(_ string, _, now *grant) {
		if now == nil {
			changed()
		}
	})
}

// sameAccess reports whether two versions of a user, either of which may be nil, are let in alike.
func sameAccess(old, now *user) bool {
	if old == nil || now == nil {
		return false
	}
	return old.active() == now.active() && old.Epoch == now.Epoch && old.Email == now.Email && slices.Equal(old.Groups, now.Groups)
}

// WhileCurrent returns a writer to w that fails once the caller's token is revoked or their person is
// shut out. A long download goes through it, since its reader decides how long it lasts.
func (c *Callers) WhileCurrent(caller *policy.Caller, w io.Writer) io.Writer {
	return &currentWriter{callers: c, caller: caller, to: w}
}

type currentWriter struct {
	callers *Callers
	caller  *policy.Caller
	to      io.Writer
}

func (w *currentWriter) Write(p []byte) (int, error) {
	now, ok := w.callers.Current(w.caller)
	if !ok || now.Epoch != w.caller.Epoch {
		return 0, errkind.Errorf(errkind.ErrUnauthenticated, "your access ended during the download: sign in again, or use another token")
	}
	return w.to.Write(p)
}
