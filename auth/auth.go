// Package auth settles who is calling. It holds the people, their browser sessions and their tokens.
// It must not know of the broker, of actions, or of how pages look. Package oauthserver speaks
// OAuth to clients on top of it.
//
// Each job has a type that holds only what that job needs, and [Service] lists them. They share two kinds
// of record, which no other package can read or write: a user (user.go) is a person, and a grant (grant.go)
// is the authority behind a bearer token.
//
// Every step of a flow is either in the store or signed, so any process with the same store and key can
// serve the next step. An error that matches a kind from package errkind may be shown to whoever asked.
package auth

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/auth/idp"
	"gatehouse/auth/internal/secrets"
	"gatehouse/auth/passkey"
	"gatehouse/auth/throttle"
	"gatehouse/internal/audit"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// MCPPath is where MCP clients reach the server.
const MCPPath = "/v1/mcp"

// The kinds of stored record.
const (
	userKind     = "auth.user"
	grantKind    = "auth.grant"
	emailKind    = "auth.email"
	sessionKind  = "auth.session"
	attemptKind  = "auth.attempt"
	formKind     = "auth.form"
	lastUsedKind = "auth.used"
	// passkeyLinkKind holds the links for first passkeys. The passkeys themselves are in their users' records.
	passkeyLinkKind = "auth.passkey_link"
	// ClientKind holds the OAuth clients. Package oauthserver writes them, and [Backup] copies them.
	ClientKind = "auth.client"
)

// The limits on one address leave room for an office behind one NAT.
const (
	anonymousRequestsPerMinute = 6000
	signInsPerMinute           = 600
)

// Options configures a Service.
type Options struct {
	// PublicURL is the origin at which clients reach the server, and the OAuth issuer.
	PublicURL string
	// Projects returns the manifests in force. It is called on every request.
	Projects func() []*manifest.Manifest
	Log      zerolog.Logger
	// ClientAddr says where a request came from. Nil means the connection's peer.
	ClientAddr throttle.ClientAddr
	// Provider is the company's identity provider, or nil.
	Provider *idp.Provider
	// Recheck is how often Provider is asked about each person. Zero means DefaultRecheck.
	Recheck time.Duration
	// LapseAccounts erases the credentials of a person's own accounts. A reset needs it, and so does Provider.
	LapseAccounts func(ctx context.Context, by *policy.Caller, user string) error
	// WeakPasswordHashes makes new passwords quick to hash, and so quick to guess. It is ignored outside `go test`.
	WeakPasswordHashes bool
}

// A Service holds the parts of this package, wired to one store. All of them are safe for concurrent use.
type Service struct {
	// Callers turns a bearer token into a caller. It is the only part on the path of a call.
	Callers *Callers
	// Tokens makes personal and agents' tokens, and lists and revokes those and connected clients.
	Tokens *Tokens
	// EnvTokens holds the agents' tokens that come from environment variables.
	EnvTokens *EnvTokens
	// Consents issues the codes and tokens of the clients that people have connected.
	Consents *Consents

	// Sessions keeps browsers signed in.
	Sessions *Sessions
	// Forms makes the forms that browsers send safe to send twice.
	Forms *Forms
	// Passwords signs people in with a password, and changes it.
	Passwords *Passwords
	// Company signs people in at the company's identity provider. It is there even if no provider is set.
	Company *Company
	// Passkeys lets people confirm what they do with a passkey, and gives out the links for first ones.
	Passkeys *Passkeys

	// Setup creates the owner.
	Setup *Setup
	// Invitations gives out the links at which people choose a password.
	Invitations *Invitations
	// People lets admins list, disable, confirm and remove people.
	People *People

	// Projects says which projects a person can open.
	Projects Projects
	// ClientAddr says where a request came from.
	ClientAddr throttle.ClientAddr
	// Anonymous limits the requests that one address makes without a good token.
	Anonymous *throttle.Limiter

	publicURL      string
	users          *userTable
	grants         *grantTable
	stopRechecks   func()
	stopSavingUses func()
}

