package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/internal/store"
)

// The ways in which a client proves itself at a token endpoint.
const (
	methodNone  = "none"
	methodPost  = "client_secret_post"
	methodBasic = "client_secret_basic"
)

// A Client is who Gatehouse is to an authorization server.
type Client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// Method is settled beforehand: trying one and then another can spend a code.
	Method string `json:"method"`
	// Declared marks the manifest's client, whose secret is read at each use so that it can be rotated.
	Declared bool `json:"declared,omitzero"`
	// Registration is the key of one that Gatehouse registered itself, and Expires when its secret ends.
	Registration string    `json:"registration,omitempty"`
	Expires      time.Time `json:"expires,omitzero"`
}

// A ClientDocument is a client ID metadata document.
type ClientDocument struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	GrantTypes   []string `json:"grant_types"`
	Responses    []string `json:"response_types"`
	Method       string   `json:"token_endpoint_auth_method"`
}

// Document describes Gatehouse as the client whose id is the URL that this is served at.
func Document(id, redirectURL string) ClientDocument {
	return ClientDocument{
		ID: id, Name: "Gatehouse", RedirectURIs: []string{redirectURL}, Method: methodNone,
		GrantTypes: []string{"authorization_code", "refresh_token"}, Responses: []string{"code"},
	}
}

// Obstacle says why a person cannot sign in at the server, or is nil.
func (s *Site) Obstacle(server *Server) error {
	given := s.Settings
	switch {
	case server.AuthorizationEndpoint == "":
		return failf("its authorization server has no page to sign in at")
	case given.Issuer == "" && given.AuthorizationEndpoint == "" && !slices.Contains(server.CodeChallengeMethodsSupported, "S256"):
		return failf(
			"its authorization server does not say that it supports PKCE: if it does, an admin can name it as auth.oauth.issuer in the manifest",
		)
	case given.ClientID == "" && s.documentFor(server) == "" && server.RegistrationEndpoint == "":
		return failf("it does not let Gatehouse register itself as a client: %s", s.registerByHand())
	}
	return nil
}

func (s *Site) registerByHand() string {
	return "an admin can register one there with the redirect URL " + s.RedirectURL + " and name it as auth.oauth.client_id in the manifest"
}

// documentFor returns the metadata document to use as the client's id, or "". A registration
// endpoint in the manifest comes first, for a Gatehouse that the server cannot reach.
func (s *Site) documentFor(server *Server) string {
	if s.Settings.ClientMetadataURL != "" && server.Issuer == "" {
		return s.Settings.ClientMetadataURL
	}
	if !server.ClientIDMetadataDocumentSupported || s.Settings.RegistrationEndpoint != "" {
		return ""
	}
	return cmp.Or(s.Settings.ClientMetadataURL, s.DocumentURL)
}

// client returns the manifest's client, a metadata document or a registration, in that order.
func (d *Desk) client(ctx context.Context, site *Site, server *Server, scopes []string) (Client, error) {
	if id := site.Settings.ClientID; id != "" {
		client := Client{ID: id, Declared: true, Method: methodNone}
		if site.Settings.ClientSecretEnv != "" {
			client.Method = server.secretMethod()
		}
		if _, err := site.withSecret(client); err != nil {
			return Client{}, err
		}
		return client, d.bind(ctx, site, server, id)
	}
	if document := site.documentFor(server); document != "" {
		return Client{ID: document, Method: methodNone}, nil
	}
	// A server that has forgotten a client never calls back to say so. So a registration
	// is taken out for a sign-in, and put back only by one that ends well.
	var client Client
	key := d.recordKey(site.RedirectURL, server.Issuer, server.TokenEndpoint, server.RegistrationEndpoint, strings.Join(scopes, " "))
	if err := d.take(ctx, d.registrations, key, &client); !errors.Is(err, store.ErrNotFound) {
		return client, err
	}
	client, err := site.register(ctx, server, scopes)
	client.Registration = key
	return client, err
}

// bind holds a client that someone registered by hand to the first issuer that it was
// used with, so that a downstream cannot get its secret by naming another.
func (d *Desk) bind(ctx context.Context, site *Site, server *Server, id string) error {
	if !site.Learned && (site.Settings.Issuer != "" || site.Settings.TokenEndpoint != "") || d.issuers == nil {
		return nil
	}
	named := server.Issuer
	setting := "issuer"
	if site.Settings.TokenEndpoint != "" {
		named = originOf(site.Settings.TokenEndpoint)
		setting = "token_endpoint"
	}
	first, err := d.issuers.Update(ctx, d.recordKey(site.Name, id), func(row *store.Row[string]) error {
		row.Value = cmp.Or(row.Value, named)
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing a client's issuer: %w", err)
	}
	if first != named {
		return failf(
			"it now names the authorization server %.200s, but the client %.80q belongs to %.200s: if the move is real, an admin can confirm it with auth.oauth.%s in the manifest",
			named,
			id,
			first,
			setting,
		)
	}
	return nil
}

// withSecret fills in the secret of the manifest's client.
func (s *Site) withSecret(c Client) (Client, error) {
	switch {
	case !c.Declared || c.Method == methodNone:
		return c, nil
	case c.ID != s.Settings.ClientID:
		return c, &Error{Code: "invalid_grant", text: "the manifest no longer names the client that it signed in with"}
	}
	c.Secret = strings.TrimSpace(os.Getenv(s.Settings.ClientSecretEnv))
	if c.Secret == "" {
		return c, failf(
			"its client has no secret: an admin must set the variable that client_secret_env names (%s) and restart Gatehouse",
			s.Settings.ClientSecretEnv,
		)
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

func (s *Site) register(ctx context.Context, server *Server, scopes []string) (Client, error) {
	about := Document("", s.RedirectURL)
	request := &oauthex.ClientRegistrationMetadata{
		ClientName: about.Name, RedirectURIs: about.RedirectURIs, GrantTypes: about.GrantTypes, ResponseTypes: about.Responses,
		TokenEndpointAuthMethod: methodNone, Scope: strings.Join(scopes, " "), ApplicationType: "native",
	}
	if methods := server.TokenEndpointAuthMethodsSupported; len(methods) > 0 && !slices.Contains(methods, methodNone) {
		request.TokenEndpointAuthMethod = server.secretMethod()
	}
	if strings.HasPrefix(s.RedirectURL, "https:") {
		request.ApplicationType = "web"
	}
	accepted := false
	reply, err := oauthex.RegisterClient(
		ctx,
		server.RegistrationEndpoint,
		request,
		s.through(func(req *http.Request) (*http.Response, error) {
			resp, err := s.HTTP.Transport.RoundTrip(req)
			accepted = err == nil && resp.StatusCode/100 == 2
			return resp, err
		}),
	)
	if err != nil {
		why := quote("", err.Error())
		if accepted {
			why = "its reply could not be read" // the SDK's error quotes the reply, secret and all
		}
		return Client{}, failf("Gatehouse could not register itself as a client (%s): try again, or %s", why, s.registerByHand())
	}
	client := Client{ID: reply.ClientID, Method: methodNone}
	if reply.ClientSecret != "" && reply.TokenEndpointAuthMethod != methodNone {
		client.Secret = reply.ClientSecret
		client.Expires = reply.ClientSecretExpiresAt
		client.Method = cmp.Or(reply.TokenEndpointAuthMethod, server.secretMethod())
	}
	return client, nil
}
