package openapi

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const allowAll = "policy: {default_mode: allow_all}\nlimits: [{per: caller, rate: 1000000/m}]\nconnectors:\n"

// An api answers every request, and keeps the last.
type api struct {
	*httptest.Server
	mu   sync.Mutex
	last *http.Request
	body []byte
}

func newAPI(t *testing.T) *api {
	a := &api{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.last = r.Clone(t.Context())
		a.body = body
		fmt.Fprint(w, "done")
	}))
	t.Cleanup(a.Close)
	return a
}

// take returns the last request and its body, once.
func (a *api) take(t *testing.T) (*http.Request, string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.last
	a.last = nil
	if r == nil {
		t.Fatal("no request arrived")
	}
	r.Body = io.NopCloser(bytes.NewReader(a.body))
	return r, string(a.body)
}

func (a *api) connector(slug, spec, more string) string {
	return fmt.Sprintf("  - {slug: %s, provider: openapi, spec: %q, base_url: %q, %s}\n", slug, spec, a.URL, more)
}

// shown is what `connectors show` says.
type shown struct {
	Problem string `json:"problem"`
	Actions []struct {
		Name string `json:"name"`
	} `json:"actions"`
	Skipped []struct {
		Name   string `json:"name"`
		Reason string `json:"reason"`
	} `json:"skipped"`
}

// show imports a connector's spec, whether or not that works, and shows the outcome.
func show(t *testing.T, g *harness.Gateway, slug string) shown {
	t.Helper()
	g.Command("connectors", "sync", slug).Wait()
	p := g.Command("connectors", "show", slug, "--json")
	p.Wait()
	return gatewaytest.Decode[shown](t, p.Stdout())
}
