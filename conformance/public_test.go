package conformance

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// The rows of the table in docs/reference/clients.md that a hosted client depends on.
const (
	vendorRow  = "the vendor's servers"
	browserRow = "a person's browser"
)

// documentedPaths reads that table: the patterns of the paths that each party calls.
func documentedPaths(t *testing.T) map[string][]*regexp.Regexp {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "clients.md"))
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][]*regexp.Regexp{}
	for _, row := range regexp.MustCompile("(?m)^\\| ([^|]+) \\| `(/[^|]*)` \\|").FindAllStringSubmatch(string(page), -1) {
		for path := range strings.SplitSeq(row[2], "`, `") {
			rows[row[1]] = append(rows[row[1]], regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(path), `\*`, ".+")+"$"))
		}
	}
	return rows
}

func TestTheDocumentedPathsAreTheRoutes(t *testing.T) {
	t.Parallel()
	var routes []string
	for _, c := range routeCases() {
		_, path, _ := strings.Cut(strings.TrimSuffix(c.route, "{$}"), " ")
		path, _, _ = strings.Cut(path, "?")
		routes = append(routes, path)
	}
	undocumented := slices.Clone(routes)
	for who, patterns := range documentedPaths(t) {
		for _, pattern := range patterns {
			equal(t, "whether "+pattern.String()+", for "+who+", is a route", slices.ContainsFunc(routes, pattern.MatchString), true)
			undocumented = slices.DeleteFunc(undocumented, pattern.MatchString)
		}
	}
	equal(t, "the routes that docs/reference/clients.md lacks", strings.Join(undocumented, " "), "")
}

// fromVendor marks its requests, as a vendor's addresses would for a real proxy.
type fromVendor struct{ http.RoundTripper }

const vendorHeader = "Test-From-Vendor"

func (v fromVendor) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(vendorHeader, "yes")
	return v.RoundTripper.RoundTrip(req)
}

// narrowProxy serves https in front of a gateway. Any request outside its sender's row fails the test.
func narrowProxy(t *testing.T, g *harness.Gateway) string {
	t.Helper()
	target, err := url.Parse(g.URL)
	if err != nil {
		t.Fatal(err)
	}
	rows := documentedPaths(t)
	onward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := browserRow
		if r.Header.Get(vendorHeader) != "" {
			who = vendorRow
		}
		if !slices.ContainsFunc(rows[who], func(p *regexp.Regexp) bool { return p.MatchString(r.URL.Path) }) {
			t.Errorf("%s asked for %s, which docs/reference/clients.md does not give it", who, r.URL.Path)
			http.NotFound(w, r)
			return
		}
		onward.ServeHTTP(w, r)
	}))
	proxy.TLS = &tls.Config{Certificates: []tls.Certificate{gatewaytest.Certify(t, t.TempDir())}}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestAHostedClientNeedsOnlyTheDocumentedPaths(t *testing.T) {
	t.Parallel()
	const callback = "https://vendor.example.test/callback" // never opened
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	gatewaytest.NewIssuer(t).Protect(notes)
	g := harness.New(t, notesManifest(notes))
	public := narrowProxy(t, g)
	g.Flags = append(g.Flags, "--public-url", public, "--trusted-proxies", "127.0.0.1,::1")
	g.Start()
	person := gatewaytest.NewPerson(t, public, gatewaytest.OwnerEmail, gatewaytest.Password)
	vendor := &http.Client{Transport: fromVendor{&http.Transport{TLSClientConfig: gatewaytest.Trusting(), DisableKeepAlives: true}}}

	for i, era := range gatewaytest.Eras() {
		signIn, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
			Client: vendor, RedirectURL: callback,
			DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
				Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Hosted", RedirectURIs: []string{callback}},
			},
			AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
				answer := person.Consent(args.URL)
				return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		client := gatewaytest.Dial(
			t,
			&mcp.StreamableClientTransport{Endpoint: public + "/v1/mcp", HTTPClient: vendor, OAuthHandler: signIn},
			era,
			nil,
		)
		if i == 0 {
			link := client.Call("call_connector", `{"tool": "notes.get_note"}`).Is("denied", "connector_not_connected").ConnectURL
			gatewaytest.Contains(t, person.Login(link).Text, "notes is connected")
		}
		client.Call(getNote, `{}`).Is("ok")
		held := hold(client, `{"text": "`+string(era)+`"}`)
		page := person.Approve(held.ApprovalURL)
		client.Await(held).Is("ok")
		style := regexp.MustCompile(`rel="stylesheet" href="([^"]+)"`).FindStringSubmatch(page.Body)[1]
		equal(t, "the status of the page's style sheet", person.Look(public+style).Status, http.StatusOK)
		client.Close()
	}
	notes.Saw(2, "send_note")
}
