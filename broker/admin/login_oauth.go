package admin

import (
	"context"
	"errors"
	"net/url"

	"gatehouse/broker/account"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/tools/oauth"
)

// An oauthLogin signs in at the connector's authorization server, with the authorization code grant (RFC 6749, section 4.1).
type oauthLogin struct {
	*Logins
	connector *project.Connector
}

func (l oauthLogin) ways(ctx context.Context) (LoginWays, error) {
	var ways LoginWays
	site := l.dialer.Site(l.connector)
	issuer, obstacle := site.Discover(ctx)
	if obstacle == nil {
		ways.ClientCredentials = issuer.TakesClientCredentials()
		obstacle = site.CheckSignIn(issuer)
	}
	if obstacle != nil {
		// That a connector has no OAuth is worth saying only if the manifest expects it to.
		expected := account.AuthOf(l.connector.Connector).OAuth != nil
		if expected || !errors.Is(obstacle, oauth.ErrNotOffered) {
			ways.Obstacle = obstacle.Error()
		}
		return ways, nil
	}
	page, err := url.Parse(issuer.AuthorizationEndpoint)
	if err != nil {
		return ways, err
	}
	ways.Host = page.Host
	return ways, nil
}

func (l oauthLogin) begin(ctx context.Context, browser string, note loginNote, replaced *account.Account) (string, error) {
	start := oauth.BeginOptions{Browser: browser, Note: rawjson.Marshal(note)}
	if replaced != nil {
		start.Previous = l.dialer.SecretOf(replaced).Login
	}
	page, err := l.attempts.Begin(ctx, l.dialer.Site(l.connector), start)
	return page, loginFailed(l.connector, err)
}

func (l oauthLogin) finish(ctx context.Context, login returnedLogin, planned *newAccount) (listing.AccountInfo, error) {
	tokens, err := l.attempts.Finish(ctx, l.dialer.Site(l.connector), login.attempt, login.answer)
	if err != nil {
		return listing.AccountInfo{}, loginFailed(l.connector, err)
	}
	planned.Secret.Login = tokens
	return l.accounts.add(ctx, planned)
}

// abandon has nothing to clean up, since a code that is not exchanged expires by itself.
func (oauthLogin) abandon(context.Context, loginNote) {}
