// Package oauth is the OAuth client with which Gatehouse signs in to a downstream and keeps the login alive:
// discovery, client registration, the authorization code and client credentials grants, refresh and revocation.
// It follows the MCP specification's "Authorization" page, and must not know of callers, accounts or pages.
//
// A [ResourceServer] describes the downstream, and discovers its [AuthorizationServer]. A person signs in through
// [Flows.Begin], [Flows.Resume] and [Flows.Finish], which yield a [Login]. A [Source] then gives calls that login's
// access token, and refreshes it.
//
// The text of its errors is about the downstream, which it calls "it", and follows the connector's name.
package oauth

import (
	"crypto/rand"
	"time"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// stepTimeout bounds each step that talks to an authorization server.
const stepTimeout = 20 * time.Second

// Flows runs the OAuth flows that sign in, and makes the sources that renew their tokens. It stores what outlasts one request:
// the clients that Gatehouse has registered, the sign-ins that are under way, and the issuer that each
// client belongs to. A finished [Login] is for its caller to store.
type Flows struct {
	// SoleProcess means that no other process can have the store open, so a lease that an
	// earlier process left behind need not be waited for. Set it before the first use.
	SoleProcess bool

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

// NewFlows returns a Flows that keeps its records in db, sealed with key.
func NewFlows(db store.Store, key *seal.Key) *Flows {
	return &Flows{
		process:       rand.Text(),
		key:           key,
		registrations: sealedTable[Client]{Table: store.NewTable[[]byte](db, "downstream_client"), sealKey: key},
		attempts:      sealedTable[Attempt]{Table: store.NewTable[[]byte](db, AttemptKind), sealKey: key},
		issuers:       store.NewTable[string](db, "downstream_issuer"),
	}
}

// NewUnstoredFlows returns a Flows that remembers nothing, and serves only for the client credentials grant.
func NewUnstoredFlows() *Flows { return &Flows{} }

// recordKey returns a key for the store that stands for the parts, and gives none of them away.
func (f *Flows) recordKey(parts ...string) string {
	return f.key.Digest("downstream oauth", rawjson.Marshal(parts))
}
