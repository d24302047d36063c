// Package egress is the HTTP client for every request that the server makes. It reaches
// private addresses only where a [Scope] allows, and never repeats a write. It must not know of
// callers, connectors or credentials.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"
)

// connectTimeout is for resolving and dialling, and again for TLS.
const connectTimeout = 10 * time.Second

// Options may be zero, which means the system's resolver, network and roots.
type Options struct {
	Resolver func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial is given only addresses that passed the check, as IP:port, and the proxy's.
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	RootCAs *x509.CertPool
	// Proxy names the proxy for an https request, or none. Its answer must depend only on the host and port.
	Proxy func(*http.Request) (*url.URL, error)
}

// Guard hands out clients and holds their connections.
type Guard struct {
	opts Options

	mu sync.Mutex
	// pools has a pool for each set of private ranges that may be dialled,
	// so a connection is reused only by requests that could have made it.
	pools map[string]*pool
}

// New returns a guard.
func New(opts Options) *Guard {
	if opts.Resolver == nil {
		opts.Resolver = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	return &Guard{opts: opts, pools: map[string]*pool{}}
}

// Client returns a client for the scope. It follows no redirects (see Follow)
// and has no timeout but the request's context.
func (g *Guard) Client(s Scope) *http.Client {
	hosts, ranges := s.parse()
	return &http.Client{
		Transport:     &transport{guard: g, hosts: hosts, named: g.pool(everywhere()), others: g.pool(ranges)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// everywhere returns ranges that cover every address.
func everywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

// Close closes the idle connections.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, pool := range g.pools {
		pool.closeIdle()
	}
}

// pool returns the pool that may dial public addresses and the allowed private ranges.
func (g *Guard) pool(allowed []netip.Prefix) *pool {
	key := fmt.Sprint(allowed)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pools[key] == nil {
		g.pools[key] = newPool(g, allowed, &tls.Config{RootCAs: g.opts.RootCAs, ClientSessionCache: tls.NewLRUClientSessionCache(0)})
	}
	return g.pools[key]
}
