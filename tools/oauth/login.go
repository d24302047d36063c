package oauth

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// renewAhead is how long before its end a token is replaced, unless that is over a quarter of its life.
const renewAhead = time.Minute

// A Login is a grant at an authorization server. It keeps that server's endpoints,
// so its secrets go nowhere else, whatever the downstream says later.
type Login struct {
	Issuer             string `json:"issuer,omitempty"`
	TokenEndpoint      string `json:"token_endpoint"`
	RevocationEndpoint string `json:"revocation_endpoint,omitempty"`
	Resource           string `json:"resource,omitempty"`
	Client             Client `json:"client"`
	// Unattended marks the client credentials grant.
	Unattended bool `json:"unattended,omitzero"`
	// Scopes were asked for, and Wanted are those that the downstream has missed since.
	Scopes []string `json:"scopes,omitempty"`
	Wanted []string `json:"wanted,omitempty"`

	AccessToken  string `json:"access_token,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`
	// Serial counts the access tokens. RenewAt and Expires are zero for one with no end.
	Serial  int       `json:"serial"`
	RenewAt time.Time `json:"renew_at,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Lease is when the process that is refreshing the token loses its turn at the latest, and LeaseHolder is that process.
	Lease       time.Time `json:"lease,omitzero"`
	LeaseHolder string    `json:"lease_holder,omitempty"`
	// Lapsed says why the login can no longer be renewed, or is "".
	Lapsed string `json:"lapsed,omitempty"`
}

func (l *Login) aimAt(s *Server) {
	l.Issuer = s.Issuer
	l.TokenEndpoint = s.TokenEndpoint
	l.RevocationEndpoint = s.RevocationEndpoint
	l.Resource = s.Resource
	l.Scopes = s.Scopes
}

func (l *Login) config(c Client) *oauth2.Config {
	style := oauth2.AuthStyleInParams
	if c.Method == methodBasic {
		style = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{
		ClientID:     c.ID,
		ClientSecret: c.Secret,
		Scopes:       l.Scopes,
		Endpoint:     oauth2.Endpoint{TokenURL: l.TokenEndpoint, AuthStyle: style},
	}
}

func (l *Login) resourceOption() []oauth2.AuthCodeOption {
	if l.Resource == "" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("resource", l.Resource)}
}

func (l *Login) secrets(c Client) []string {
	secrets := []string{l.AccessToken, l.RefreshToken, c.Secret}
	if c.Method == methodBasic {
		secrets = append(secrets, basicProof(c))
	}
	return secrets
}

// basicProof follows RFC 6749, section 2.3.1.
func basicProof(c Client) string {
	return base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ID) + ":" + url.QueryEscape(c.Secret)))
}

// clientAt returns the login's client with its secret. The manifest's secret belongs
// to the server that the manifest names now, which may not be the login's.
func (l *Login) clientAt(site *Site) (Client, error) {
	given := site.Settings
	moved := given.Issuer != "" && strings.TrimSuffix(given.Issuer, "/") != strings.TrimSuffix(l.Issuer, "/")
	if given.TokenEndpoint != "" {
		moved = originOf(given.TokenEndpoint) != originOf(l.TokenEndpoint) || moved && l.Issuer != ""
	}
	if moved && l.Client.Declared {
		return Client{}, &Error{
			Code: "invalid_grant",
			text: "the manifest now names another authorization server than the one that it signed in at",
		}
	}
	return site.withSecret(l.Client)
}

// obtain makes one request to the token endpoint, and takes its tokens. Secrets are those that the grant adds.
func (l *Login) obtain(
	ctx context.Context,
	site *Site,
	grant func(context.Context, *oauth2.Config) (*oauth2.Token, error),
	secrets ...string,
) error {
	client, err := l.clientAt(site)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	token, err := grant(context.WithValue(ctx, oauth2.HTTPClient, site.through(site.unnest)), l.config(client))
	if err != nil {
		return tokenError(err, append(secrets, l.secrets(client)...))
	}
	// After a refresh that gives no new refresh token, x/oauth2 returns the old one.
	l.AccessToken = token.AccessToken
	l.RefreshToken = token.RefreshToken
	l.Expires = token.Expiry
	l.RenewAt = token.Expiry
	l.Serial++
	if l.renewable() && !l.Expires.IsZero() {
		l.RenewAt = l.Expires.Add(-min(renewAhead, time.Until(l.Expires)/4))
	}
	return nil
}

func (l *Login) renewable() bool { return l.Unattended || l.RefreshToken != "" }

// unnest sends a token request, and puts Slack's token for the person, which is
// under authed_user, where the standard has it.
func (s *Site) unnest(req *http.Request) (*http.Response, error) {
	resp, err := s.HTTP.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return nil, err
	}
	if person := rawjson.Fields(body).Object("authed_user"); person.Text("access_token") != "" {
		body = person.JSON()
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func tokenError(err error, secrets []string) *Error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return failf("its token endpoint gave no token (%s)", tools.Excerpt([]byte(blank(err.Error(), secrets))))
	}
	status := refusal.Response.StatusCode
	words := refusal.ErrorDescription
	if refusal.ErrorCode == "" {
		words = string(refusal.Body)
	}
	failure := failf("its token endpoint answered %s (HTTP %d)", quote(refusal.ErrorCode, words, secrets...), status)
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		failure.Code = refusal.ErrorCode
	}
	return failure
}

// refresh sends no resource: the grant has one already, and Entra refuses it here.
func (l *Login) refresh(ctx context.Context, site *Site) error {
	return l.obtain(ctx, site, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: l.RefreshToken}).Token()
	})
}

// grantClient gets a token with the client's own credentials.
func (d *Desk) grantClient(ctx context.Context, site *Site, l *Login) error {
	if l.TokenEndpoint == "" {
		server, err := site.Discover(ctx)
		if err != nil {
			return err
		}
		if err := d.bind(ctx, site, server, l.Client.ID); err != nil {
			return err
		}
		l.aimAt(server)
		l.Client.Method = server.secretMethod()
	}
	return l.obtain(ctx, site, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		grant := clientcredentials.Config{
			ClientID: config.ClientID, ClientSecret: config.ClientSecret, Scopes: config.Scopes,
			TokenURL: config.Endpoint.TokenURL, AuthStyle: config.Endpoint.AuthStyle,
		}
		if l.Resource != "" {
			grant.EndpointParams = url.Values{"resource": {l.Resource}}
		}
		return grant.Token(ctx)
	})
}

// Revoke asks the server to end the login's tokens (RFC 7009). It must have a RevocationEndpoint.
func (l *Login) Revoke(ctx context.Context, site *Site) error {
	client, err := l.clientAt(site)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience/2)
	defer cancel()
	if l.RefreshToken == "" {
		return l.revoke(ctx, site, client, "access_token", l.AccessToken)
	}
	err = l.revoke(ctx, site, client, "refresh_token", l.RefreshToken)
	_ = l.revoke(ctx, site, client, "access_token", l.AccessToken) // not every server can, and it ends by itself
	return err
}

func (l *Login) revoke(ctx context.Context, site *Site, client Client, kind, token string) error {
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if client.Method == methodBasic {
		header.Set("Authorization", "Basic "+basicProof(client))
	} else if form.Set("client_id", client.ID); client.Secret != "" {
		form.Set("client_secret", client.Secret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevocationEndpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := site.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return failf(
			"its revocation endpoint answered %s",
			tools.Response{Response: resp, Credential: tools.NewCredential("", "", "", l.secrets(client)...)}.Summary(),
		)
	}
	return nil
}
