// Package testserver runs auth and its OAuth server on a real store, with no broker and no pages, for their own
// tests. A server can run without a socket, so that a test can let days pass at once. The product must not import it.
package testserver

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"golang.org/x/oauth2"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/auth/idp"
	"gatehouse/auth/oauthserver"
	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/httperr"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// The owner of every server, everyone's password, and the redirect URI and PKCE verifier of every client.
const (
	OwnerEmail = "olive@example.com"
	Password   = "correct horse battery"
	Callback   = "http://127.0.0.1:33418/callback"
	Verifier   = "a-verifier-of-at-least-forty-three-characters-0123"
)

// A Server is an auth.Service whose /v1/mcp answers with its caller, as JSON.
type Server struct {
	*auth.Service
	OAuth *oauthserver.Server
	Audit *audit.Log
	T     *testing.T
	// Dir is the data folder, and Client reaches URL.
	URL, Dir string
	Client   *http.Client
	// Fetch gets client metadata documents. It finds none until its transport is replaced.
	Fetch     http.Client
	Manifests atomic.Pointer[[]*manifest.Manifest]
	// Provider, if set, is used from the next start.
	Provider *authtest.Provider
	// Replica starts another Service on the same store.
	Replica func() *auth.Service
	// Lapsed lists the people whose accounts it was told to lapse. LapseFault, if set, is why it cannot.
	Lapsed     []string
	LapseFault error

	mux  atomic.Pointer[http.ServeMux]
	stop func()
}

// Start returns a server on loopback, with an owner and the project support. It makes the test parallel.
func Start(t *testing.T) *Server {
	t.Helper()
	t.Parallel()
	s := &Server{T: t}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	s.Client = listener.Client()
	return s.first().WithOwner()
}

// InFakeTime runs f on a server that has no socket, so that sleeping is instant.
func InFakeTime(t *testing.T, f func(*testing.T, *Server)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { f(t, Unowned(t).WithOwner()) })
}

// Unowned returns a server with no socket and no owner.
func Unowned(t *testing.T) *Server {
	s := &Server{T: t, URL: "https://gate.example"}
	s.Client = &http.Client{Transport: Direct{Handler: s}}
	return s.first()
}

// Direct hands each request to a handler.
type Direct struct{ http.Handler }

func (d Direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r.Clone(r.Context()))
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.Load().ServeHTTP(w, r) }

// first starts the server for the first time.
func (s *Server) first() *Server {
	s.Dir = s.T.TempDir()
	s.Fetch.Transport = Direct{Handler: http.NotFoundHandler()}
	s.SetProjects(Project("support"))
	s.open()
	s.T.Cleanup(func() { s.stop() })
	return s
}

// WithOwner creates the owner, and returns s.
func (s *Server) WithOwner() *Server {
	must(s.Setup.EnsureOwner(s.T.Context(), OwnerEmail, Password))
	return s
}

func (s *Server) open() {
	ctx := s.T.Context()
	db := must(sqlite.Open(ctx, s.Dir))
	key := must(seal.Load(ctx, db, s.Dir, ""))
	s.Audit = must(audit.Open(ctx, db, key, zerolog.Nop()))
	opts := auth.Options{
		LapseAccounts: func(_ context.Context, _ *policy.Caller, user string) error {
			if s.LapseFault == nil {
				s.Lapsed = append(s.Lapsed, user)
			}
			return s.LapseFault
		},
		PublicURL: s.URL, Projects: func() []*manifest.Manifest { return *s.Manifests.Load() },
	}
	if s.Provider != nil {
		config := idp.Config{Issuer: s.Provider.Issuer, ClientID: authtest.ClientID, ClientSecret: authtest.ClientSecret}
		opts.Provider = must(idp.New(config, s.Provider))
	}
	s.Replica = func() *auth.Service { return must(auth.New(ctx, db, key, s.Audit, opts)) }
	s.Service = s.Replica()
	s.OAuth = oauthserver.New(s.Service, db, key, oauthserver.Options{Fetch: &s.Fetch})
	mux := http.NewServeMux()
	s.OAuth.Routes(mux)
	mux.HandleFunc("/v1/mcp", func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.Callers.Authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), auth.MCP)
		if err != nil {
			s.OAuth.Challenge(w, r, err)
			return
		}
		_ = json.MarshalWrite(w, caller)
	})
	s.mux.Store(mux)
	s.stop = func() {
		s.Close()
		check(s.T, s.Audit.Close())
		check(s.T, db.Close())
	}
}

