package authtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"

	"gatehouse/internal/rawjson"
)

// The one client that a Provider knows.
const (
	ClientID     = "gatehouse"
	ClientSecret = "the-client-secret"
)

// Claims are an ID token's or a userinfo reply's.
type Claims = map[string]any

// A Provider is an identity provider in memory, with no socket: it is the
// transport that reaches it. It rotates refresh tokens, and refuses a spent one.
// Once it is in use, change it only under Change.
type Provider struct {
	Issuer string
	// Scopes are those that it offers. It refuses a request for any other.
	Scopes []string
	// Offline says whether a request earns a refresh token. Nil means that all do.
	Offline func(url.Values) bool
	// People holds each subject's ID token claims, and Info their userinfo claims.
	People, Info map[string]Claims
	// NoIDOnRefresh leaves the ID token out of a refresh's reply.
	NoIDOnRefresh bool
	// Fault, if set, may answer in the provider's place, and reports whether it has.
	Fault func(http.ResponseWriter, *http.Request) bool
	// Refreshes counts the requests to refresh that reached it.
	Refreshes int

	mu     sync.Mutex
	key    ed25519.PrivateKey
	issued map[string]url.Values // by code or token: the request that began it
}

// NewProvider returns a provider that offers offline_access and knows nobody.
func NewProvider(issuer string) *Provider {
	_, key, _ := ed25519.GenerateKey(nil) // the system's source does not fail
	return &Provider{
		Issuer: issuer, Scopes: []string{"openid", "email", "profile", "offline_access"},
		People: map[string]Claims{}, Info: map[string]Claims{}, key: key, issued: map[string]url.Values{},
	}
}

// Change runs f between requests.
func (p *Provider) Change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// SignIn plays a person at the provider's page, and returns where their browser is sent.
func (p *Provider) SignIn(page, subject string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, query, _ := strings.Cut(page, "?")
	asked, _ := url.ParseQuery(query) // what does not parse is missing
	answer := url.Values{"state": {asked.Get("state")}, "code": {rand.Text()}}
	unknown := slices.ContainsFunc(strings.Fields(asked.Get("scope")), func(s string) bool { return !slices.Contains(p.Scopes, s) })
	if unknown || p.People[subject] == nil {
		answer = url.Values{"state": answer["state"], "error": {"access_denied"}, "error_description": {"Not assigned, or a bad scope"}}
	} else {
		asked.Set("sub", subject)
		p.issued[answer.Get("code")] = asked
	}
	return asked.Get("redirect_uri") + "?" + answer.Encode()
}

// RoundTrip answers a request to the provider.
func (p *Provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	r = r.Clone(r.Context())
	if p.Fault != nil {
		answered := p.Fault(w, r)
		if answered {
			return w.Result(), nil
		}
	}
	status, body := p.answer(r)
	w.WriteHeader(status)
	_, _ = w.Write(rawjson.Marshal(body)) // A recorder does not fail.
	return w.Result(), nil
}

func (p *Provider) answer(r *http.Request) (int, any) {
	switch r.URL.Path[strings.LastIndex(r.URL.Path, "/"):] {
	case "/openid-configuration":
		return http.StatusOK, Claims{
			"issuer": p.Issuer, "authorization_endpoint": p.Issuer + "/authorize", "token_endpoint": p.Issuer + "/token",
			"userinfo_endpoint": p.Issuer + "/userinfo", "jwks_uri": p.Issuer + "/keys",
			"scopes_supported": p.Scopes, "id_token_signing_alg_values_supported": []string{oidc.EdDSA},
		}
	case "/keys":
		return http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), KeyID: "1", Algorithm: oidc.EdDSA}}}
	case "/userinfo":
		subject := p.issued[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")].Get("sub")
		info := Claims{"sub": subject}
		maps.Copy(info, p.Info[subject])
		return http.StatusOK, info
	}
	return p.token(r)
}

// token is the token endpoint.
func (p *Provider) token(r *http.Request) (int, any) {
	id, secret, _ := r.BasicAuth()
	if id != ClientID || secret != ClientSecret {
		return http.StatusUnauthorized, Claims{"error": "invalid_client", "error_description": "Bad secret " + secret}
	}
	spent := r.PostFormValue("code")
	refreshing := r.PostFormValue("grant_type") == "refresh_token"
	if refreshing {
		spent = r.PostFormValue("refresh_token")
		p.Refreshes++
	}
	asked := p.issued[spent]
	delete(p.issued, spent)
	person := p.People[asked.Get("sub")]
	verifierMatches := asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))
	if person == nil || (!refreshing && !verifierMatches) {
		return http.StatusBadRequest, Claims{"error": "invalid_grant", "error_description": "User disabled"}
	}
	issue := func() string {
		token := "idp-" + rand.Text()
		p.issued[token] = asked
		return token
	}
	reply := Claims{"token_type": "Bearer", "access_token": issue()}
	if p.Offline == nil || p.Offline(asked) {
		reply["refresh_token"] = issue()
	}
	if !refreshing || !p.NoIDOnRefresh {
		claims := Claims{
			"iss":   p.Issuer,
			"aud":   ClientID,
			"sub":   asked.Get("sub"),
			"nonce": asked.Get("nonce"),
			"exp":   time.Now().Add(time.Hour).Unix(),
		}
		maps.Copy(claims, person)
		reply["id_token"] = oidctest.SignIDToken(p.key, "1", oidc.EdDSA, string(rawjson.Marshal(claims)))
	}
	return http.StatusOK, reply
}

// ServeProvider returns a provider that is also served on loopback, at its issuer, until the test ends.
func ServeProvider(t testing.TB) *Provider {
	server := httptest.NewUnstartedServer(nil)
	provider := NewProvider("http://" + server.Listener.Addr().String())
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, _ := provider.RoundTrip(r) // It never fails.
		defer reply.Body.Close()
		maps.Copy(w.Header(), reply.Header)
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body)
	})
	server.Start()
	t.Cleanup(server.Close)
	return provider
}
