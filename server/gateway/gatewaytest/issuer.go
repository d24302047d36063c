package gatewaytest

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

// An Issuer is a downstream's authorization server. It consents at once, checks
// PKCE and clients, and its codes and refresh tokens work once.
type Issuer struct {
	URL string

	mu       sync.Mutex
	quirks   Quirks
	resource string
	ledger   map[string][]url.Values
	// clients holds secrets by id. The others hold the request that each was granted for.
	clients                map[string]string
	codes, access, refresh map[string]url.Values
	issued                 []string
}

// Quirks are the ways in which an Issuer differs from a plain one.
type Quirks struct {
	// Metadata is laid over its own. A nil value removes a member.
	Metadata map[string]any
	// Names is the issuer that the resource metadata names in its place.
	Names string
	// Answer is laid over the query of the redirect back.
	Answer url.Values
	// Refuse, unless it returns 0, answers a token request in its place.
	Refuse func(form url.Values) (status int, body string)
	// Reshape changes a token reply. A refresh token that it removes leaves the old one good.
	Reshape func(reply map[string]any)
	// TokenDelay is how long a token request waits before it is looked at. Other requests go on meanwhile.
	TokenDelay time.Duration
	// Needs names the scope that a tool needs.
	Needs map[string]string
}

// NewIssuer starts an issuer. It knows the client "app", whose secret is IssuerSecret.
func NewIssuer(t T) *Issuer {
	i := &Issuer{
		ledger: map[string][]url.Values{}, clients: map[string]string{"app": IssuerSecret}, issued: []string{IssuerSecret},
		codes: map[string]url.Values{}, access: map[string]url.Values{}, refresh: map[string]url.Values{},
	}
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// IssuerSecret is the secret of every Issuer's client "app".
const IssuerSecret = "the-registered-clients-secret"

// Set replaces the issuer's quirks.
func (i *Issuer) Set(q Quirks) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.quirks = q
}

// Protect makes a downstream want this issuer's tokens.
func (i *Issuer) Protect(d *Downstream) *Issuer {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.resource = d.URL
	d.On("*", func(e *Exchange) {
		i.mu.Lock()
		grant := i.access[strings.TrimPrefix(e.Header.Get("Authorization"), "Bearer ")]
		needs := i.quirks.Needs[e.Name]
		i.mu.Unlock()
		switch {
		case grant == nil:
			e.Writer.Header().Set("Www-Authenticate", `Bearer scope="read", resource_metadata="`+i.URL+`/resource"`)
			http.Error(e.Writer, "not good: "+e.Header.Get("Authorization"), http.StatusUnauthorized)
		case needs != "" && !slices.Contains(strings.Fields(grant.Get("scope")), needs):
			e.Writer.Header().Set("Www-Authenticate", `Bearer error="insufficient_scope", scope="`+needs+`"`)
			e.Writer.WriteHeader(http.StatusForbidden)
		default:
			e.Pass()
		}
	})
	return i
}

// Saw returns the forms or queries sent to a path, such as /token. Basic authentication is under "basic".
func (i *Issuer) Saw(path string) []url.Values {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.ledger[path])
}

// Secrets returns every code, token and client secret so far.
func (i *Issuer) Secrets() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.issued)
}

// Expire ends every access token.
func (i *Issuer) Expire() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
}

// Live counts the tokens that work.
func (i *Issuer) Live() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.access) + len(i.refresh)
}

