package auth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gatehouse/internal/errkind"
)

var errNoToken = errkind.Errorf(
	errkind.ErrUnauthenticated,
	"this address needs a bearer token: sign in from your client, or make one with `gatehouse tokens create`",
)

// Challenge answers an MCP request that [Service.Authenticate] refused with err. It
// points the client at the metadata from which it can sign in.
func (s *Service) Challenge(w http.ResponseWriter, r *http.Request, err error) {
	if err := s.Admit(r); err != nil {
		s.writeError(w, err)
		return
	}
	if err == nil {
		err = errNoToken
	}
	if errors.Is(err, errkind.ErrUnavailable) { // a 401 would make the client throw its tokens away
		s.writeError(w, err)
		return
	}
	body := oauthErrorf("unauthorized", "%v", err)
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", s.originFor(r)+resourceMetadataPath+mcpPath)
	// RFC 6750, section 3.1: a request with no token gets no error code.
	if !errors.Is(err, errNoToken) {
		body.Code = "invalid_token"
		challenge += fmt.Sprintf(", error=%q, error_description=%q", body.Code, body.Description)
	}
	w.Header().Set("WWW-Authenticate", challenge)
	writeJSON(w, http.StatusUnauthorized, body)
}

// serveResourceMetadata implements RFC 9728.
func (s *Service) serveResourceMetadata(r *http.Request) (int, any, error) {
	return http.StatusOK, map[string]any{
		"resource":                 s.originFor(r) + mcpPath,
		"resource_name":            "Gatehouse",
		"authorization_servers":    []string{s.opts.PublicURL},
		"bearer_methods_supported": []string{"header"},
	}, nil
}

// serveServerMetadata implements RFC 8414.
func (s *Service) serveServerMetadata(*http.Request) (int, any, error) {
	issuer := s.opts.PublicURL
	methods := []string{authNone, authBasic, authPost}
	return http.StatusOK, map[string]any{
		"issuer":                 issuer,
		"authorization_endpoint": issuer + AuthorizePath,
		"token_endpoint":         issuer + TokenPath,
		"registration_endpoint":  issuer + registerPath,
		"revocation_endpoint":    issuer + RevokePath,

		"response_types_supported":         []string{"code"},
		"response_modes_supported":         []string{"query"},
		"grant_types_supported":            []string{grantCode, grantRefresh},
		"code_challenge_methods_supported": []string{"S256"},

		"token_endpoint_auth_methods_supported":          methods,
		"revocation_endpoint_auth_methods_supported":     methods,
		"client_id_metadata_document_supported":          true,
		"authorization_response_iss_parameter_supported": true,
	}, nil
}

// spellings lists the origins that mean this server: the public one and, if that
// is plain http on loopback, the other names for loopback at the same port.
func spellings(public *url.URL) []string {
	origins := []string{public.String()}
	if !isPlainLocalhost(public) {
		return origins
	}
	for _, host := range []string{"127.0.0.1", "localhost", "[::1]"} {
		origins = append(origins, strings.TrimSuffix("http://"+host+":"+public.Port(), ":"))
	}
	return origins
}

// originFor picks the spelling that r used, because clients refuse a resource
// that differs from the URL they were given. Host only chooses among the
// configured spellings; it is never copied.
func (s *Service) originFor(r *http.Request) string {
	return s.origins[max(0, slices.Index(s.origins, "http://"+r.Host))]
}

// checkResource accepts the ways in which clients name the MCP endpoint in
// RFC 8707's resource parameter.
func (s *Service) checkResource(resources []string) *oauthError {
	for _, resource := range resources {
		origin := strings.TrimSuffix(strings.TrimSuffix(resource, "/"), mcpPath)
		if resource != "" && !slices.ContainsFunc(s.origins, func(ours string) bool { return strings.EqualFold(ours, origin) }) {
			return oauthErrorf(
				"invalid_target",
				"this server issues tokens only for %s: give the client that address in place of %q",
				s.MCPURL(),
				resource,
			)
		}
	}
	return nil
}
