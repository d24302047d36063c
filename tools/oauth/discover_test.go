package oauth_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/storetest"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools/oauth"
)

// siteOf returns a site whose 401 points at the issuer's resource metadata. Every name is 127.0.0.1 to it.
func siteOf(t *testing.T, allow ...string) (*oauth.ResourceServer, *gatewaytest.Issuer, *oauth.Flows) {
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := gatewaytest.NewIssuer(t).Protect(notes)
	guard := egress.New(egress.Options{Resolver: func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}})
	t.Cleanup(guard.Close)
	return &oauth.ResourceServer{
		URL: notes.URL, RedirectURL: gatewaytest.RedirectURI, HTTP: guard.Client(egress.Scope{Declared: []string{notes.URL}, Allow: allow}),
		Challenge: func(context.Context) (oauth.Challenge, error) {
			return oauth.Challenge{MetadataURL: issuer.URL + "/resource"}, nil
		},
	}, issuer, oauth.NewFlows(storetest.Open(t), seal.NewRandom())
}

// signIn returns the query of the authorization request, and how the sign-in ended.
func signIn(t *testing.T, flows *oauth.Flows, site *oauth.ResourceServer) (url.Values, error) {
	t.Helper()
	link, err := flows.Begin(t.Context(), site, oauth.BeginOptions{})
	if err != nil {
		return nil, err
	}
	resp, err := site.HTTP.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	back, _ := resp.Location()
	attempt, err := flows.Resume(t.Context(), site, "", back.Query())
	if err == nil {
		_, err = flows.Finish(t.Context(), site, attempt, back.Query())
	}
	return resp.Request.URL.Query(), err
}

func TestALearnedAddressMustBeAllowed(t *testing.T) {
	for _, allow := range [][]string{nil, {"localhost"}} {
		site, issuer, flows := siteOf(t, allow...)
		_, port, _ := net.SplitHostPort(strings.TrimPrefix(issuer.URL, "http://"))
		issuer.Set(gatewaytest.Quirks{Metadata: map[string]any{"token_endpoint": "http://localhost:" + port + "/token"}})
		_, err := signIn(t, flows, site)
		refused := strings.Contains(fmt.Sprint(err), "egress.allow")
		if refused != (allow == nil) || len(issuer.Saw("/token")) != len(allow) {
			t.Errorf("allowing %v gave %d token requests and the error %v", allow, len(issuer.Saw("/token")), err)
		}
	}
}

func TestACodeDoesNotFollowARedirect(t *testing.T) {
	site, issuer, flows := siteOf(t)
	moved := httptest.NewServer(http.RedirectHandler(issuer.URL+"/token", http.StatusTemporaryRedirect))
	defer moved.Close()
	issuer.Set(gatewaytest.Quirks{Metadata: map[string]any{"token_endpoint": moved.URL}})
	if _, err := signIn(t, flows, site); err == nil || len(issuer.Saw("/token")) > 0 {
		t.Errorf("the code was sent on; the error is %v", err)
	}
}

func TestWhichClientIsUsed(t *testing.T) {
	const document = "https://gatehouse.test/client.json"
	site, issuer, flows := siteOf(t)
	want := func(id string) {
		t.Helper()
		if asked, _ := signIn(t, flows, site); asked.Get("client_id") != id {
			t.Errorf("the client is %q, want %q", asked.Get("client_id"), id)
		}
	}
	site.DocumentURL = document
	want("client-1")
	want("client-1")
	issuer.Set(gatewaytest.Quirks{Answer: url.Values{"error": {"invalid_client"}}})
	want("client-1")
	want("client-2") // the last did not end well
	issuer.Set(gatewaytest.Quirks{Metadata: map[string]any{"client_id_metadata_document_supported": true}})
	want(document)
	site.Settings.RegistrationEndpoint = issuer.URL + "/register"
	want("client-3")
	site.Settings.ClientID = "app"
	want("app")
}

func TestServersThatCannotBeUsed(t *testing.T) {
	garbled := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"client_id": 7, "client_secret": "a-fresh-secret"}`)
	}))
	defer garbled.Close()
	for want, metadata := range map[string]map[string]any{
		"supports PKCE":           {"code_challenge_methods_supported": []string{"plain"}},
		"disallowed scheme":       {"authorization_endpoint": "javascript:alert(1)"},
		"no page to sign in at":   {"authorization_endpoint": nil},
		"reply could not be read": {"registration_endpoint": garbled.URL},
	} {
		site, issuer, flows := siteOf(t)
		issuer.Set(gatewaytest.Quirks{Metadata: metadata})
		_, err := signIn(t, flows, site)
		_, worded := errors.AsType[*oauth.Error](err)
		if !worded || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "a-fresh-secret") {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestMetadataMustDescribeTheConnector(t *testing.T) {
	for suffix, covered := range map[string]bool{"": true, "/": true, "/deeper?x=1": true, "-other": false} {
		site, _, _ := siteOf(t)
		site.URL += suffix
		if _, err := site.Discover(t.Context()); (err == nil) != covered {
			t.Errorf("at %s the error is %v", site.URL, err)
		}
	}
}