// Restart stops the server and starts it again on the same store.
func (s *Server) Restart() {
	s.stop()
	s.open()
}

// Project returns a manifest with the agent triage, and the disabled agent retired.
func Project(name string) *manifest.Manifest {
	return &manifest.Manifest{Project: name, Rules: policy.Compile(policy.Project{}), Agents: map[string]*manifest.Agent{
		"triage":  {Name: "triage", Enabled: true},
		"retired": {Name: "retired"},
	}}
}

// SetProjects puts these projects in force.
func (s *Server) SetProjects(projects ...*manifest.Manifest) { s.Manifests.Store(&projects) }

// Load puts the projects of these manifests in force.
func (s *Server) Load(manifests ...string) {
	var projects []*manifest.Manifest
	for _, text := range manifests {
		path := filepath.Join(s.T.TempDir(), manifest.FileName)
		check(s.T, os.WriteFile(path, []byte(text), 0o600))
		projects = append(projects, must(manifest.Load(path)))
	}
	s.SetProjects(projects...)
}

// Owner returns the caller of a command on the server's machine.
func (s *Server) Owner() *policy.Caller {
	return must(s.Callers.Authenticate(s.Callers.LocalToken(), auth.API))
}

// Member adds a person who signs in with Password.
func (s *Server) Member(email string) *policy.Caller {
	return must(authtest.AddUser(s.T.Context(), s.Service, email, Password))
}

// A Reply is a response with a JSON object for its body.
type Reply struct {
	Status int
	Header http.Header
	Body   map[string]any
}

// Get returns a text in the body, or "".
func (r Reply) Get(key string) string {
	value, _ := r.Body[key].(string)
	return value
}

