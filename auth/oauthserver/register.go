package oauthserver

import (
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/auth/internal/secrets"
)

// The ways in which a client can prove who it is at the token endpoint (RFC 7591, section 2).
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A registration is the reply of RFC 7591, section 3.2.1.
type registration struct {
	clientMetadata
	IssuedAt int64  `json:"client_id_issued_at"`
	Secret   string `json:"client_secret,omitempty"`
	// SecretExpires must come with a secret, and zero means never.
	SecretExpires *int64   `json:"client_secret_expires_at,omitzero"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
}

// serveRegister lets anyone register a client (RFC 7591, section 3). Where the client asks
// for something that we lack, the reply says what it has got instead, as section 3.2.1 allows.
func (s *Server) serveRegister(r *http.Request) (int, any, error) {
	if err := s.registrations.Admit(r); err != nil {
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
		GrantTypes:     []string{grantTypeCode, grantTypeRefresh},
		ResponseTypes:  []string{"code"},
	}
	if asked.AuthMethod == authBasic || asked.AuthMethod == authPost {
		reply.AuthMethod = asked.AuthMethod
		reply.Secret = secrets.TokenPrefix + "secret_" + secrets.New()
		reply.SecretExpires = new(int64)
		c.SecretHash = secrets.Hash(reply.Secret)
	} else {
		c.Nonce = secrets.NewID()
	}
	reply.ID, err = s.clients.register(c)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusCreated, reply, nil
}

// readRegistration reads and checks a client's metadata. Its error codes are those of RFC 7591, section 3.2.2.
func readRegistration(body io.Reader) (*clientMetadata, error) {
	var metadata clientMetadata
	if err := json.UnmarshalRead(body, &metadata); err != nil {
		return nil, oauthErrorf("invalid_client_metadata",
			"the body must be a JSON object of client metadata, %d KiB at most: %v", maxBody>>10, err)
	}
	if len(metadata.RedirectURIs) == 0 {
		return nil, oauthErrorf("invalid_redirect_uri", "redirect_uris must list at least one address")
	}
	for _, uri := range metadata.RedirectURIs {
		if _, err := parseRedirect(uri); err != nil {
			return nil, oauthErrorf("invalid_redirect_uri", "a redirect URI is refused because %v: %q", err, uri)
		}
	}
	return &metadata, nil
}
