package harness

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
)

// OnRedis makes a gateway that has not been started keep its state at a store URL.
func (g *Gateway) OnRedis(store string) *Gateway {
	g.Env = append(g.Env, "GATEHOUSE_STORE="+store, "GATEHOUSE_KEY="+Key)
	return g
}

// Replica returns another gateway, not started, with g's flags and environment, a
// copy of its manifest, and an address and a data folder of its own.
func (g *Gateway) Replica() *Gateway {
	g.t.Helper()
	replica := New(g.t, g.Manifest())
	replica.Flags = slices.Clone(g.Flags)
	replica.Env = slices.Clone(g.Env)
	return replica
}

// A Fleet is replicas on one Redis behind a round-robin balancer.
type Fleet struct {
	// Gateway has the balancer's URL, which is every replica's public one, and the
	// first replica's folders and first process. Stop and start through Replicas.
	*Gateway
	Replicas []*Gateway
}

// StartFleet starts n replicas at once on a store URL, with further flags for `serve`.
func StartFleet(t T, store string, n int, manifest string, flags ...string) *Fleet {
	t.Helper()
	first := New(t, manifest).OnRedis(store)
	first.Flags = flags
	f := &Fleet{Replicas: []*Gateway{first}}
	for range n - 1 {
		f.Replicas = append(f.Replicas, first.Replica())
	}
	public := balance(t, f.Replicas...)
	for _, g := range f.Replicas {
		g.Env = append(g.Env, "GATEHOUSE_PUBLIC_URL="+public)
		g.Process = g.Serve()
	}
	for _, g := range f.Replicas {
		g.Expect("listening on " + g.URL)
	}
	front := *first
	front.URL, front.MCP, f.Gateway = public, public+MCPPath, &front
	return f
}

// balance starts a balancer that hands each request to the next gateway in turn, and
// returns its URL. It has no sticky sessions, and answers 502 for a gateway that is down.
func balance(t T, gateways ...*Gateway) string {
	t.Helper()
	var targets []*url.URL
	for _, g := range gateways {
		target, err := url.Parse(g.URL)
		Check(t, err)
		targets = append(targets, target)
	}
	var turn atomic.Uint64
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(targets[turn.Add(1)%uint64(len(targets))])
			r.Out.Host = r.In.Host
		},
		Transport: transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick reply closes the request's body before the transport has seen its end.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	return server.URL
}
