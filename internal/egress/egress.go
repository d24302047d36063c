// Package egress is the HTTP client for every request to a downstream. It reaches private
// addresses only where a [Scope] allows, and never repeats a write. It must not know of
// callers, connectors or credentials.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 10 * time.Second // for resolving and dialling, and again for TLS
	idleTimeout    = 50 * time.Second // under the 60 s after which many load balancers hang up
	idlePerHost    = 256
	idleInAll      = 1024
)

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
	// pools has a transport for each set of private ranges that may be dialled,
	// so a connection is reused only by requests that could have made it.
	pools map[string]*http.Transport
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
	return &Guard{opts: opts, pools: map[string]*http.Transport{}}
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
		pool.CloseIdleConnections()
	}
}

// pool returns the transport that may dial public addresses and the allowed private ranges.
// It is the standard http.Transport on purpose: a hand-written connection pool adds
// at most a tenth of a reverse proxy's rate, which does not justify maintaining one.
func (g *Guard) pool(allowed []netip.Prefix) *http.Transport {
	key := fmt.Sprint(allowed)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pools[key] == nil {
		// HTTP/1.1 only. Go's HTTP/2 client sends any request again when the server
		// resets its stream with PROTOCOL_ERROR, even after acting on it.
		var protocols http.Protocols
		protocols.SetHTTP1(true)
		g.pools[key] = &http.Transport{
			Protocols: &protocols,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return g.dial(ctx, address, allowed)
			},
			TLSClientConfig:        &tls.Config{RootCAs: g.opts.RootCAs, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
			TLSHandshakeTimeout:    connectTimeout,
			IdleConnTimeout:        idleTimeout,
			MaxIdleConns:           idleInAll,
			MaxIdleConnsPerHost:    idlePerHost,
			MaxResponseHeaderBytes: http.DefaultMaxHeaderBytes,
		}
	}
	return g.pools[key]
}

// transport sends each request through the pool that may dial its host.
type transport struct {
	guard *Guard
	// hosts are those that the scope names.
	hosts []host
	// named is the pool for those hosts, which may be at any address. Others is the pool for every other host.
	named, others *http.Transport
	// own shows a certificate to ownHost. It is nil for a client that has none.
	own     *http.Transport
	ownHost host
}

func (t *transport) poolFor(target host) *http.Transport {
	if t.own != nil && target == t.ownHost {
		return t.own
	}
	for _, h := range t.hosts {
		if h.covers(target) {
			return t.named
		}
	}
	return t.others
}

// RoundTrip sends a request at most once. If it fails before any of it can have left, [NotSent] is true of the error.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, err := t.guard.withProxy(req)
	if err != nil {
		return nil, notSentError{err}
	}
	pool := t.poolFor(hostOf(req.URL))
	var connected, dead atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		// Once written to a connection that the server has left, a request could not be told
		// from one that it received. Closed first, the connection takes nothing.
		dead.Store(got.Reused && hungUp(got.Conn))
		if dead.Load() {
			_ = got.Conn.Close()
		} else {
			connected.Store(true)
		}
	}}
	req = req.WithContext(httptrace.WithClientTrace(ctx, trace))
	hideIdempotencyKeys(req)
	for {
		resp, err := pool.RoundTrip(req)
		if err == nil || connected.Load() {
			return resp, err
		}
		// Nothing was written. If that is because the connection was dead, another is tried.
		wasDead := dead.Swap(false)
		canRewind := req.Body == nil || req.GetBody != nil
		if !wasDead || !canRewind {
			return nil, notSentError{err}
		}
		req = req.WithContext(req.Context()) // This makes a copy, whose Body can be replaced.
		if req.Body != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, notSentError{err}
			}
		}
	}
}

// hideIdempotencyKeys respells in lower case the headers that make Go's
// transport send a POST again after a hang-up. Servers read them the same.
func hideIdempotencyKeys(req *http.Request) {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		values, ok := req.Header[name]
		if ok {
			req.Header = req.Header.Clone()
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
}

// Once stops the transport from sending req again after a hang-up. Only a GET,
// HEAD, OPTIONS or TRACE that changes something needs it, since clients
// may repeat those methods (RFC 9110, section 9.2.2).
func Once(req *http.Request) {
	if req.Body == nil || req.Body == http.NoBody {
		req.Body = emptyBody{http.NoBody}
	}
	req.GetBody = nil
}

// emptyBody is a body that the transport cannot tell is safe to send again.
type emptyBody struct{ io.ReadCloser }

type notSentError struct{ error }

func (e notSentError) Unwrap() error { return e.error }

// Timeout lets url.Error.Timeout see through the wrapper.
func (e notSentError) Timeout() bool {
	netErr, ok := errors.AsType[net.Error](e.error)
	return ok && netErr.Timeout()
}

// NotSent reports whether err proves that the request never left: it was
// refused by the guard, or failed or was cancelled before it had a connection.
func NotSent(err error) bool {
	_, redirected := errors.AsType[redirectError](err)
	if redirected {
		return false
	}
	_, ok := errors.AsType[notSentError](err)
	return ok
}
