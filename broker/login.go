package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json"

	"gatehouse/broker/account"
	"gatehouse/internal/egress"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// LoginWays is what a connector offers of OAuth.
type LoginWays struct {
	// Host is where a person would sign in, or "" if they cannot.
	Host string
	// Obstacle says why they cannot, unless the connector has no OAuth at all.
	Obstacle          string
	ClientCredentials bool
	// Hosted is set where Host names the vendor that keeps the account. There is then no other way.
	Hosted bool
}

// LoginWays asks a connector how it can be signed in to.
func (b *Broker) LoginWays(ctx context.Context, caller *policy.Caller, projectName, slug string) (ways LoginWays, err error) {
	c, _, err := b.connectable(caller, projectName, slug)
	if err != nil || !account.TakesOAuth(c.Connector) {
		return ways, err
	}
	if c.vendor != nil {
		return LoginWays{Host: c.vendor.Name(), Hosted: true}, nil
	}
	site := b.site(c)
	server, obstacle := site.Discover(ctx)
	if obstacle == nil {
		ways.ClientCredentials = server.TakesClientCredentials()
		obstacle = site.Obstacle(server)
	}
	switch {
	case obstacle == nil:
		page, err := url.Parse(server.AuthorizationEndpoint)
		if err != nil {
			return ways, err
		}
		ways.Host = page.Host
	case !errors.Is(obstacle, oauth.ErrNotOffered) || account.AuthOf(c.Connector).OAuth != nil:
		ways.Obstacle = obstacle.Error()
	}
	return ways, nil
}

// A loginNote is what a login is for, kept while the person is away.
type loginNote struct {
	Connection Connection `json:"connection"`
	// Replaces is the account to reconnect. Where it is "", the login adds one.
	Replaces string `json:"replaces,omitempty"`
	// Remote is the user that a vendor was asked to connect.
	Remote tools.Remote `json:"remote,omitzero"`
}

// BeginLogin returns where to send the caller's browser to sign in to a connector.
// Browser is a secret of that browser's, which FinishLogin needs. The connection has no secret.
func (b *Broker) BeginLogin(
	ctx context.Context,
	caller *policy.Caller,
	projectName, slug, browser string,
	conn Connection,
) (string, error) {
	s, err := b.slotForLogin(caller, projectName, slug, conn)
	if err != nil {
		return "", err
	}
	if !account.TakesOAuth(s.Connector) {
		return "", errkind.Errorf(errkind.ErrInvalid, "%s takes a key or a password, and has no sign-in", slug)
	}
	if err := b.admitAccountChange(caller, 0); err != nil {
		return "", err
	}
	start := oauth.Start{Browser: browser}
	note := loginNote{Connection: conn}
	if s.replaced != nil {
		start.Previous = b.secretOf(s.replaced).Login
		note.Replaces = s.replaced.ID
	}
	if s.vendor != nil {
		return b.beginLink(ctx, s.connector, browser, note)
	}
	start.Note = rawjson.Marshal(note)
	link, err := b.logins.Begin(ctx, b.site(s.connector), start)
	return link, s.loginFailed(err)
}

// FinishLogin takes the answer that the authorization server sent the browser back with,
// and stores the account. Where it can, it also returns what BeginLogin was given.
func (b *Broker) FinishLogin(
	ctx context.Context,
	caller *policy.Caller,
	projectName, slug, browser string,
	answer url.Values,
) (info AccountInfo, conn Connection, err error) {
	c, _, err := b.connectable(caller, projectName, slug)
	if err != nil {
		return info, conn, err
	}
	site := b.site(c)
	attempt, err := b.logins.Resume(ctx, site, browser, answer)
	if err != nil {
		return info, conn, c.loginFailed(err)
	}
	var note loginNote
	if err := json.Unmarshal(attempt.Note, &note); err != nil {
		return info, conn, err
	}
	conn = note.Connection
	conn.Replaces = note.Replaces
	conn.Adding = note.Replaces == ""
	s, err := b.slotForLogin(caller, projectName, slug, conn)
	if err == nil && s.address != c.address {
		err = errkind.Errorf(errkind.ErrConflict, "the address of %s has just changed: start again", slug)
	}
	if err != nil {
		if c.vendor != nil {
			b.removeRemote(ctx, c, note.Remote)
		}
		return info, conn, err
	}
	// The code works once, so a closed tab must not lose what it buys.
	ctx = context.WithoutCancel(ctx)
	if s.vendor != nil {
		info, err = b.finishLink(ctx, caller, s, note.Remote)
		return info, conn, err
	}
	if s.Secret.Login, err = b.logins.Finish(ctx, site, attempt, answer); err != nil {
		return info, conn, c.loginFailed(err)
	}
	info, err = b.fill(ctx, caller, s)
	return info, conn, err
}

// loginFailed words a failure on the downstream's side, and leaves any other as it is.
func (c *connector) loginFailed(err error) error {
	if _, ok := errors.AsType[*oauth.Error](err); ok {
		return c.couldNotConnect(err)
	}
	return err
}

func (c *connector) couldNotConnect(err error) error {
	return errkind.Errorf(errkind.ErrInvalid, "could not connect %s: %v", cmp.Or(c.Name, c.Slug), err)
}

// revokeLogin ends a removed account's tokens at their issuer, if it has any, and logs a failure.
func (b *Broker) revokeLogin(ctx context.Context, p *project, scope account.Scope, a *account.Account) {
	if b.secretOf(a).Login == nil {
		return
	}
	if err := b.revokeLoginAt(ctx, p, p.bySlug[scope.Connector], a); err != nil {
		b.opts.Log.Warn().Err(err).Str("connector", scope.Connector).Str("connection_id", a.ID).
			Msg("the account is removed, but its token was not revoked")
	}
}

// revokeLoginAt asks the issuer to end the tokens of an account that has a login.
// C is its connector, or nil if that is not known.
func (b *Broker) revokeLoginAt(ctx context.Context, p *project, c *connector, a *account.Account) error {
	login := b.secretOf(a).Login
	issuer := cmp.Or(login.Issuer, a.Address)
	if login.RevocationEndpoint == "" {
		return fmt.Errorf("its issuer takes no requests to revoke: revoke it at %s", issuer)
	}
	site := &oauth.Site{HTTP: b.opts.Guard.Client(egress.Scope{Declared: []string{a.Address}, Allow: p.EgressAllow})}
	if c != nil && c.address == a.Address {
		site = b.site(c)
	}
	if err := login.Revoke(context.WithoutCancel(ctx), site); err != nil {
		return fmt.Errorf("%w: revoke it at %s", err, issuer)
	}
	return nil
}
