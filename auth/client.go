package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/store"
)

const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"

	// A registration is signed and handed back as the client's id. Nothing is
	// stored until someone consents, so a flood of registrations can neither
	// fill the store nor push out a client that is halfway through signing in.
	registrationPurpose = "auth.client"
	registrationTTL     = 7 * 24 * time.Hour
	maxClientID         = 4096
)

// CommandLineClient is the id of the client behind `gatehouse login`. It is built
// in, answers only on loopback at CommandLinePath, and alone gets tokens for the API.
const (
	CommandLineClient = "gatehouse-cli"
	CommandLinePath   = "/callback"

	commandLineName = "gatehouse command line"
)

// client is what we keep of an OAuth client. The keys are short because a
// registration travels in URLs.
type client struct {
	Name         string   `json:"n,omitempty"`
	RedirectURIs []string `json:"u"`
	// SecretHash is empty for a public client.
	SecretHash string `json:"s,omitempty"`
	// Nonce tells equal registrations apart.
	Nonce string `json:"r,omitempty"`
}

// clientMetadata is the part of RFC 7591's client metadata that we read. The
// grants, scopes and response types that a client lists are ignored.
type clientMetadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name,omitempty"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
}

func (m *clientMetadata) client() client {
	name := []rune(strings.TrimSpace(m.Name))
	return client{Name: string(name[:min(len(name), maxName)]), RedirectURIs: m.RedirectURIs}
}

type registration struct {
	clientMetadata
	IssuedAt      int64    `json:"client_id_issued_at"`
	Secret        string   `json:"client_secret,omitempty"`
	SecretExpires *int64   `json:"client_secret_expires_at,omitzero"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
}

// serveRegister implements RFC 7591.
func (s *Service) serveRegister(r *http.Request) (int, any, error) {
	if err := s.admit(s.limits.registrations, r); err != nil {
		return 0, nil, err
	}
	asked, err := readRegistration(r.Body)
	if err != nil {
		return 0, nil, err
	}
	c := asked.client()
	reply := registration{
		clientMetadata: clientMetadata{Name: c.Name, RedirectURIs: c.RedirectURIs, AuthMethod: authNone},
		IssuedAt:       time.Now().Unix(),
		GrantTypes:     []string{grantCode, grantRefresh},
		ResponseTypes:  []string{"code"},
	}
	if asked.AuthMethod == authBasic || asked.AuthMethod == authPost {
		reply.AuthMethod = asked.AuthMethod
		reply.Secret = "gth_secret_" + randomSecret()
		reply.SecretExpires = new(int64)
		c.SecretHash = hash(reply.Secret)
	} else {
		c.Nonce = newID()
	}
	if reply.ID, err = signTicket(s, registrationPurpose, c, registrationTTL); err != nil {
		return 0, nil, fmt.Errorf("signing a registration: %w", err)
	}
	if len(reply.ID) > maxClientID {
		return 0, nil, oauthErrorf("invalid_redirect_uri", "the redirect_uris are too long together: register fewer")
	}
	return http.StatusCreated, reply, nil
}

func readRegistration(body io.Reader) (*clientMetadata, error) {
	var m clientMetadata
	if err := json.UnmarshalRead(body, &m); err != nil {
		return nil, oauthErrorf(
			"invalid_client_metadata",
			"the body must be a JSON object of client metadata, %d KiB at most: %v",
			maxBody>>10,
			err,
		)
	}
	if len(m.RedirectURIs) == 0 {
		return nil, oauthErrorf("invalid_redirect_uri", "redirect_uris must list at least one address")
	}
	for _, uri := range m.RedirectURIs {
		if _, err := parseRedirect(uri); err != nil {
			return nil, oauthErrorf("invalid_redirect_uri", "a redirect URI is refused because %v: %q", err, uri)
		}
	}
	return &m, nil
}

// knownClient returns a client that someone has consented to, or one whose
// registration is still fresh.
func (s *Service) knownClient(ctx context.Context, id string) (*client, error) {
	if id == CommandLineClient {
		return &client{Name: commandLineName, RedirectURIs: []string{"http://127.0.0.1" + CommandLinePath}}, nil
	}
	if c, ok := openTicket[client](s, registrationPurpose, id); ok {
		return &c, nil
	}
	c, err := s.clients.Get(ctx, hash(id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, oauthErrorf(
			"invalid_client",
			"this client is not registered here, or its registration has expired: remove the server from the client and add it again",
		)
	}
	if err != nil {
		return nil, fmt.Errorf("reading a client: %w", err)
	}
	return &c, nil
}

// keepClient makes a registration last, once someone has consented to it.
func (s *Service) keepClient(ctx context.Context, id string, c *client) error {
	if err := s.clients.Create(ctx, hash(id), *c, time.Time{}); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("saving a client: %w", err)
	}
	return nil
}

// redirectFor returns the URI to answer at, if the client has registered it. A
// client with only one may leave it out.
func (c *client) redirectFor(requested string) (string, bool) {
	if requested == "" && len(c.RedirectURIs) == 1 {
		requested = c.RedirectURIs[0]
	}
	return requested, slices.ContainsFunc(c.RedirectURIs, func(uri string) bool { return redirectMatches(uri, requested) })
}

// clientRequest reads the form of a token or revocation request, and returns it
// with the hash of the id of the client that has proved to be its sender.
func (s *Service) clientRequest(r *http.Request) (form url.Values, clientHash string, err error) {
	if err := r.ParseForm(); err != nil || len(r.PostForm) == 0 {
		return nil, "", oauthErrorf(
			"invalid_request",
			"send the parameters in the body as application/x-www-form-urlencoded, %d KiB at most",
			maxBody>>10,
		)
	}
	form = r.PostForm
	if err := checkRepeats(form); err != nil {
		return nil, "", err
	}
	id := form.Get("client_id")
	secret := form.Get("client_secret")
	if user, password, ok := r.BasicAuth(); ok {
		// RFC 6749, section 2.3.1: the id is form-encoded. Our secrets need no
		// encoding, and an id that does not decode is an unknown one.
		user, _ = url.QueryUnescape(user)
		if id != "" && id != user {
			return nil, "", oauthErrorf("invalid_client", "client_id differs from the one in the Authorization header")
		}
		id = user
		secret = cmp.Or(password, secret)
	}
	if id == "" {
		return nil, "", oauthErrorf("invalid_client", "client_id is missing")
	}
	c, err := s.knownClient(r.Context(), id)
	if err != nil {
		return nil, "", err
	}
	if c.SecretHash != "" && !equal(c.SecretHash, hash(secret)) {
		return nil, "", oauthErrorf("invalid_client", "the client secret is missing or wrong")
	}
	return form, hash(id), nil
}
