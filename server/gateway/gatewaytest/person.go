package gatewaytest

import (
	"context"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/oauth2"
)

// RedirectURI is where the harness's OAuth clients ask to be sent. Nothing listens there.
const RedirectURI = "http://127.0.0.1:1/callback"

// A Person is a browser without scripts: it keeps cookies, follows the gateway's
// redirects and posts its forms. It is safe for concurrent use, as tabs are.
type Person struct {
	t               T
	url             string
	email, password string
	http            *http.Client
}

// Gateway returns the URL of the gateway that the person uses.
func (p *Person) Gateway() string { return p.url }

// NewPerson returns a person who has not signed in yet, at the gateway with this URL.
func NewPerson(t T, gateway, email, password string) *Person {
	jar, _ := cookiejar.New(nil) // it cannot fail without options
	client := newHTTPClient()
	client.Jar = jar
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || len(via) >= 10 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &Person{t: t, url: gateway, email: email, password: password, http: client}
}

// Do sends one request with the person's cookies, and follows no redirect.
func (p *Person) Do(req *http.Request) Response {
	p.t.Helper()
	response, err := p.Try(req)
	Check(p.t, err)
	return response
}

// Try is Do for a gateway that may be down: a failure is returned, and does not fail the test.
func (p *Person) Try(req *http.Request) (Response, error) {
	client := newHTTPClient()
	client.Jar = p.http.Jar
	return try(client, req)
}

// A Page is what a person is looking at.
type Page struct {
	Response
	// Text is what the page says, with each run of white space as one space.
	Text string

	person *Person
	url    *url.URL
	root   *html.Node
}

// Look opens a URL as the person is now, signed in or not.
func (p *Person) Look(link string) *Page {
	p.t.Helper()
	return p.load(NewRequest(p.t, http.MethodGet, link, ""))
}

// Open opens a URL, and signs in if it is asked to.
func (p *Person) Open(link string) *Page {
	p.t.Helper()
	page := p.Look(link)
	if page.Has("password") {
		page = page.Submit("email", p.email, "password", p.password)
		if page.Has("password") {
			p.t.Fatalf("%s could not sign in: %s", p.email, page.Text)
		}
	}
	return page
}

func (p *Person) load(req *http.Request) *Page {
	p.t.Helper()
	page := &Page{Response: send(p.t, p.http, req), person: p}
	page.url = page.request.URL
	var err error
	page.root, err = html.Parse(strings.NewReader(page.Body))
	Check(p.t, err)
	var words []string
	for n := range page.root.Descendants() {
		if n.Type == html.TextNode {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	page.Text = strings.Join(words, " ")
	return page
}

// Has reports whether a form on the page has a field or button of this name.
func (p *Page) Has(field string) bool { return p.form(field) != nil }

func (p *Page) form(field string) *html.Node {
	for form := range p.root.Descendants() {
		if form.Type != html.ElementNode || form.Data != "form" {
			continue
		}
		for n := range form.Descendants() {
			if attribute(n, "name") == field {
				return form
			}
		}
	}
	return nil
}

// Form returns the request that posts the form which has the first of these
// fields. Fields are names and values in turn, and are added to its hidden ones.
func (p *Page) Form(fields ...string) *http.Request {
	t := p.person.t
	t.Helper()
	form := p.form(fields[0])
	if form == nil {
		t.Fatalf("%s has no form with %q: %d %s", p.url, fields[0], p.Status, p.Text)
	}
	values := url.Values{}
	for n := range form.Descendants() {
		if attribute(n, "type") == "hidden" {
			values.Add(attribute(n, "name"), attribute(n, "value"))
		}
	}
	given := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		given.Add(pair[0], pair[1])
	}
	maps.Copy(values, given)
	action, err := p.url.Parse(attribute(form, "action"))
	Check(t, err)
	req := NewRequest(t, http.MethodPost, action.String(), values.Encode())
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Origin", p.url.Scheme+"://"+p.url.Host)
	return req
}

// Submit posts Form(fields...) from the person's browser.
func (p *Page) Submit(fields ...string) *Page {
	p.person.t.Helper()
	return p.person.load(p.Form(fields...))
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// Approve opens a held call's link and approves it.
func (p *Person) Approve(link string) *Page {
	p.t.Helper()
	return p.decide(link, "decision", "approve")
}

// Deny opens a held call's link and denies it.
func (p *Person) Deny(link string) *Page {
	p.t.Helper()
	return p.decide(link, "decision", "deny")
}

func (p *Person) decide(link string, fields ...string) *Page {
	p.t.Helper()
	page := p.Open(link).Submit(fields...)
	if page.Status >= http.StatusBadRequest {
		p.t.Fatalf("%s could not decide %s: %d %s", p.email, link, page.Status, page.Text)
	}
	return page
}

// Consent allows a client's authorization request, and returns the query of the
// redirect to the client. Choices are further fields: "project" or "agent", and a value.
func (p *Person) Consent(link string, choices ...string) url.Values {
	p.t.Helper()
	redirect, err := url.Parse(p.decide(link, append([]string{"decision", "approve"}, choices...)...).Header.Get("Location"))
	Check(p.t, err)
	return redirect.Query()
}

// A Grant is what a client holds after the OAuth flow.
type Grant struct {
	*oauth2.Token
	ClientID string
}

// Authorize registers a new client and takes it through the OAuth flow, with the choices of Consent.
func (p *Person) Authorize(choices ...string) Grant {
	p.t.Helper()
	register := NewRequest(
		p.t,
		http.MethodPost,
		p.url+"/oauth/register",
		`{"client_name": "`+ClientName+`", "redirect_uris": ["`+RedirectURI+`"], "token_endpoint_auth_method": "none", "grant_types": ["authorization_code", "refresh_token"]}`,
	)
	register.Header.Set("Content-Type", "application/json")
	id, _ := Decode[map[string]any](p.t, Do(p.t, register).Body)["client_id"].(string)
	config := oauth2.Config{ClientID: id, RedirectURL: RedirectURI, Endpoint: oauth2.Endpoint{
		AuthURL: p.url + "/oauth/authorize", TokenURL: p.url + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	verifier := oauth2.GenerateVerifier()
	resource := oauth2.SetAuthURLParam("resource", p.url+MCPPath)
	answer := p.Consent(config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), resource), choices...)
	token, err := config.Exchange(
		context.WithValue(p.t.Context(), oauth2.HTTPClient, newHTTPClient()),
		answer.Get("code"),
		oauth2.VerifierOption(verifier),
		resource,
	)
	Check(p.t, err)
	return Grant{token, id}
}

// Token is Authorize's access token.
func (p *Person) Token(choices ...string) string {
	p.t.Helper()
	return p.Authorize(choices...).AccessToken
}

// Ticked returns the values of the checkboxes of this name that start ticked, and of those that do not.
func (p *Page) Ticked(field string) (ticked, unticked []string) {
	for n := range p.root.Descendants() {
		if attribute(n, "type") != "checkbox" || attribute(n, "name") != field {
			continue
		}
		if slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "checked" }) {
			ticked = append(ticked, attribute(n, "value"))
		} else {
			unticked = append(unticked, attribute(n, "value"))
		}
	}
	return ticked, unticked
}

// Choice returns the fields of a batch's form for a decision on some requests.
func Choice(decision string, ids ...string) []string {
	fields := []string{"decision", decision}
	for _, id := range ids {
		fields = append(fields, "id", id)
	}
	return fields
}
