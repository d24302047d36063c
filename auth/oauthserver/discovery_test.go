package oauthserver_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/auth/internal/testserver"
	"gatehouse/auth/oauthserver"
)

const resourceMetadata = "/.well-known/oauth-protected-resource"

func TestResourceMetadataNamesTheExactEndpointAtBothPaths(t *testing.T) {
	s := testserver.Start(t)
	for _, path := range []string{resourceMetadata, resourceMetadata + "/v1/mcp"} {
		m := must(oauthex.GetProtectedResourceMetadata(t.Context(), s.URL+path, s.URL+"/v1/mcp", s.Client))
		if !slices.Equal(m.AuthorizationServers, []string{s.URL}) {
			t.Errorf("%s: authorization_servers = %v", path, m.AuthorizationServers)
		}
	}
}

func TestEveryRequestWithoutATokenIsPointedAtTheMetadata(t *testing.T) {
	s := testserver.Start(t)
	want := `Bearer resource_metadata="` + s.URL + resourceMetadata + `/v1/mcp"`
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		got := s.Do(s.Request(method, "/v1/mcp", "", ""))
		if got.Status != http.StatusUnauthorized || got.Header.Get("WWW-Authenticate") != want {
			t.Errorf("%s: got %d %v", method, got.Status, got.Header)
		}
	}
	got := s.Call("nonsense")
	testserver.WantError(t, got, http.StatusUnauthorized, "invalid_token")
	if challenge := got.Header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, want+`, error="invalid_token"`) {
		t.Errorf("challenge = %s", challenge)
	}
}

func TestAdvertisedURLsNeverComeFromHost(t *testing.T) {
	overTLS := testserver.Unowned(t)
	for _, s := range []*testserver.Server{testserver.Start(t), overTLS} {
		for _, host := range []string{"evil.example", "localhost:1"} {
			for path, key := range map[string]string{
				resourceMetadata: "resource", oauthserver.MetadataPath: "token_endpoint", "/v1/mcp": "",
			} {
				req := s.Request(http.MethodGet, path, "", "")
				req.Host = host
				req.Header.Set("X-Forwarded-Host", host)
				got := s.Do(req)
				if advertised := got.Get(key) + got.Header.Get("WWW-Authenticate"); !strings.Contains(advertised, s.URL+"/") {
					t.Errorf("%s with Host %s advertises %s", path, host, advertised)
				}
			}
		}
	}
}

func TestLocalhostMeansTheSameServerAs127001(t *testing.T) {
	s := testserver.Start(t)
	typed := strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	as := func(path string) testserver.Reply {
		req := s.Request(http.MethodGet, path, "", "")
		req.Host = strings.TrimPrefix(typed, "http://")
		return s.Do(req)
	}
	if challenge := as("/v1/mcp").Header.Get("WWW-Authenticate"); !strings.Contains(challenge, typed+resourceMetadata) {
		t.Errorf("challenge = %s", challenge)
	}
	if got := as(resourceMetadata + "/v1/mcp").Get("resource"); got != typed+"/v1/mcp" {
		t.Errorf("resource = %s", got)
	}
	if got := as("/.well-known/oauth-authorization-server").Get("issuer"); got != s.URL {
		t.Errorf("issuer = %s", got)
	}
	form := s.Code(s.NewClient())
	form.Set("resource", typed+"/v1/mcp")
	s.WantUsable(s.Token(form), true)
}

func TestServerMetadataOffersDocumentsPublicClientsAndIss(t *testing.T) {
	s := testserver.Start(t)
	m := must(oauthex.GetAuthServerMeta(t.Context(), s.URL+"/.well-known/oauth-authorization-server", s.URL, s.Client))
	if !m.ClientIDMetadataDocumentSupported || !slices.Contains(m.TokenEndpointAuthMethodsSupported, "none") ||
		!m.AuthorizationResponseIssParameterSupported || !slices.Equal(m.CodeChallengeMethodsSupported, []string{"S256"}) {
		t.Errorf("metadata = %+v", m)
	}
}

func TestResourceMayBeMissingBareOrSlashedAndNothingElse(t *testing.T) {
	s := testserver.Start(t)
	id := s.NewClient()
	for resource, ours := range map[string]bool{
		"": true, s.URL: true, s.URL + "/": true, s.URL + "/v1/mcp": true, s.URL + "/v1/mcp/": true,
		s.URL + "/v1": false, s.URL + "/v1/mcp/x": false, s.URL + "/v1/mcp#x": false, s.URL + "0/v1/mcp": false,
		"https://other.example/v1/mcp": false, "/v1/mcp": false, "/": false,
	} {
		query := testserver.AuthorizeQuery(id, callback)
		form := s.Code(id)
		query.Set("resource", resource)
		form.Set("resource", resource)
		_, err := s.Parse(query)
		if ours {
			check(t, err)
			s.WantUsable(s.Token(form), true)
			continue
		}
		if fault, ok := errors.AsType[*oauthserver.AuthorizationError](err); !ok || !strings.Contains(fault.URL, "error=invalid_target") {
			t.Errorf("authorizing for %q: %v", resource, err)
		}
		testserver.WantError(t, s.Token(form), http.StatusBadRequest, "invalid_target")
	}
}
