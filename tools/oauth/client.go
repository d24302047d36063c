package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/internal/store"
)

// The ways in which a client proves itself at a token endpoint (RFC 7591, section 2).
const (
	methodNone  = "none"
	methodPost  = "client_secret_post"
	methodBasic = "client_secret_basic"
)

// A Client is who Gatehouse is to an authorization server.
type Client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// Method is how it sends its secret. That is settled beforehand, since trying one way and then another can spend a code.
	Method string `json:"method"`
	// Declared marks the manifest's client, whose secret is read at each use so that it can be rotated.
	Declared bool `json:"declared,omitzero"`
	// Registration is the key in the store of a client that Gatehouse registered itself, and Expires is when its secret ends.
	Registration string    `json:"registration,omitempty"`
	Expires      time.Time `json:"expires,omitzero"`
}

// basicCredentials returns what follows "Basic" in the client's Authorization header (RFC 6749, section 2.3.1).
func (c Client) basicCredentials() string {
	return base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ID) + ":" + url.QueryEscape(c.Secret)))
}

// A ClientDocument is what a client publishes in place of registering (MCP authorization, "Client ID Metadata Documents").
type ClientDocument struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	GrantTypes   []string `json:"grant_types"`
	Responses    []string `json:"response_types"`
	Method       string   `json:"token_endpoint_auth_method"`
}

// Document describes Gatehouse as a client. id must be the URL at which the result is served.
func Document(id, redirectURL string) ClientDocument {
	return ClientDocument{
		ID: id, Name: "Gatehouse", RedirectURIs: []string{redirectURL}, Method: methodNone,
		GrantTypes: []string{"authorization_code", "refresh_token"}, Responses: []string{"code"},
	}
}

// Obstacle says why a person cannot sign in at the server, or returns nil if they can.
func (s *Site) Obstacle(server *Server) error {
	given := s.Settings
	namedInManifest := given.Issuer != "" || given.AuthorizationEndpoint != ""
	switch {
	case server.AuthorizationEndpoint == "":
		return failf("its authorization server has no page to sign in at")
	case !namedInManifest && !slices.Contains(server.CodeChallengeMethodsSupported, "S256"):
		// A client must not go on unless it knows that PKCE is checked (MCP authorization, "Authorization Code Protection").
		return failf("its authorization server does not say that it supports PKCE: " +
			"if it does, an admin can name it as auth.oauth.issuer in the manifest")
	case given.ClientID == "" && s.documentFor(server) == "" && server.RegistrationEndpoint == "":
		return failf("it does not let Gatehouse register itself as a client: %s", s.howToRegisterByHand())
	}
	return nil
}

func (s *Site) howToRegisterByHand() string {
	return "an admin can register one there with the redirect URL " + s.RedirectURL + " and name it as auth.oauth.client_id in the manifest"
}

// documentFor returns the URL of the metadata document to use as the client's id, or "". A registration
// endpoint in the manifest comes first, for a Gatehouse whose document the server cannot reach.
func (s *Site) documentFor(server *Server) string {
	// A server with no metadata cannot say that it takes documents, so the manifest is believed.
	if s.Settings.ClientMetadataURL != "" && server.Issuer == "" {
		return s.Settings.ClientMetadataURL
	}
	if !server.ClientIDMetadataDocumentSupported || s.Settings.RegistrationEndpoint != "" {
		return ""
	}
	return cmp.Or(s.Settings.ClientMetadataURL, s.DocumentURL)
}

// chooseClient returns the client to sign in as. It prefers the manifest's, then a metadata
// document, then a registration (MCP authorization, "Client Registration").
func (f *Desk) chooseClient(ctx context.Context, site *Site, server *Server, scopes []string) (Client, error) {
	if site.Settings.ClientID != "" {
		return f.declaredClient(ctx, site, server)
	}
	if document := site.documentFor(server); document != "" {
		return Client{ID: document, Method: methodNone}, nil
	}
	return f.registeredClient(ctx, site, server, scopes)
}

// declaredClient returns the manifest's client, without its secret, once it has checked that there is one.
func (f *Desk) declaredClient(ctx context.Context, site *Site, server *Server) (Client, error) {
	client := Client{ID: site.Settings.ClientID, Declared: true, Method: methodNone}
	if site.Settings.ClientSecretEnv != "" {
		client.Method = server.secretMethod()
	}
	if _, err := site.withSecret(client); err != nil {
		return Client{}, err
	}
	return client, f.bindToIssuer(ctx, site, server, client.ID)
}

// registeredClient returns an earlier registration, or makes a new one.
//
// A server that has forgotten a client never sends the browser back to say so. So a
// registration leaves the store for a sign-in, and only one that ends well puts it back.
func (f *Desk) registeredClient(ctx context.Context, site *Site, server *Server, scopes []string) (Client, error) {
	key := f.recordKey(site.RedirectURL, server.Issuer, server.TokenEndpoint, server.RegistrationEndpoint, strings.Join(scopes, " "))
	client, err := f.registrations.take(ctx, key)
	if !errors.Is(err, store.ErrNotFound) {
		return client, err
	}
	client, err = site.register(ctx, server, scopes)
	client.Registration = key
	return client, err
}

// bindToIssuer holds a client that someone registered by hand to the first issuer that it was used with, so
// that a downstream cannot get its secret by naming another (MCP authorization, "Authorization Server Binding").
// A server that the manifest itself names needs no such check.
func (f *Desk) bindToIssuer(ctx context.Context, site *Site, server *Server, clientID string) error {
	namedInManifest := !site.Learned && (site.Settings.Issuer != "" || site.Settings.TokenEndpoint != "")
	if namedInManifest || f.issuers == nil {
		return nil
	}
	named := server.Issuer
	setting := "issuer"
	if site.Settings.TokenEndpoint != "" {
		named = originOf(site.Settings.TokenEndpoint)
		setting = "token_endpoint"
	}
	first, err := f.issuers.Update(ctx, f.recordKey(site.Name, clientID), func(row *store.Row[string]) error {
		row.Value = cmp.Or(row.Value, named)
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing a client's issuer: %w", err)
	}
	if first != named {
		return failf("it now names the authorization server %.200s, but the client %.80q belongs to %.200s: "+
			"if the move is real, an admin can confirm it with auth.oauth.%s in the manifest", named, clientID, first, setting)
	}
	return nil
}

// withSecret fills in the secret of the manifest's client, from the environment. Any other client is returned as it is.
func (s *Site) withSecret(c Client) (Client, error) {
	if !c.Declared || c.Method == methodNone {
		return c, nil
	}
	if c.ID != s.Settings.ClientID {
		return c, &Error{Code: "invalid_grant", text: "the manifest no longer names the client that it signed in with"}
	}
	c.Secret = strings.TrimSpace(os.Getenv(s.Settings.ClientSecretEnv))
	if c.Secret == "" {
		return c, failf("its client has no secret: an admin must set the variable that client_secret_env names (%s) "+
			"and restart Gatehouse", s.Settings.ClientSecretEnv)
	}
	return c, nil
}

// secretMethod is how to send a secret. Basic is what a server means by saying nothing (RFC 8414, section 2).
func (s *Server) secretMethod() string {
	if slices.Contains(s.TokenEndpointAuthMethodsSupported, methodPost) {
		return methodPost
	}
	return methodBasic
}

// register makes Gatehouse a client of the server (RFC 7591, section 3). It asks to be a public one where that is allowed.
func (s *Site) register(ctx context.Context, server *Server, scopes []string) (Client, error) {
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
