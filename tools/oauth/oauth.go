// Package oauth is the OAuth client with which Gatehouse signs in to a downstream and keeps the login alive:
// discovery, client registration, the authorization code and client credentials grants, refresh and revocation.
// It follows the MCP specification's "Authorization" page, and must not know of callers, accounts or pages.
//
// The text of its errors is about the downstream, which it calls "it", and follows the connector's name.
package oauth

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// stepTimeout bounds each step that talks to an authorization server.
const stepTimeout = 20 * time.Second

// A Site is a downstream, as far as signing in to it goes.
type Site struct {
	// Name tells sites apart across restarts, and URL is the protected resource.
	Name, URL string
	// Settings take the place of what discovery would learn.
	Settings manifest.OAuth
	// Learned is set where any issuer or token endpoint in Settings comes from an API's spec, and not from the manifest.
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
	// DocumentURL is where [Document] is served, or "" if that is not over https.
	DocumentURL string
}

// A transportFunc is a function as an [http.RoundTripper].
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// clientWith returns the site's HTTP client with another transport, for a library whose requests we must see or change.
func (s *Site) clientWith(transport transportFunc) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: s.HTTP.CheckRedirect}
}

// Desk runs sign-ins, and makes the sources that renew their tokens. It stores what outlasts one request:
// the clients that Gatehouse has registered, the sign-ins that are under way, and the issuer that each
// client belongs to. A finished [Login] is for its caller to store.
type Desk struct {
	// Alone means that no other process can have the store open, so a lease that an
	// earlier process left behind need not be waited for. Set it before the first use.
	Alone bool

	// process tells this process's leases from the others'.
	process       string
	key           *seal.Key
	registrations sealedTable[Client]
	attempts      sealedTable[Attempt]
	// issuers is nil if there is no store.
	issuers *store.Table[string]
}

// AttemptKind is the kind of the records that hold sign-ins under way.
const AttemptKind = "downstream_attempt"

// NewDesk returns Desk that keep their records in db.
func NewDesk(db store.Store, key *seal.Key) *Desk {
	return &Desk{
		process:       rand.Text(),
		key:           key,
		registrations: sealedTable[Client]{Table: store.NewTable[[]byte](db, "downstream_client"), sealKey: key},
		attempts:      sealedTable[Attempt]{Table: store.NewTable[[]byte](db, AttemptKind), sealKey: key},
		issuers:       store.NewTable[string](db, "downstream_issuer"),
	}
}

// Unstored returns Desk that remember nothing, and serve only for client credentials.
func Unstored() *Desk { return &Desk{} }

// recordKey returns a key for the store that stands for the parts, and gives none of them away.
func (f *Desk) recordKey(parts ...string) string {
	return f.key.Digest("downstream oauth", rawjson.Marshal(parts))
}

// A sealedTable stores values that hold secrets. Each is sealed to its own key, so it cannot be moved to another.
type sealedTable[T any] struct {
	*store.Table[[]byte]
	sealKey *seal.Key
}

// put stores a value in place of any other.
func (t sealedTable[T]) put(ctx context.Context, key string, value T, expires time.Time) error {
	_, err := t.Update(ctx, key, func(row *store.Row[[]byte]) error {
		row.Value = t.sealKey.Seal(rawjson.Marshal(value), key)
		row.Expires = expires
		return nil
	})
	return err
}

// take removes a value and returns it. Of several takers one gets it, and the others get [store.ErrNotFound].
func (t sealedTable[T]) take(ctx context.Context, key string) (value T, err error) {
	sealed, err := t.Take(ctx, key)
	if err != nil {
		return value, err
	}
	plain, err := t.sealKey.Open(sealed, key)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}