// New loads the people and tokens in db, and follows changes to them until Close.
func New(ctx context.Context, db store.Store, key *seal.Key, auditLog *audit.Log, opts Options) (*Service, error) {
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	if !isOrigin(opts.PublicURL) {
		return nil, fmt.Errorf("the public URL %q must be a scheme and a host with no path, "+
			"such as https://gatehouse.example.com", opts.PublicURL)
	}
	if opts.ClientAddr == nil {
		opts.ClientAddr = throttle.PeerAddr
	}
	opts.Recheck = cmp.Or(opts.Recheck, DefaultRecheck)

	users, err := loadUsers(ctx, db, auditLog)
	if err != nil {
		return nil, fmt.Errorf("loading people: %w", err)
	}
	grants, err := loadGrants(ctx, db, users, auditLog)
	if err != nil {
		users.Close()
		return nil, fmt.Errorf("loading tokens: %w", err)
	}
	used := &lastUsed{table: store.NewTable[map[string]int64](db, lastUsedKind), grants: grants}
	s := &Service{
		Projects:       opts.Projects,
		ClientAddr:     opts.ClientAddr,
		Anonymous:      throttle.New(anonymousRequestsPerMinute, opts.ClientAddr),
		publicURL:      opts.PublicURL,
		users:          users,
		grants:         grants,
		stopRechecks:   func() {},
		stopSavingUses: used.follow(opts.Log),
	}
	s.wire(db, key, auditLog, used, opts)
	if err := used.load(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("loading when tokens were last used: %w", err)
	}
	if opts.Provider == nil {
		return s, nil
	}
	rechecks := &rechecker{provider: s.Company.provider, users: users, grants: grants, audit: auditLog, log: opts.Log}
	stop, err := rechecks.start(ctx)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.stopRechecks = stop
	return s, nil
}

// wire makes the parts. Each depends only on those that are made before it.
func (s *Service) wire(db store.Store, key *seal.Key, auditLog *audit.Log, used *lastUsed, opts Options) {
	catchUp := &catchUp{users: s.users, grants: s.grants}
	hasher := newPasswordHasher(opts.WeakPasswordHashes)
	signIns := throttle.New(signInsPerMinute, s.ClientAddr)
	provider := &companyProvider{Provider: opts.Provider, key: key, recheckEvery: opts.Recheck}

	s.EnvTokens = &EnvTokens{projects: s.Projects, key: key, log: opts.Log}
	s.Callers = &Callers{
		users: s.users, grants: s.grants, envTokens: s.EnvTokens, projects: s.Projects, catchUp: catchUp, used: used,
		localToken: secrets.TokenPrefix + "local_" + secrets.New(), issuer: provider.issuer(), publicURL: s.publicURL,
	}
	s.Tokens = &Tokens{users: s.users, grants: s.grants, projects: s.Projects, used: used, envTokens: s.EnvTokens}
	s.Consents = &Consents{grants: s.grants, callers: s.Callers, projects: s.Projects, refresh: refreshChain{key: key}, audit: auditLog}

	s.Sessions = &Sessions{
		table: store.NewTable[storedSession](db, sessionKind), users: s.users, projects: s.Projects, catchUp: catchUp,
		clientAddr: s.ClientAddr, key: key, audit: auditLog,
	}
	s.Forms = &Forms{table: store.NewTable[sentForms](db, formKind), key: key}
	s.Passwords = &Passwords{
		users: s.users, sessions: s.Sessions, hasher: hasher, signIns: signIns, failures: failureLimits{store: db, key: key},
		clientAddr: s.ClientAddr, audit: auditLog,
	}
	s.Company = &Company{
		provider: provider, attempts: store.NewTable[attempt](db, attemptKind), sessions: s.Sessions, signIns: signIns,
		clientAddr: s.ClientAddr, callbackURL: s.publicURL + CallbackPath, audit: auditLog, log: opts.Log,
		people: &companyPeople{
			provider: provider, users: s.users, grants: s.grants, projects: s.Projects, key: key, lapseAccounts: opts.LapseAccounts,
		},
	}
	s.Passkeys = &Passkeys{
		users: s.users, links: store.NewTable[passkeyLink](db, passkeyLinkKind), projects: s.Projects, publicURL: s.publicURL,
	}
	s.Passkeys.party, s.Passkeys.problem = passkey.NewParty(db, s.publicURL)

	s.Setup = &Setup{users: s.users, sessions: s.Sessions, hasher: hasher, key: key, publicURL: s.publicURL}
	s.Invitations = &Invitations{
		catchUp: catchUp,
		users:   s.users, grants: s.grants, passwords: s.Passwords, projects: s.Projects, lapseAccounts: opts.LapseAccounts,
		publicURL: s.publicURL, audit: auditLog, log: opts.Log,
	}
	s.People = &People{users: s.users, grants: s.grants, projects: s.Projects, publicURL: s.publicURL}
}

// isOrigin reports whether address is http or https and a host, with nothing more.
func isOrigin(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	return address == "http://"+u.Host || address == "https://"+u.Host
}

// Close stops following the store and asking the identity provider.
func (s *Service) Close() {
	s.stopRechecks()
	s.stopSavingUses()
	s.users.Close()
	s.grants.Close()
}

// PublicURL is the server's origin, with no trailing slash.
func (s *Service) PublicURL() string { return s.publicURL }

// MCPURL is the address that people give to their MCP clients.
func (s *Service) MCPURL() string { return s.publicURL + MCPPath }

// record writes an event to the audit log.
func record(auditLog *audit.Log, event audit.Event) error {
	if err := auditLog.Event(event); err != nil {
		return fmt.Errorf("recording %s: %w", event.Kind, err)
	}
	return nil
}
