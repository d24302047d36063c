package admin

import (
	"context"
	"errors"
	"net/url"

	"github.com/go-json-experiment/json"

	"gatehouse/broker/account"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// Logins connects accounts by sending a person's browser to sign in somewhere else and come back.
type Logins struct {
	accounts *Accounts
	dialer   *project.Dialer
	// attempts keeps each login while the person is away.
	attempts *oauth.Flows
}

// LoginWays says how a connector can be signed in to.
type LoginWays struct {
	// Host is where a person would sign in, or "" if they cannot.
	Host string
	// Obstacle says why they cannot. It is "" if the connector has no OAuth at all.
	Obstacle          string
	ClientCredentials bool
	// Hosted is set where Host names the vendor that keeps the account. There is then no other way.
	Hosted bool
}

// A loginNote says what a login is for. It is kept with the attempt while the person is away.
type loginNote struct {
	Connection Connection `json:"connection"`
	// Replaces is the account to reconnect. Where it is "", the login adds one.
	Replaces string `json:"replaces,omitempty"`
	// Remote is the user that a vendor was asked to connect.
	Remote tools.Remote `json:"remote,omitzero"`
}

// A returnedLogin is a login whose browser has come back.
type returnedLogin struct {
	attempt *oauth.Attempt
	note    loginNote
	// answer is the query that the browser was sent back with.
	answer url.Values
}

// A loginMethod is the part of a login that differs between a connector's own OAuth and a vendor's page.
type loginMethod interface {
	ways(ctx context.Context) (LoginWays, error)
	// begin returns where to send the browser. Replaced is the account to reconnect, or nil.
	begin(ctx context.Context, browser string, note loginNote, replaced *account.Account) (string, error)
	// finish gives the planned account its secret, and stores it.
	finish(ctx context.Context, login returnedLogin, planned *newAccount) (listing.AccountInfo, error)
	// abandon cleans up after a login whose account cannot be stored.
	abandon(ctx context.Context, note loginNote)
}

func (l *Logins) methodOf(c *project.Connector) loginMethod {
	if c.Kind == project.Hosted {
		return vendorLogin{Logins: l, connector: c}
	}
	return oauthLogin{Logins: l, connector: c}
}

// Ways asks a connector how it can be signed in to.
func (l *Logins) Ways(ctx context.Context, caller *policy.Caller, projectName, slug string) (LoginWays, error) {
	c, _, err := l.accounts.connectable(caller, projectName, slug)
	if err != nil || !account.TakesOAuth(c.Connector) {
		return LoginWays{}, err
	}
	return l.methodOf(c).ways(ctx)
}

// Begin returns where to send the caller's browser to sign in to a connector. Browser is a secret of that
// browser's, which Finish needs again, so that nobody else can finish the login. The connection has no secret.
func (l *Logins) Begin(ctx context.Context, caller *policy.Caller, projectName, slug, browser string, conn Connection) (string, error) {
	planned, replaced, err := l.plan(caller, projectName, slug, conn)
	if err != nil {
		return "", err
	}
	if !account.TakesOAuth(planned.connector.Connector) {
		return "", errkind.Errorf(errkind.ErrInvalid, "%s takes a key or a password, and has no sign-in", slug)
	}
	if err := l.accounts.countChange(caller, 0); err != nil {
		return "", err
	}
	purpose := loginNote{Connection: conn}
	if replaced != nil {
		purpose.Replaces = replaced.ID
	}
	return l.methodOf(planned.connector).begin(ctx, browser, purpose, replaced)
}

// Finish takes the answer that the browser was sent back with, and stores the account.
// Where it can, it also returns the connection that Begin was given, even with an error.
func (l *Logins) Finish(
	ctx context.Context, caller *policy.Caller, projectName, slug, browser string, answer url.Values,
) (listing.AccountInfo, Connection, error) {
	c, _, err := l.accounts.connectable(caller, projectName, slug)
	if err != nil {
		return listing.AccountInfo{}, Connection{}, err
	}
	login := returnedLogin{answer: answer}
	login.attempt, err = l.attempts.Resume(ctx, l.dialer.Site(c), browser, answer)
	if err != nil {
		return listing.AccountInfo{}, Connection{}, loginFailed(c, err)
	}
	if err := json.Unmarshal(login.attempt.Note, &login.note); err != nil {
		return listing.AccountInfo{}, Connection{}, err
	}

	// The person's rights and the manifest may have changed while they were away.
	conn := login.note.Connection
	conn.Replaces = login.note.Replaces
	conn.Adding = login.note.Replaces == ""
	planned, _, err := l.plan(caller, projectName, slug, conn)
	if err == nil && planned.connector.Address != c.Address {
		err = errkind.Errorf(errkind.ErrConflict, "the address of %s has just changed: start again", slug)
	}
	if err != nil {
		l.methodOf(c).abandon(ctx, login.note)
		return listing.AccountInfo{}, conn, err
	}
	// The answer works only once, so closing the tab must not lose the account.
	info, err := l.methodOf(c).finish(context.WithoutCancel(ctx), login, planned)
	return info, conn, err
}

// plan checks a connection, and returns the account that it would reconnect, or nil. It refuses a label
// that is taken. Storing the account checks that again, but this spares a person a sign-in for nothing.
func (l *Logins) plan(caller *policy.Caller, projectName, slug string, conn Connection) (*newAccount, *account.Account, error) {
	planned, err := l.accounts.plan(caller, projectName, slug, conn)
	if err != nil {
		return nil, nil, err
	}
	replaced, err := l.accounts.stored.Target(planned.scope, planned.Connection)
	if err != nil {
		return nil, nil, planned.refusal(err)
	}
	return planned, replaced, nil
}

// loginFailed words a failure on the downstream's side. It returns any other error, or nil, as it is.
func loginFailed(c *project.Connector, err error) error {
	if _, downstream := errors.AsType[*oauth.Error](err); downstream {
		return couldNotConnect(c, err)
	}
	return err
}

func couldNotConnect(c *project.Connector, err error) error {
	return errkind.Errorf(errkind.ErrInvalid, "could not connect %s: %v", c.Title(), err)
}
