package gatewaytest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway"
)

// A Fleet is replicas on one Redis behind a round-robin balancer.
type Fleet struct {
	// Gateway has the balancer's URL, which is every replica's public one, and the first replica's folders.
	// Stop, start and reload through Replicas.
	*Gateway
	Replicas []*Gateway
}

// StartFleet starts a Redis and n replicas on it, after any changes to their settings.
func StartFleet(t T, n int, manifest string, changes ...func(*gateway.Settings)) *Fleet {
	t.Helper()
	store := testenv.StartRedis(t).URL
	f := new(Fleet)
	var origins []string
	for range n {
		g := New(t, manifest).OnStore(store)
		f.Replicas = append(f.Replicas, g)
		origins = append(origins, g.URL)
	}
	public := Balance(t, origins...)
	for _, g := range f.Replicas {
		g.Settings.PublicURL = public
		for _, change := range changes {
			change(&g.Settings)
		}
		g.Start()
	}
	front := *f.Replicas[0]
	front.URL = public
	front.MCP = public + MCPPath
	f.Gateway = &front
	return f
}

// At addresses a request to one replica, past the balancer.
func At(g *Gateway, req *http.Request) *http.Request {
	req.URL.Host = strings.TrimPrefix(g.URL, "http://")
	req.Host = req.URL.Host
	return req
}

// Balance starts a balancer that hands each request to the next gateway in turn, and
// returns its URL. It has no sticky sessions, and answers 502 for a gateway that is down.
func Balance(t T, origins ...string) string {
	t.Helper()
	var targets []*url.URL
	for _, origin := range origins {
		target, err := url.Parse(origin)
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
