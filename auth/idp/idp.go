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
	google         = "https://accounts.google.com"
	requestTimeout = 10 * time.Second
)

// Config is a client's registration at a provider.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	GroupsClaim  string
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
	u, err := url.Parse(c.Issuer)
	if err != nil || !secure(u) || u.User != nil || u.RawQuery != "" || strings.Contains(u.Path, "/.well-known/") {
		return nil, errors.New(
			"--oidc-issuer must be the provider's https address, such as https://accounts.google.com, without /.well-known/openid-configuration",
		)
	}
	return &Provider{config: c, host: u.Host, client: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		// The client secret goes to the token endpoint and no further.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func secure(u *url.URL) bool {
	return (u.Scheme == "https" && u.Host != "") || (u.Scheme == "http" && weburl.IsLoopback(u.Hostname()))
}

// Issuer is the provider's name in the protocol.
func (p *Provider) Issuer() string { return p.config.Issuer }

// Host is its name for people.
func (p *Provider) Host() string { return p.host }

// ErrWrongIssuer means that the provider goes by another name than the configured one.
var ErrWrongIssuer = errors.New("--oidc-issuer is not the provider's own name")

// Discover reads the provider's discovery document, unless it has been read.
func (p *Provider) Discover(ctx context.Context) error {
	_, err := p.discover(ctx)
	return err
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if d := p.discovered.Load(); d != nil {
		return d, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
	if other, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf(
			"%w: it calls itself %.200q, so give exactly that (for Entra, with your tenant's id)",
			ErrWrongIssuer,
			other.Discovered,
		)
	}
	var offered struct {
		Scopes      []string `json:"scopes_supported"`
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
		Keys        string   `json:"jwks_uri"`
	}
	if err == nil {
		err = found.Claims(&offered)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the discovery document of %s: %.300w", p.config.Issuer, err)
	}
	for _, address := range []string{found.Endpoint().AuthURL, found.Endpoint().TokenURL, found.UserInfoEndpoint(), offered.Keys} {
		if u, err := url.Parse(address); address != "" && (err != nil || !secure(u)) {
			return nil, fmt.Errorf(
				"the discovery document of %s names %.200q, which is not https: correct the provider's public address",
				p.config.Issuer,
				address,
			)
		}
	}
	d := &discovery{found, oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: found.Endpoint(), Scopes: p.scopes(offered.Scopes),
	}}
	// Left unset, the library tries both styles, and the first try can spend a code.
	d.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if p.config.ClientSecret != "" && (offered.AuthMethods == nil || slices.Contains(offered.AuthMethods, "client_secret_basic")) {
		d.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	p.discovered.Store(d)
	return d, nil
}

// scopes asks for the optional ones only where they are offered: Google fails a
// request for offline_access, and most providers one for groups.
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

// An Attempt is one trip to the provider and back.
type Attempt struct {
	Redirect, State, Nonce, Verifier string
	// ForceConsent has the provider ask for consent, which some need before they give a
	// refresh token. It is not the first try, since others then ask at every sign-in.
	ForceConsent bool
}

// URL returns the provider's page at which an attempt begins.
func (p *Provider) URL(ctx context.Context, a Attempt) (string, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	params := []oauth2.AuthCodeOption{
		oidc.Nonce(a.Nonce),
		oauth2.S256ChallengeOption(a.Verifier),
		oauth2.SetAuthURLParam("redirect_uri", a.Redirect),
	}
	if p.config.Issuer == google {
		params = append(params, oauth2.AccessTypeOffline)
	}
	if a.ForceConsent {
		params = append(params, oauth2.ApprovalForce)
	}
	return d.oauth.AuthCodeURL(a.State, params...), nil
}

// Finish takes the query with which the browser came back. The refresh token may be "".
func (p *Provider) Finish(ctx context.Context, a Attempt, answer url.Values) (_ Identity, refresh string, err error) {
	if answer.Has("error") {
		return Identity{}, "", refused(
			"%s. Try again, or ask its admin whether you may use this application",
			p.words(answer.Get("error"), answer.Get("error_description")),
		)
	}
	if answer.Has("iss") && answer.Get("iss") != p.config.Issuer {
		return Identity{}, "", errors.New("the answer came from another issuer")
	}
	d, err := p.discover(ctx)
	if err != nil {
		return Identity{}, "", err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	token, err := d.oauth.Exchange(
		ctx,
		answer.Get("code"),
		oauth2.VerifierOption(a.Verifier),
		oauth2.SetAuthURLParam("redirect_uri", a.Redirect),
	)
	if err != nil {
		return Identity{}, "", p.tokenError(err, answer.Get("code"))
	}
	signed, err := p.idClaims(ctx, d, token)
	if err != nil {
		return Identity{}, "", err
	}
	if signed.text("nonce") != a.Nonce || signed.text("sub") == "" {
		return Identity{}, "", fmt.Errorf("%s gave no ID token, or one for another sign-in", p.host)
	}
	id, err := p.identify(ctx, d, token, signed.text("sub"), signed)
	return id, token.RefreshToken, err
}

// Recheck asks what the provider says of a person now. The token that it returns
// is the one to keep, even beside an error, since the old one may be spent.
func (p *Provider) Recheck(ctx context.Context, subject, refresh string) (_ Identity, keep string, err error) {
	d, err := p.discover(ctx)
	if err != nil {
		return Identity{}, refresh, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	token, err := d.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token()
	if err != nil {
		return Identity{}, refresh, p.tokenError(err, refresh)
	}
	signed, err := p.idClaims(ctx, d, token)
	if err != nil {
		return Identity{}, token.RefreshToken, err
	}
	id, err := p.identify(ctx, d, token, subject, signed)
	return id, token.RefreshToken, err
}

// A RefusedError is a provider's answer about a person, worded for them. Any
// other error says nothing of the person: the provider is down, or set up wrongly.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

func refused(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

// tokenError passes on the provider's own words, less the secrets that were sent.
func (p *Provider) tokenError(err error, sent string) error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("asking %s for a token: %w", p.host, err)
	}
	description := reply.ErrorDescription
	for _, secret := range []string{sent, p.config.ClientSecret} {
		if secret != "" {
			description = strings.ReplaceAll(description, secret, "[hidden]")
		}
	}
	words := p.words(cmp.Or(reply.ErrorCode, reply.Response.Status), description)
	aboutPerson := slices.Contains([]string{"invalid_grant", "interaction_required", "access_denied"}, reply.ErrorCode)
	if aboutPerson && reply.Response.StatusCode < http.StatusInternalServerError {
		return RefusedError(words)
	}
	return errors.New(words)
}

func (p *Provider) words(code, description string) string {
	if description == "" {
		return fmt.Sprintf("%s answered %.100s", p.host, code)
	}
	return fmt.Sprintf("%s answered “%.400s” (%.100s)", p.host, description, code)
}
