// Package oauth signs in to a downstream and keeps the login alive: discovery,
// client registration, the authorization code and client credentials grants,
// refresh and revocation. It knows nothing of callers, accounts or pages.
package oauth

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// patience bounds each step that talks to an authorization server.
const patience = 20 * time.Second

// A Site is a downstream, as far as signing in to it goes.
type Site struct {
	// Name tells sites apart across restarts, and URL is the protected resource.
	Name, URL string
	// Settings take the place of what discovery would learn.
	Settings manifest.OAuth
	// Learned is set where any issuer or token endpoint in Settings is a spec's, and not the manifest's.
	Learned bool
	// HTTP is a guarded client, which follows no redirects.
	HTTP *http.Client
	// Challenge returns what the downstream answers to a request with no credential.
	Challenge func(context.Context) (Challenge, error)
	// Place makes the credential that carries an access token.
	Place func(token string) (*tools.Credential, error)
	// RedirectURL is this site's alone, so that one server cannot have another's
	// code delivered to it (RFC 9700, section 4.4.2.2).
	RedirectURL string
	// DocumentURL is where Document is served, or "" if that is not over https.
	DocumentURL string
}

// A Desk remembers what outlasts one request: registrations, sign-ins that are
// under way, and the issuer that each client belongs to.
type Desk struct {
	// Alone means that no other process can have the store open, so what an earlier
	// one left unfinished need not be waited for. Set it before the desk is used.
	Alone bool

	// process tells this process's leases from the others'.
	process                 string
	key                     *seal.Key
	registrations, attempts *store.Table[[]byte]
	issuers                 *store.Table[string]
}

// AttemptKind is the kind of the records that hold logins under way.
const AttemptKind = "downstream_attempt"

// NewDesk returns a desk that keeps its records in s.
func NewDesk(s store.Store, key *seal.Key) *Desk {
	return &Desk{
		process: rand.Text(), key: key, issuers: store.NewTable[string](s, "downstream_issuer"),
		registrations: store.NewTable[[]byte](s, "downstream_client"), attempts: store.NewTable[[]byte](s, AttemptKind),
	}
}

// Unstored returns a desk that remembers nothing, and serves only for client credentials.
func Unstored() *Desk { return &Desk{} }

func (d *Desk) recordKey(parts ...string) string {
	return d.key.Digest("downstream oauth", rawjson.Marshal(parts))
}

func (d *Desk) put(ctx context.Context, table *store.Table[[]byte], key string, value any, expires time.Time) error {
	_, err := table.Update(ctx, key, func(row *store.Row[[]byte]) error {
		row.Value = d.key.Seal(rawjson.Marshal(value), key)
		row.Expires = expires
		return nil
	})
	return err
}

func (d *Desk) take(ctx context.Context, table *store.Table[[]byte], key string, value any) error {
	sealed, err := table.Take(ctx, key)
	if err != nil {
		return err
	}
	plain, err := d.key.Open(sealed, key)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, value)
}

// An Error is a failure on the downstream's side or in its settings. Its text
// holds no secret, and may be shown to whoever is connecting.
type Error struct {
	// Code is the server's own error code, if it gave one that is not a passing fault.
	Code string
	text string
}

func (e *Error) Error() string { return e.text }

func failf(format string, args ...any) *Error { return &Error{text: fmt.Sprintf(format, args...)} }

// quote is a server's own words, on one line and without the secrets.
func quote(code, description string, secrets ...string) string {
	if code != "" && description != "" {
		code += ": "
	}
	return "“" + tools.Excerpt([]byte(blank(code+description, secrets))) + "”"
}

func blank(text string, secrets []string) string {
	return tools.NewCredential("", "", "", secrets...).BlankText(text)
}

// A transportFunc is a function as an http.RoundTripper.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// through returns the site's client with f in place of its transport.
func (s *Site) through(f transportFunc) *http.Client {
	return &http.Client{Transport: f, CheckRedirect: s.HTTP.CheckRedirect}
}
