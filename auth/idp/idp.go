// Package idp speaks OpenID Connect to a company's identity provider, and knows
// how providers differ. It stores nothing, and must not know who may come in.
package idp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"gatehouse/internal/weburl"
)

// DefaultGroupsClaim is the claim that lists a person's groups unless another is named.
const DefaultGroupsClaim = "groups"

const (
	googleIssuer   = "https://accounts.google.com"
	requestTimeout = 10 * time.Second
)

// ErrWrongIssuer means that the provider goes by another name than the configured one.
var ErrWrongIssuer = errors.New("--oidc-issuer is not the provider's own name")

// Config is this server's registration as a client of a provider.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// GroupsClaim is DefaultGroupsClaim if it is left out.
	GroupsClaim string
	// Scopes, if given, are asked for beside openid in place of the usual ones.
	Scopes []string
}

// A Provider is safe for concurrent use. It reads the discovery document when it
// first needs it, so a server can start while its provider is down.
type Provider struct {
	config     Config
	host       string
	client     *http.Client
	discovered atomic.Pointer[discovery]
}

// A discovery is what follows from the provider's discovery document.
type discovery struct {
	*oidc.Provider
	oauth oauth2.Config
}

// New checks a configuration. It does no I/O.
func New(c Config, transport http.RoundTripper) (*Provider, error) {
	// A value read from a secret file often ends in a line break.
	c.Issuer = strings.TrimSpace(c.Issuer)
	c.ClientID = strings.TrimSpace(c.ClientID)
	c.ClientSecret = strings.TrimSpace(c.ClientSecret)
	c.GroupsClaim = cmp.Or(c.GroupsClaim, DefaultGroupsClaim)
	if c.Issuer == "" || c.ClientID == "" {
		return nil, errors.New("company sign-in needs both --oidc-issuer and --oidc-client-id")
	}
	issuer, err := url.Parse(c.Issuer)
	if err != nil || !isSecure(issuer) || issuer.User != nil || issuer.RawQuery != "" || strings.Contains(issuer.Path, "/.well-known/") {
		return nil, errors.New("--oidc-issuer must be the provider's https address, " +
			"such as https://accounts.google.com, without /.well-known/openid-configuration")
	}
	client := &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// The client secret goes to the token endpoint and no further.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Provider{config: c, host: issuer.Host, client: client}, nil
}

// isSecure reports whether u is https, or plain http that stays on this machine.
func isSecure(u *url.URL) bool {
	return (u.Scheme == "https" && u.Host != "") || (u.Scheme == "http" && weburl.IsLoopback(u.Hostname()))
}

// Issuer is the provider's name in the protocol.
func (p *Provider) Issuer() string { return p.config.Issuer }

// Host is the provider's name for people.
func (p *Provider) Host() string { return p.host }

// Discover reads the provider's discovery document, unless it has been read.
func (p *Provider) Discover(ctx context.Context) error {
	_, err := p.discover(ctx)
	return err
}

// discover reads the discovery document (OpenID Connect Discovery, section 4), and remembers it once it is good.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf("%w: it calls itself %.200q, so give exactly that (for Entra, with your tenant's id)",
			ErrWrongIssuer, mismatch.Discovered)
	}
	var offered struct {
		Scopes      []string `json:"scopes_supported"`
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
		KeysURL     string   `json:"jwks_uri"`
	}
	if err == nil {
		err = found.Claims(&offered)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the discovery document of %s: %.300w", p.config.Issuer, err)
	}
	endpoint := found.Endpoint()
	if err := p.checkSecure(endpoint.AuthURL, endpoint.TokenURL, found.UserInfoEndpoint(), offered.KeysURL); err != nil {
		return nil, err
	}
	endpoint.AuthStyle = p.authStyle(offered.AuthMethods)
	d := &discovery{Provider: found, oauth: oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: endpoint, Scopes: p.scopes(offered.Scopes),
	}}
	p.discovered.Store(d)
	return d, nil
}

// checkSecure refuses an endpoint in the discovery document that has no TLS. An empty address is one that is not offered.
func (p *Provider) checkSecure(addresses ...string) error {
	for _, address := range addresses {
		if address == "" {
			continue
		}
		u, err := url.Parse(address)
		if err != nil || !isSecure(u) {
			return fmt.Errorf("the discovery document of %s names %.200q, which is not https: correct the provider's public address",
				p.config.Issuer, address)
		}
	}
	return nil
}

// authStyle chooses how to send the client secret. Left to itself the library tries both ways, and
// the first try can spend a code. A provider that lists no methods takes the header (RFC 8414, section 2).
func (p *Provider) authStyle(offered []string) oauth2.AuthStyle {
	takesHeader := offered == nil || slices.Contains(offered, "client_secret_basic")
	if p.config.ClientSecret != "" && takesHeader {
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleInParams
}

// scopes returns the scopes to ask for (OpenID Connect Core, sections 5.4 and 11). It has the optional ones
// only where they are offered: Google fails a request for offline_access, and most providers one for groups.
func (p *Provider) scopes(offered []string) []string {
	scopes := slices.Clone(p.config.Scopes)
	if len(scopes) == 0 {
		scopes = []string{"email", "profile"}
		for _, optional := range []string{oidc.ScopeOfflineAccess, "groups"} {
			if slices.Contains(offered, optional) {
				scopes = append(scopes, optional)
			}
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = slices.Insert(scopes, 0, oidc.ScopeOpenID)
	}
	return scopes
}
