package project

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"gatehouse/broker/account"
	"gatehouse/internal/egress"
	"gatehouse/internal/errkind"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// This file describes connectors to the OAuth client, and has the addresses of the pages that connect accounts.

// The paths below a connector's connect page that an authorization server is told of.
const (
	CallbackPath = "/callback"
	DocumentPath = "/client.json"
)

// ConnectPath returns the path of the page that connects an account.
func ConnectPath(projectName, slug string) string {
	return "/connect/" + url.PathEscape(projectName) + "/" + url.PathEscape(slug)
}

// ConnectURL returns the page that connects an account. The link carries no authority: whoever opens it must sign in.
func (d *Dialer) ConnectURL(c *Connector) string {
	return d.opts.PublicURL + ConnectPath(c.Project.Project, c.Slug)
}

// ReconnectURL returns the page that gives an account a new credential.
func (d *Dialer) ReconnectURL(c *Connector, a *account.Account) string {
	return d.ConnectURL(c) + "?account=" + a.ID
}

// Site describes a connector to the OAuth client.
func (d *Dialer) Site(c *Connector) *oauth.ResourceServer {
	page := d.ConnectURL(c)
	site := &oauth.ResourceServer{
		Name:        c.StoreKey,
		URL:         c.FullAddress,
		RedirectURL: page + CallbackPath,
		HTTP:        d.Client(c),
		Challenge:   func(ctx context.Context) (oauth.Challenge, error) { return d.challenge(ctx, c) },
		NewCredential: func(token string) (*tools.Credential, error) {
			return account.Secret{Value: token}.Credential(c.Connector)
		},
	}
	if settings := account.AuthOf(c.Connector).OAuth; settings != nil {
		written := cmp.Or(account.AuthOf(c.Written).OAuth, &manifest.OAuth{})
		site.Settings = *settings
		site.Learned = written.Issuer == "" && written.TokenEndpoint == ""
	}
	if strings.HasPrefix(page, "https:") {
		site.DocumentURL = page + DocumentPath
	}
	return site
}

// FormerSite is Site for an account whose connector has moved or is gone. It is only good for revoking the account's tokens.
func (d *Dialer) FormerSite(p *Project, a *account.Account) *oauth.ResourceServer {
	scope := egress.Scope{Declared: []string{a.Address}, Allow: p.EgressAllow}
	return &oauth.ResourceServer{HTTP: d.opts.Guard.Client(scope)}
}

// ClientDocument returns Gatehouse's client metadata document for a connector (MCP authorization, "Client ID
// Metadata Documents"). Anyone may read it, so it does not tell whether there is such a connector.
func (d *Dialer) ClientDocument(projectName, slug string) (oauth.ClientDocument, error) {
	page := d.opts.PublicURL + ConnectPath(projectName, slug)
	if !strings.HasPrefix(page, "https:") {
		return oauth.ClientDocument{}, errkind.Errorf(errkind.ErrNotFound,
			"there is a client metadata document only where the public URL is https")
	}
	return oauth.Document(page+DocumentPath, page+CallbackPath), nil
}

// challenge asks a connector for its actions with no credential, and returns the latest WWW-Authenticate challenge
// that it has given (RFC 9728, section 5.1). A connector that lists its actions for anyone may have given one to a call.
func (d *Dialer) challenge(ctx context.Context, c *Connector) (oauth.Challenge, error) {
	var err error
	if c.Kind != Described { // Reading a spec would ask the API nothing.
		_, err = d.Discover(ctx, c, nil)
	}
	if errors.Is(err, tools.ErrUnauthorized) {
		err = nil
	}
	heard, _ := d.challenges.Load(d.noCredential(c).key)
	challenge, _ := heard.(oauth.Challenge)
	return challenge, err
}

// noCredential is the credential source of an account that has none. It notes how the connector asks for one.
type noCredential struct {
	challenges *sync.Map
	key        string
}

func (d *Dialer) noCredential(c *Connector) noCredential {
	return noCredential{challenges: &d.challenges, key: c.StoreKey + " " + c.FullAddress}
}

func (noCredential) Credential(context.Context) (*tools.Credential, error) { return nil, nil }

func (n noCredential) Rejected(_ context.Context, _ *tools.Credential, response *http.Response) error {
	n.challenges.Store(n.key, oauth.ChallengeOf(response))
	return tools.ErrUnauthorized
}
