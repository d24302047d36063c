// Package auth settles who is calling. It holds the people, their browser
// sessions, the OAuth 2.1 authorization server, and personal and agent tokens.
// It knows nothing of the broker, of actions, or of how pages look.
//
// Every step of a flow is either in the store or signed, so any process on the
// same store and key can serve the next one.
package auth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/auth/idp"
	"gatehouse/internal/audit"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// Options configures a Service.
type Options struct {
	// PublicURL is the origin at which clients reach the server, and the OAuth issuer.
	PublicURL string
	// Fetch gets client metadata documents. It must reach only public addresses
	// and follow no redirects.
	Fetch *http.Client
	// Projects returns the manifests in force. It is called on every request.
	Projects func() []*manifest.Manifest
	Log      zerolog.Logger
	// ClientAddr says where a request came from. Nil means the connection's peer.
	ClientAddr func(*http.Request) netip.Addr
	// Provider is the company's identity provider, or nil.
	Provider *idp.Provider
	// Recheck is how often Provider is asked about each person. Zero means DefaultRecheck.
	Recheck time.Duration
	// LapseAccounts erases the credentials of a person's own accounts. A reset needs it, and so does Provider.
	LapseAccounts func(ctx context.Context, by *policy.Caller, user string) error
}

// The kinds of record that this package keeps.
const (
	userKind    = "auth.user"
	grantKind   = "auth.grant"
	emailKind   = "auth.email"
	sessionKind = "auth.session"
	clientKind  = "auth.client"
	attemptKind = "auth.attempt"
)

// Service is the authorization server and the register of people and tokens.
type Service struct {
	opts  Options
	store store.Store
	key   *seal.Key
	audit *audit.Log

	users    *store.Mirror[user]
	grants   *store.Mirror[grant]
	emails   *store.Table[claim] // one email is one person
	sessions *store.Table[session]
	clients  *store.Table[client] // only those that someone has consented to
	attempts *store.Table[attempt]

	origins      []string // PublicURL, then its other loopback spellings
	documents    documentCache
	limits       limits
	hashing      chan struct{} // held while a password is hashed
	localToken   string
	fromEnv      atomic.Pointer[declaredTokens]
	stopRechecks func()
	catching     catching
}

// New loads the people and tokens in s and follows changes to them until Close.
func New(ctx context.Context, s store.Store, k *seal.Key, a *audit.Log, opts Options) (*Service, error) {
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	public, err := url.Parse(opts.PublicURL)
	if err != nil || public.Host == "" || opts.PublicURL != "http://"+public.Host && opts.PublicURL != "https://"+public.Host {
		return nil, fmt.Errorf(
			"the public URL %q must be a scheme and a host with no path, such as https://gatehouse.example.com",
			opts.PublicURL,
		)
	}
	if opts.ClientAddr == nil {
		opts.ClientAddr = peerAddr
	}
	opts.Recheck = cmp.Or(opts.Recheck, DefaultRecheck)
	users, err := store.NewMirror[user](ctx, s, userKind)
	if err != nil {
		return nil, fmt.Errorf("loading people: %w", err)
	}
	grants, err := store.NewMirror[grant](ctx, s, grantKind)
	if err != nil {
		users.Close()
		return nil, fmt.Errorf("loading tokens: %w", err)
	}
	service := &Service{
		opts: opts, store: s, key: k, audit: a,
		users:        users,
		grants:       grants,
		emails:       store.NewTable[claim](s, emailKind),
		sessions:     store.NewTable[session](s, sessionKind),
		clients:      store.NewTable[client](s, clientKind),
		attempts:     store.NewTable[attempt](s, attemptKind),
		stopRechecks: func() {},
		origins:      spellings(public),
		limits:       newLimits(),
		hashing:      make(chan struct{}, 1),
		localToken:   "gth_local_" + randomSecret(),
	}
	if opts.Provider != nil {
		if err := service.startRechecks(ctx); err != nil {
			service.Close()
			return nil, err
		}
	}
	return service, nil
}

// Close stops following the store and asking the identity provider.
func (s *Service) Close() {
	s.stopRechecks()
	s.users.Close()
	s.grants.Close()
}

// PublicURL is the server's origin, with no trailing slash.
func (s *Service) PublicURL() string { return s.opts.PublicURL }

// MCPURL is the address that people give to their MCP clients.
func (s *Service) MCPURL() string { return s.opts.PublicURL + mcpPath }

// OnChange has f called after a token is revoked or a person changes, in this
// process or another. f must not block.
func (s *Service) OnChange(f func()) {
	s.users.Observe(func(_ string, old, now *user) {
		// Most writes only renew the identity provider's word.
		if old == nil || now == nil || old.active() != now.active() || old.Epoch != now.Epoch || old.Email != now.Email ||
			!slices.Equal(old.Groups, now.Groups) {
			f()
		}
	})
	s.grants.Observe(func(_ string, _, now *grant) {
		if now == nil {
			f()
		}
	})
}

// A Router takes routes, as [http.ServeMux] does. A test can list them through it.
type Router interface {
	Handle(pattern string, handler http.Handler)
}

// Routes adds the endpoints that clients call. The authorization endpoint is a
// page, which the caller builds on [Service.ParseAuthorization].
func (s *Service) Routes(mux Router) {
	for pattern, h := range map[string]endpoint{
		"GET " + resourceMetadataPath:           s.serveResourceMetadata,
		"GET " + resourceMetadataPath + mcpPath: s.serveResourceMetadata,
		"GET " + MetadataPath:                   s.serveServerMetadata,
		"POST " + registerPath:                  s.serveRegister,
		"POST " + TokenPath:                     s.serveToken,
		"POST " + RevokePath:                    s.serveRevoke,
	} {
		mux.Handle(pattern, s.handler(h))
	}
}

// Projects returns the projects that c can open.
func (s *Service) Projects(c *policy.Caller) []*manifest.Manifest {
	return slices.DeleteFunc(slices.Clone(s.opts.Projects()), func(m *manifest.Manifest) bool {
		return !m.Access.IsMember(c)
	})
}

// project returns the project of that name, or nil.
func (s *Service) project(name string) *manifest.Manifest {
	for _, m := range s.opts.Projects() {
		if m.Project == name {
			return m
		}
	}
	return nil
}

func (s *Service) record(e audit.Event) error {
	if err := s.audit.Event(e); err != nil {
		return fmt.Errorf("recording %s: %w", e.Kind, err)
	}
	return nil
}
