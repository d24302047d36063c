package web_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/auth/idp"
	"gatehouse/internal/store/storetest"
	"gatehouse/server/gateway/core"
	"gatehouse/server/servertest"
	"gatehouse/server/web"
)

const (
	owner    = "olive@example.com"
	password = "correct horse battery"
)

// site is the pages and the authorization server on a real store.
type site struct {
	t    *testing.T
	url  string
	auth *auth.Service
	core *core.Core
	mux  *http.ServeMux
	// transport trusts the site's certificate, if it has one.
	transport http.RoundTripper
}

// start serves a project for each manifest, or an empty one, and creates the owner.
func start(t *testing.T, manifests ...string) *site {
	t.Helper()
	t.Parallel()
	return serve(t, httptest.NewServer, manifests...).withOwner()
}

func (s *site) withOwner() *site {
	must(s.auth.Setup.EnsureOwner(s.t.Context(), owner, password))
	return s
}

func serve(t *testing.T, listen func(http.Handler) *httptest.Server, manifests ...string) *site {
	t.Helper()
	return serveOn(t, listen, core.Options{}, manifests...)
}

// serveWith is serve with an identity provider.
func serveWith(t *testing.T, listen func(http.Handler) *httptest.Server, provider *authtest.Provider, manifests ...string) *site {
	t.Helper()
	config := idp.Config{Issuer: provider.Issuer, ClientID: authtest.ClientID, ClientSecret: authtest.ClientSecret}
	return serveOn(t, listen, core.Options{Auth: auth.Options{Provider: must(idp.New(config, provider))}}, manifests...)
}

// serveOn is serve with further options.
func serveOn(t *testing.T, listen func(http.Handler) *httptest.Server, opts core.Options, manifests ...string) *site {
	t.Helper()
	if len(manifests) == 0 {
		manifests = []string{"project: {name: support}"}
	}
	s := &site{t: t, mux: http.NewServeMux()}
	server := listen(s.mux)
	s.url = server.URL
	s.transport = server.Client().Transport
	opts.PublicURL = s.url
	opts.Store = storetest.Open(t)
	parts := servertest.Start(t, opts, manifests...)
	s.auth = parts.Auth
	s.core = parts.Core
	parts.OAuth.Routes(s.mux)
	web.New(s.core, web.Options{OAuth: parts.OAuth}).Routes(s.mux)
	t.Cleanup(server.Close)
	return s
}

// browser keeps cookies, and follows redirects only within its site.
type browser struct {
	*site
	client *http.Client
	header http.Header
}

func (s *site) browser() *browser {
	return &browser{site: s, header: http.Header{}, client: &http.Client{
		Transport: s.transport,
		Jar:       must(cookiejar.New(nil)),
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Host != via[0].URL.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

// signedIn returns a browser in which a person, added if new, has signed in.
func (s *site) signedIn(email string) *browser {
	s.t.Helper()
	if email != owner {
		must(authtest.AddUser(s.t.Context(), s.auth, email, password))
	}
	b := s.browser()
	b.get("/signin").signIn(email).want(http.StatusOK, "Signed in as")
	return b
}

type tab struct {
	*browser
	status int
	url    *url.URL
	header http.Header
	html   string
}

func (b *browser) get(path string) *tab { return b.do(http.MethodGet, path, nil) }

func (b *browser) do(method, path string, form url.Values) *tab {
	req := must(http.NewRequestWithContext(b.t.Context(), method, b.url+strings.TrimPrefix(path, b.url), strings.NewReader(form.Encode())))
	req.Header = b.header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := b.client.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return &tab{b, resp.StatusCode, resp.Request.URL, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

var (
	formPattern   = regexp.MustCompile(`(?s)<form method="post" action="([^"]*)">(.*?)</form>`)
	hiddenPattern = regexp.MustCompile(`type="hidden" name="([^"]*)" value="([^"]*)"`)
	tagPattern    = regexp.MustCompile(`<[^>]*>`)
)

// submit posts the page's first form with its hidden fields and the given names and values.
func (p *tab) submit(fields ...string) *tab {
	p.t.Helper()
	found := formPattern.FindStringSubmatch(p.html)
	if found == nil {
		p.t.Fatalf("no form in:\n%s", p.html)
	}
	form := url.Values{}
	for _, hidden := range hiddenPattern.FindAllStringSubmatch(found[2], -1) {
		form.Set(hidden[1], html.UnescapeString(hidden[2]))
	}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return p.do(http.MethodPost, html.UnescapeString(found[1]), form)
}

func (p *tab) signIn(email string) *tab { return p.submit("email", email, "password", password) }

// text is what a person reads on the page.
func (p *tab) text() string { return html.UnescapeString(tagPattern.ReplaceAllString(p.html, "")) }

func (p *tab) want(status int, texts ...string) *tab {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("%s: got %d, want %d:\n%s", p.url, p.status, status, p.text())
	}
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.t.Errorf("%s does not say %q:\n%s", p.url, text, p.text())
		}
	}
	return p
}

// lacks checks the page's source.
func (p *tab) lacks(parts ...string) *tab {
	p.t.Helper()
	for _, part := range parts {
		if strings.Contains(p.html, part) {
			p.t.Errorf("%s holds %q:\n%s", p.url, part, p.html)
		}
	}
	return p
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
