package auth_test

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

const (
	ownerEmail = "olive@example.com"
	password   = "correct horse battery"
	callback   = "http://127.0.0.1:33418/callback"
	verifier   = "a-verifier-of-at-least-forty-three-characters-0123"
)

// server is a Service on a real store, with /v1/mcp answering with its caller.
type server struct {
	*auth.Service
	oauth    *oauthserver.Server
	t        *testing.T
	url, dir string
	client   *http.Client
	// fetch gets client metadata documents.
	fetch    http.Client
	projects atomic.Pointer[[]*manifest.Manifest]
	mux      atomic.Pointer[http.ServeMux]
	log      *audit.Log
	stop     func()
	// provider, if set, is used from the next start.
	provider *authtest.Provider
	// replica starts another Service on the same store.
	replica func() *auth.Service
	// lapsed lists the people whose accounts it was told to lapse.
	lapsed []string
	// lapseFault, if set, is why it cannot.
	lapseFault error
}

// start serves over loopback.
func start(t *testing.T) *server {
	t.Helper()
	t.Parallel()
	s := &server{t: t}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.url = listener.URL
	s.client = listener.Client()
	return s.first().withOwner()
}

// inFakeTime runs f on a server that has no socket, so that sleeping is instant.
func inFakeTime(t *testing.T, f func(*testing.T, *server)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { f(t, unowned(t).withOwner()) })
}

// unowned returns a server with no socket and no owner.
func unowned(t *testing.T) *server {
	s := &server{t: t, url: "https://gate.example"}
	s.client = &http.Client{Transport: direct{s}}
	return s.first()
}

// direct hands each request to a handler.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r.Clone(r.Context()))
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.Load().ServeHTTP(w, r) }

func (s *server) first() *server {
	s.dir = s.t.TempDir()
	s.fetch.Transport = direct{http.NotFoundHandler()}
	s.setProjects(project("support"))
	s.open()
	s.t.Cleanup(func() { s.stop() })
	return s
}

func (s *server) withOwner() *server {
	must(s.Setup.EnsureOwner(s.t.Context(), ownerEmail, password))
	return s
}

func (s *server) open() {
	ctx := s.t.Context()
	db := must(sqlite.Open(ctx, s.dir))
	key := must(seal.Load(ctx, db, s.dir, ""))
	s.log = must(audit.Open(ctx, db, key, zerolog.Nop()))
	opts := auth.Options{
		LapseAccounts: func(_ context.Context, _ *policy.Caller, user string) error {
			if s.lapseFault == nil {
				s.lapsed = append(s.lapsed, user)
			}
			return s.lapseFault
		},
		PublicURL: s.url, Projects: func() []*manifest.Manifest { return *s.projects.Load() },
	}
	if s.provider != nil {
		opts.Provider = must(
			idp.New(idp.Config{Issuer: s.provider.Issuer, ClientID: authtest.ClientID, ClientSecret: authtest.ClientSecret}, s.provider),
		)
	}
	s.replica = func() *auth.Service { return must(auth.New(ctx, db, key, s.log, opts)) }
	s.Service = s.replica()
	s.oauth = oauthserver.New(s.Service, db, key, oauthserver.Options{Fetch: &s.fetch})
	mux := http.NewServeMux()
	s.oauth.Routes(mux)
	mux.HandleFunc("/v1/mcp", func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.Callers.Authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), auth.MCP)
		if err != nil {
			s.oauth.Challenge(w, r, err)
			return
		}
		_ = json.MarshalWrite(w, caller)
	})
	s.mux.Store(mux)
	s.stop = func() {
		s.Close()
		check(s.t, s.log.Close())
		check(s.t, db.Close())
	}
}

func (s *server) restart() {
	s.stop()
	s.open()
}

func project(name string) *manifest.Manifest {
	return &manifest.Manifest{Project: name, Rules: policy.Compile(policy.Project{}), Agents: map[string]*manifest.Agent{
		"triage":  {Name: "triage", Enabled: true},
		"retired": {Name: "retired"},
	}}
}

func (s *server) setProjects(projects ...*manifest.Manifest) { s.projects.Store(&projects) }

// load puts the projects of these manifests in force.
func (s *server) load(manifests ...string) {
	var projects []*manifest.Manifest
	for _, text := range manifests {
		path := filepath.Join(s.t.TempDir(), manifest.FileName)
		check(s.t, os.WriteFile(path, []byte(text), 0o600))
		projects = append(projects, must(manifest.Load(path)))
	}
	s.setProjects(projects...)
}

