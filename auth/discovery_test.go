package auth_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
)

const resourceMetadata = "/.well-known/oauth-protected-resource"

func TestResourceMetadataNamesTheExactEndpointAtBothPaths(t *testing.T) {
	s := start(t)
	for _, path := range []string{resourceMetadata, resourceMetadata + "/v1/mcp"} {
		m := must(oauthex.GetProtectedResourceMetadata(t.Context(), s.url+path, s.url+"/v1/mcp", s.client))
		if !slices.Equal(m.AuthorizationServers, []string{s.url}) {
			t.Errorf("%s: authorization_servers = %v", path, m.AuthorizationServers)
		}
	}
}

func TestEveryRequestWithoutATokenIsPointedAtTheMetadata(t *testing.T) {
	s := start(t)
	want := `Bearer resource_metadata="` + s.url + resourceMetadata + `/v1/mcp"`
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		got := s.do(s.request(method, "/v1/mcp", "", ""))
		if got.status != http.StatusUnauthorized || got.header.Get("WWW-Authenticate") != want {
			t.Errorf("%s: got %d %v", method, got.status, got.header)
		}
	}
	got := s.call("nonsense")
	wantError(t, got, http.StatusUnauthorized, "invalid_token")
	if challenge := got.header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, want+`, error="invalid_token"`) {
		t.Errorf("challenge = %s", challenge)
	}
}

func TestAdvertisedURLsNeverComeFromHost(t *testing.T) {
	overTLS := unowned(t)
	for _, s := range []*server{start(t), overTLS} {
		for _, host := range []string{"evil.example", "localhost:1"} {
			for path, key := range map[string]string{resourceMetadata: "resource", "/.well-known/oauth-authorization-server": "token_endpoint", "/v1/mcp": ""} {
				req := s.request(http.MethodGet, path, "", "")
				req.Host = host
				req.Header.Set("X-Forwarded-Host", host)
				got := s.do(req)
				if advertised := got.get(key) + got.header.Get("WWW-Authenticate"); !strings.Contains(advertised, s.url+"/") {
					t.Errorf("%s with Host %s advertises %s", path, host, advertised)
				}
			}
		}
	}
}

func TestLocalhostMeansTheSameServerAs127001(t *testing.T) {
	s := start(t)
	typed := strings.Replace(s.url, "127.0.0.1", "localhost", 1)
	as := func(path string) reply {
		req := s.request(http.MethodGet, path, "", "")
		req.Host = strings.TrimPrefix(typed, "http://")
		return s.do(req)
	}
	if challenge := as("/v1/mcp").header.Get("WWW-Authenticate"); !strings.Contains(challenge, typed+resourceMetadata) {
		t.Errorf("challenge = %s", challenge)
	}
	if got := as(resourceMetadata + "/v1/mcp").get("resource"); got != typed+"/v1/mcp" {
		t.Errorf("resource = %s", got)
	}
	if got := as("/.well-known/oauth-authorization-server").get("issuer"); got != s.url {
		t.Errorf("issuer = %s", got)
	}
	form := s.code(s.newClient())
	form.Set("resource", typed+"/v1/mcp")
	s.wantUsable(s.token(form), true)
}

func TestServerMetadataOffersDocumentsPublicClientsAndIss(t *testing.T) {
	s := start(t)
	m := must(oauthex.GetAuthServerMeta(t.Context(), s.url+"/.well-known/oauth-authorization-server", s.url, s.client))
	if !m.ClientIDMetadataDocumentSupported || !slices.Contains(m.TokenEndpointAuthMethodsSupported, "none") ||
		!m.AuthorizationResponseIssParameterSupported || !slices.Equal(m.CodeChallengeMethodsSupported, []string{"S256"}) {
		t.Errorf("metadata = %+v", m)
	}
}

func TestResourceMayBeMissingBareOrSlashedAndNothingElse(t *testing.T) {
	s := start(t)
	id := s.newClient()
	for resource, ours := range map[string]bool{
		"": true, s.url: true, s.url + "/": true, s.url + "/v1/mcp": true, s.url + "/v1/mcp/": true,
		s.url + "/v1": false, s.url + "/v1/mcp/x": false, s.url + "/v1/mcp#x": false, s.url + "0/v1/mcp": false,
		"https://other.example/v1/mcp": false, "/v1/mcp": false, "/": false,
	} {
		query := authorizeQuery(id, callback)
		form := s.code(id)
		query.Set("resource", resource)
		form.Set("resource", resource)
		_, err := s.parse(query)
		if ours {
			check(t, err)
			s.wantUsable(s.token(form), true)
			continue
		}
		if fault, ok := errors.AsType[*oauthserver.AuthorizationError](err); !ok || !strings.Contains(fault.URL, "error=invalid_target") {
			t.Errorf("authorizing for %q: %v", resource, err)
		}
		wantError(t, s.token(form), http.StatusBadRequest, "invalid_target")
	}
}

func TestPublicURLMustBeAnOrigin(t *testing.T) {
	for _, public := range []string{"", "gate.example", "ftp://gate.example", "https://gate.example/mcp", "https://a:b@gate.example", "https://gate.example?x"} {
		if _, err := auth.New(t.Context(), nil, nil, nil, auth.Options{PublicURL: public}); err == nil {
			t.Errorf("%q was accepted", public)
		}
	}
}
