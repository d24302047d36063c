package openapi_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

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

func (a *api) connector(slug, spec string) string {
	return fmt.Sprintf("  - {slug: %s, provider: openapi, spec: %q, base_url: %q}\n", slug, spec, a.URL)
}

// shown is what the REST API says of a connector.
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
func show(t *testing.T, g *gatewaytest.Gateway, slug string) shown {
	t.Helper()
	trySync(g, slug)
	return gatewaytest.Decode[shown](t, g.Show(slug))
}

// trySync fetches a connector's spec again, which may fail.
func trySync(g *gatewaytest.Gateway, slug string) {
	g.TryAPI("POST /v1/projects/{project}/connectors/"+slug+"/sync", `{}`)
}

func call(client *gatewaytest.Raw, action, args string) gatewaytest.Result {
	return client.Call("call_connector", `{"tool":"`+action+`","args":`+args+`}`)
}