func (s *server) owner() *policy.Caller {
	return must(s.Callers.Authenticate(s.Callers.LocalToken(), auth.API))
}

func (s *server) member(email string) *policy.Caller {
	return must(authtest.AddUser(s.t.Context(), s.Service, email, password))
}

type reply struct {
	status int
	header http.Header
	body   map[string]any
}

func (r reply) get(key string) string {
	value, _ := r.body[key].(string)
	return value
}

func (s *server) request(method, path, contentType, body string) *http.Request {
	req := must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", contentType)
	return req
}

func (s *server) do(req *http.Request) reply {
	resp, err := s.client.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	r := reply{status: resp.StatusCode, header: resp.Header}
	check(s.t, json.Unmarshal(must(io.ReadAll(resp.Body)), &r.body))
	return r
}

func (s *server) get(path string) reply { return s.do(s.request(http.MethodGet, path, "", "")) }

func (s *server) formRequest(path string, form url.Values) *http.Request {
	return s.request(http.MethodPost, path, "application/x-www-form-urlencoded", form.Encode())
}

func (s *server) token(form url.Values) reply { return s.do(s.formRequest("/oauth/token", form)) }

func (s *server) registerJSON(metadata string) reply {
	return s.do(s.request(http.MethodPost, "/oauth/register", "application/json", metadata))
}

func (s *server) register(uris ...string) reply {
	return s.registerJSON(string(must(json.Marshal(map[string]any{"client_name": "Test Client", "redirect_uris": uris}))))
}

func (s *server) newClient() string { return s.register(callback).get("client_id") }

func authorizeQuery(clientID, redirect string) url.Values {
	return url.Values{
		"response_type": {"code"}, "client_id": {clientID}, "redirect_uri": {redirect}, "state": {"a b&c"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}
}

func (s *server) parse(query url.Values) (*oauthserver.Authorization, error) {
	return s.oauth.ParseAuthorization(s.request(http.MethodGet, oauthserver.AuthorizePath, "", ""), query.Encode())
}

// consent approves a request and returns what the client's callback gets.
func (s *server) consent(query url.Values, person *policy.Caller, choice auth.Choice) url.Values {
	return must(url.Parse(must(s.oauth.Approve(s.t.Context(), must(s.parse(query)), person, choice)))).Query()
}

func codeForm(clientID string, answer url.Values) url.Values {
	return url.Values{
		"grant_type":    {"authorization_code"},
		"client_id":     {clientID},
		"code":          {answer.Get("code")},
		"code_verifier": {verifier},
	}
}

// code has the owner consent, and returns the form that redeems the code.
func (s *server) code(clientID string) url.Values {
	return codeForm(clientID, s.consent(authorizeQuery(clientID, callback), s.owner(), auth.Choice{}))
}

func (s *server) connect(clientID string) reply {
	s.t.Helper()
	tokens := s.token(s.code(clientID))
	s.wantUsable(tokens, true)
	return tokens
}

func (s *server) refresh(clientID string, tokens reply) reply {
	return s.token(url.Values{"grant_type": {"refresh_token"}, "client_id": {clientID}, "refresh_token": {tokens.get("refresh_token")}})
}

func (s *server) call(token string) reply {
	req := s.request(http.MethodPost, "/v1/mcp", "", "")
	req.Header.Set("Authorization", "Bearer "+token)
	return s.do(req)
}

func (s *server) wantUsable(tokens reply, want bool) {
	s.t.Helper()
	if got := s.call(tokens.get("access_token")); (got.status == http.StatusOK) != want {
		s.t.Errorf("a call with %v got %d %v; want usable = %v", tokens.body, got.status, got.body, want)
	}
}

// events returns the audit log as JSON lines.
func (s *server) events() string {
	var lines strings.Builder
	for entry, err := range query.NewReader(s.log).Export(s.t.Context(), query.Filter{}) {
		check(s.t, err)
		lines.Write(append(must(json.Marshal(entry)), '\n'))
	}
	return lines.String()
}

func wantError(t *testing.T, got reply, status int, code string) {
	t.Helper()
	if got.status != status || got.get("error") != code || got.get("error_description") == "" {
		t.Errorf("got %d %v, want %d %s with a description", got.status, got.body, status, code)
	}
}

func wantRefusal(t *testing.T, err error, status int, text string) {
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

// skip lets a long fake time pass with the server stopped, so that its periodic
// work does not run all the way through.
func (s *server) skip(d time.Duration) {
	s.stop()
	time.Sleep(d)
	s.open()
}