func (i *Issuer) issue(into map[string]url.Values, grant url.Values) string {
	secret := rand.Text()
	into[secret] = grant
	i.issued = append(i.issued, secret)
	return secret
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	delay := i.quirks.TokenDelay
	i.mu.Unlock()
	if r.URL.Path == "/token" {
		time.Sleep(delay)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	_ = r.ParseForm() // what is missing is refused below
	if id, secret, ok := r.BasicAuth(); ok {
		r.Form.Set("basic", id+":"+secret)
	}
	i.ledger[r.URL.Path] = append(i.ledger[r.URL.Path], r.Form)
	w.Header().Set("Content-Type", "application/json")
	var reply map[string]any
	switch r.URL.Path {
	case "/resource":
		reply = map[string]any{"resource": i.resource, "authorization_servers": []string{i.URL}}
		if i.quirks.Names != "" {
			reply["authorization_servers"] = []string{i.quirks.Names}
		}
	case "/.well-known/oauth-authorization-server":
		reply = map[string]any{
			"issuer": i.URL, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
			"registration_endpoint": i.URL + "/register", "revocation_endpoint": i.URL + "/revoke",
			"code_challenge_methods_supported": []string{"S256"}, "authorization_response_iss_parameter_supported": true,
			"grant_types_supported": []string{"authorization_code", "refresh_token", "client_credentials"},
		}
		maps.Copy(reply, i.quirks.Metadata)
	case "/register":
		id := fmt.Sprint("client-", len(i.clients))
		i.clients[id] = ""
		reply = map[string]any{"client_id": id}
	case "/authorize":
		answer := url.Values{"code": {i.issue(i.codes, r.Form)}, "state": r.Form["state"], "iss": {i.URL}}
		maps.Copy(answer, i.quirks.Answer)
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
		return
	case "/token":
		i.token(w, r.Form)
		return
	case "/revoke":
		delete(i.access, r.Form.Get("token"))
		delete(i.refresh, r.Form.Get("token"))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.MarshalWrite(w, reply) // fails only when the gateway has gone
}

func (i *Issuer) token(w http.ResponseWriter, form url.Values) {
	status := 0
	body := ""
	if i.quirks.Refuse != nil {
		status, body = i.quirks.Refuse(form)
	}
	if status == 0 {
		status, body = i.grant(form)
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (i *Issuer) grant(form url.Values) (status int, body string) {
	id := form.Get("client_id")
	secret := form.Get("client_secret")
	if form.Has("basic") {
		id, secret, _ = strings.Cut(form.Get("basic"), ":")
	}
	grant := i.codes[form.Get("code")]
	delete(i.codes, form.Get("code"))
	if want, known := i.clients[id]; secret != want || !known && !strings.HasPrefix(id, "https:") {
		return http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "who is that"}`
	}
	switch kind := form.Get("grant_type"); {
	case kind == "client_credentials" && secret != "":
		grant = form
	case kind == "refresh_token":
		grant = i.refresh[form.Get("refresh_token")]
	case grant.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")),
		grant.Get("redirect_uri") != form.Get("redirect_uri"):
		grant = nil
	}
	if grant == nil {
		return http.StatusBadRequest, `{"error": "invalid_grant", "error_description": "that is spent"}`
	}
	reply := map[string]any{"access_token": i.issue(i.access, grant), "token_type": "Bearer", "expires_in": 3600}
	if form.Get("grant_type") != "client_credentials" {
		reply["refresh_token"] = i.issue(i.refresh, grant)
	}
	if i.quirks.Reshape != nil {
		i.quirks.Reshape(reply)
	}
	if reply["refresh_token"] != nil {
		delete(i.refresh, form.Get("refresh_token"))
	}
	text, _ := json.Marshal(reply) // strings and numbers
	return http.StatusOK, string(text)
}

// Authorize follows a page's redirect to an issuer, and returns the callback that the issuer sends the browser to.
func (p *Page) Authorize() string {
	t := p.person.t
	t.Helper()
	if p.Header.Get("Location") == "" {
		t.Fatalf("%s leads nowhere: %d %s", p.url, p.Status, p.Text)
	}
	return Do(t, NewRequest(t, http.MethodGet, p.Header.Get("Location"), "")).Header.Get("Location")
}

// Login opens a connect link and signs in at its issuer, with further fields for the form. It returns the last page.
func (p *Person) Login(link string, fields ...string) *Page {
	p.t.Helper()
	return p.Look(p.Open(link).Submit(append([]string{"way", "oauth"}, fields...)...).Authorize())
}
