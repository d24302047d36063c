package oauth

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"gatehouse/tools"
)

// Revoke asks the server to end the login's tokens (RFC 7009, section 2). The login must have a RevocationEndpoint.
func (l *Login) Revoke(ctx context.Context, downstream *ResourceServer) error {
	client, err := l.clientFor(downstream)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout/2)
	defer cancel()
	if l.RefreshToken == "" {
		return l.revokeToken(ctx, downstream, client, "access_token", l.AccessToken)
	}
	err = l.revokeToken(ctx, downstream, client, "refresh_token", l.RefreshToken)
	// Not every server can revoke an access token, and it soon ends by itself.
	_ = l.revokeToken(ctx, downstream, client, "access_token", l.AccessToken)
	return err
}

// revokeToken sends the request of RFC 7009, section 2.1.
func (l *Login) revokeToken(ctx context.Context, downstream *ResourceServer, client Client, typeHint, token string) error {
	form := url.Values{"token": {token}, "token_type_hint": {typeHint}}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if client.Method == methodBasic {
		header.Set("Authorization", "Basic "+client.basicCredentials())
	} else {
		form.Set("client_id", client.ID)
		if client.Secret != "" {
			form.Set("client_secret", client.Secret)
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevocationEndpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := downstream.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		refusal := tools.Response{Response: resp, Credential: tools.NewCredential("", "", "", l.secretsWith(client)...)}
		return failf("its revocation endpoint answered %s", refusal.Summary())
	}
	return nil
}
