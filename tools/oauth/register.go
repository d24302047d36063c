package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/internal/store"
)

// registeredClient returns an earlier registration, or makes a new one.
//
// A server that has forgotten a client never sends the browser back to say so. So a
// registration leaves the store for a sign-in, and only one that ends well puts it back.
func (f *Flows) registeredClient(
	ctx context.Context,
	downstream *ResourceServer,
	server *AuthorizationServer,
	scopes []string,
) (Client, error) {
	key := f.recordKey(downstream.RedirectURL, server.Issuer, server.TokenEndpoint, server.RegistrationEndpoint, strings.Join(scopes, " "))
	client, err := f.registrations.take(ctx, key)
	if !errors.Is(err, store.ErrNotFound) {
		return client, err
	}
	client, err = downstream.register(ctx, server, scopes)
	client.Registration = key
	return client, err
}

// register makes Gatehouse a client of the server (RFC 7591, section 3). It asks to be a public one where that is allowed.
func (s *ResourceServer) register(ctx context.Context, server *AuthorizationServer, scopes []string) (Client, error) {
	about := Document("", s.RedirectURL)
	request := &oauthex.ClientRegistrationMetadata{
		ClientName: about.Name, RedirectURIs: about.RedirectURIs, GrantTypes: about.GrantTypes, ResponseTypes: about.Responses,
		TokenEndpointAuthMethod: methodNone, Scope: strings.Join(scopes, " "), ApplicationType: "native",
	}
	methods := server.TokenEndpointAuthMethodsSupported
	if len(methods) > 0 && !slices.Contains(methods, methodNone) {
		request.TokenEndpointAuthMethod = server.secretMethod()
	}
	// An OpenID provider may allow a loopback redirect only to a native
	// client (MCP authorization, "Application Type and Redirect URI Constraints").
	if strings.HasPrefix(s.RedirectURL, "https:") {
		request.ApplicationType = "web"
	}
	accepted := false
	httpClient := s.clientWith(func(req *http.Request) (*http.Response, error) {
		resp, err := s.HTTP.Transport.RoundTrip(req)
		accepted = err == nil && resp.StatusCode/100 == 2
		return resp, err
	})
	reply, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, request, httpClient)
	if err != nil {
		why := quote("", err.Error())
		if accepted {
			// The SDK's error quotes the reply, which may hold the new secret.
			why = "its reply could not be read"
		}
		return Client{}, failf("Gatehouse could not register itself as a client (%s): try again, or %s", why, s.howToRegisterByHand())
	}
	client := Client{ID: reply.ClientID, Method: methodNone}
	if reply.ClientSecret != "" && reply.TokenEndpointAuthMethod != methodNone {
		client.Secret = reply.ClientSecret
		client.Expires = reply.ClientSecretExpiresAt
		client.Method = cmp.Or(reply.TokenEndpointAuthMethod, server.secretMethod())
	}
	return client, nil
}