// Request returns a request to the server.
func (s *Server) Request(method, path, contentType, body string) *http.Request {
	req := must(http.NewRequestWithContext(s.T.Context(), method, s.URL+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", contentType)
	return req
}

// Do sends a request.
func (s *Server) Do(req *http.Request) Reply {
	resp, err := s.Client.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	r := Reply{Status: resp.StatusCode, Header: resp.Header}
	check(s.T, json.Unmarshal(must(io.ReadAll(resp.Body)), &r.Body))
	return r
}

// Get sends a GET with no token.
func (s *Server) Get(path string) Reply { return s.Do(s.Request(http.MethodGet, path, "", "")) }

// FormRequest returns a request that posts a form.
func (s *Server) FormRequest(path string, form url.Values) *http.Request {
	return s.Request(http.MethodPost, path, "application/x-www-form-urlencoded", form.Encode())
}

// Token posts a form to the token endpoint.
func (s *Server) Token(form url.Values) Reply { return s.Do(s.FormRequest("/oauth/token", form)) }

// RegisterJSON registers a client with this metadata.
func (s *Server) RegisterJSON(metadata string) Reply {
	return s.Do(s.Request(http.MethodPost, "/oauth/register", "application/json", metadata))
}

// Register registers a public client with these redirect URIs.
func (s *Server) Register(uris ...string) Reply {
	return s.RegisterJSON(string(must(json.Marshal(map[string]any{"client_name": "Test Client", "redirect_uris": uris}))))
}

// NewClient registers a public client at Callback, and returns its id.
func (s *Server) NewClient() string { return s.Register(Callback).Get("client_id") }

// AuthorizeQuery returns a good authorization request.
func AuthorizeQuery(clientID, redirect string) url.Values {
	return url.Values{
		"response_type": {"code"}, "client_id": {clientID}, "redirect_uri": {redirect}, "state": {"a b&c"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(Verifier)}, "code_challenge_method": {"S256"},
	}
}

// Parse checks an authorization request, as the consent page does.
func (s *Server) Parse(query url.Values) (*oauthserver.Authorization, error) {
	return s.OAuth.ParseAuthorization(s.Request(http.MethodGet, oauthserver.AuthorizePath, "", ""), query.Encode())
}

// Consent approves a request and returns what the client's callback gets.
func (s *Server) Consent(query url.Values, person *policy.Caller, choice auth.Choice) url.Values {
	return must(url.Parse(must(s.OAuth.Approve(s.T.Context(), must(s.Parse(query)), person, choice)))).Query()
}

// CodeForm returns the form that redeems the code in a consent's answer.
func CodeForm(clientID string, answer url.Values) url.Values {
	return url.Values{
		"grant_type":    {"authorization_code"},
		"client_id":     {clientID},
		"code":          {answer.Get("code")},
		"code_verifier": {Verifier},
	}
}

// Code has the owner consent, and returns the form that redeems the code.
func (s *Server) Code(clientID string) url.Values {
	return CodeForm(clientID, s.Consent(AuthorizeQuery(clientID, Callback), s.Owner(), auth.Choice{}))
}

// TokensFor has a person consent to a client, and returns the reply to its redeeming the code.
func (s *Server) TokensFor(clientID string, person *policy.Caller, choice auth.Choice) Reply {
	answer := s.Consent(AuthorizeQuery(clientID, Callback), person, choice)
	return s.Token(CodeForm(clientID, answer))
}

// Connect has the owner consent to a client, and returns its tokens, which must work.
func (s *Server) Connect(clientID string) Reply {
	s.T.Helper()
	tokens := s.Token(s.Code(clientID))
	s.WantUsable(tokens, true)
	return tokens
}

// Refresh trades the refresh token in an earlier reply for new tokens.
func (s *Server) Refresh(clientID string, tokens Reply) Reply {
	return s.Token(url.Values{"grant_type": {"refresh_token"}, "client_id": {clientID}, "refresh_token": {tokens.Get("refresh_token")}})
}

// Call sends a bearer token to /v1/mcp.
func (s *Server) Call(token string) Reply {
	req := s.Request(http.MethodPost, "/v1/mcp", "", "")
	req.Header.Set("Authorization", "Bearer "+token)
	return s.Do(req)
}

// WantUsable checks whether the access token in a reply works.
func (s *Server) WantUsable(tokens Reply, want bool) {
	s.T.Helper()
	if got := s.Call(tokens.Get("access_token")); (got.Status == http.StatusOK) != want {
		s.T.Errorf("a call with %v got %d %v; want usable = %v", tokens.Body, got.Status, got.Body, want)
	}
}

// Events returns the audit log as JSON lines.
func (s *Server) Events() string {
	var lines strings.Builder
	for entry, err := range query.NewReader(s.Audit).Export(s.T.Context(), query.Filter{}) {
		check(s.T, err)
		lines.Write(append(must(json.Marshal(entry)), '\n'))
	}
	return lines.String()
}

// WantError checks that a reply is an OAuth error with that status and code.
func WantError(t *testing.T, got Reply, status int, code string) {
	t.Helper()
	if got.Status != status || got.Get("error") != code || got.Get("error_description") == "" {
		t.Errorf("got %d %v, want %d %s with a description", got.Status, got.Body, status, code)
	}
}

// WantRefusal checks that err maps to that HTTP status, and holds that text.
func WantRefusal(t *testing.T, err error, status int, text string) {
	t.Helper()
	if err == nil || httperr.Of(err).Status != status || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a %d that says %q", err, status, text)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Skip lets a long fake time pass with the server stopped, so that its periodic
// work does not run all the way through.
func (s *Server) Skip(d time.Duration) {
	s.stop()
	time.Sleep(d)
	s.open()
}
