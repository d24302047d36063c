package broker

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/internal/errkind"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// The paths below a connector's connect page that an authorization server is told of.
const (
	CallbackPath = "/callback"
	DocumentPath = "/client.json"
)

// site describes a connector to the OAuth client.
func (b *Broker) site(c *connector) *oauth.Site {
	page := b.connectURL(c, nil)
	site := &oauth.Site{
		Name: c.key, URL: c.target, RedirectURL: page + CallbackPath,
		HTTP:      b.opts.Guard.Client(egressScope(c)),
		Challenge: func(ctx context.Context) (oauth.Challenge, error) { return b.challenge(ctx, c) },
		Place: func(token string) (*tools.Credential, error) {
			return account.Secret{Value: token}.Credential(c.Connector)
		},
	}
	if settings := account.AuthOf(c.Connector).OAuth; settings != nil {
		written := cmp.Or(account.AuthOf(c.written).OAuth, &manifest.OAuth{})
		site.Settings = *settings
		site.Learned = written.Issuer == "" && written.TokenEndpoint == ""
	}
	if strings.HasPrefix(page, "https:") {
		site.DocumentURL = page + DocumentPath
	}
	return site
}

// ClientDocument returns Gatehouse's client metadata document for a connector. Anyone
// may read it, so it does not tell whether there is such a connector.
func (b *Broker) ClientDocument(projectName, slug string) (oauth.ClientDocument, error) {
	page := b.connectPage(projectName, slug)
	if !strings.HasPrefix(page, "https:") {
		return oauth.ClientDocument{}, errkind.Errorf(
			errkind.ErrNotFound,
			"there is a client metadata document only where the public URL is https",
		)
	}
	return oauth.Document(page+DocumentPath, page+CallbackPath), nil
}

// challenge asks a connector for its actions with no credential, and returns its latest
// challenge. One that lists them for anyone may have given that to a call.
func (b *Broker) challenge(ctx context.Context, c *connector) (_ oauth.Challenge, err error) {
	if c.spec == nil { // reading a spec asks the API nothing
		life, end := context.WithCancel(ctx)
		defer end()
		_, err = c.provider.Discover(ctx, b.anonymousTarget(life, c))
	}
	if errors.Is(err, tools.ErrUnauthorized) {
		err = nil
	}
	heard, _ := b.challenges.Load(b.anonymousAt(c).key)
	challenge, _ := heard.(oauth.Challenge)
	return challenge, err
}

// anonymous is the lack of a credential. It notes how the connector asks for one.
type anonymous struct {
	broker *Broker
	key    string
}

func (b *Broker) anonymousAt(c *connector) anonymous { return anonymous{b, c.key + " " + c.target} }

func (anonymous) Credential(context.Context) (*tools.Credential, error) { return nil, nil }

func (a anonymous) Rejected(_ context.Context, _ *tools.Credential, resp *http.Response) error {
	a.broker.challenges.Store(a.key, oauth.ChallengeOf(resp))
	return tools.ErrUnauthorized
}
