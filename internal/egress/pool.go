package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	idleTimeout = 50 * time.Second // under the 60 s after which many load balancers hang up
	idlePerHost = 256
	idleInAll   = 1024
)

// A pool makes and keeps connections to public addresses, and to some private ranges.
//
// It stands in for http.Transport, which passes each request and reply between three goroutines. Here the caller's
// own goroutine does the work, with net/http's request writer and reply parser. It speaks only HTTP/1.1.
type pool struct {
	guard   *Guard
	allowed []netip.Prefix
	tls     *tls.Config

	mu sync.Mutex
	// idle has no empty list. Each has the longest idle first.
	idle      map[origin][]*conn
	idleCount int
	// sweep is nil while no connection is idle.
	sweep *time.Timer
	// closed is set from closeIdle until the next request, so that the connections in use are not kept either.
	closed bool
}

// An origin is what a connection leads to. Its name is as it was written, since a final dot changes how a name is resolved.
type origin struct {
	name, port string
	secure     bool
}

func originOf(u *url.URL) origin {
	return origin{name: u.Hostname(), port: hostOf(u).port, secure: u.Scheme == "https"}
}

func newPool(g *Guard, allowed []netip.Prefix, config *tls.Config) *pool {
	return &pool{guard: g, allowed: allowed, tls: config, idle: map[origin][]*conn{}}
}

// take returns an idle connection that the server has not left, or nil. Once it was written
// to one that the server had left, a request could not be told from one that the server received.
func (p *pool) take(to origin) *conn {
	for {
		c := p.takeNewest(to)
		if c == nil || c.isQuiet() {
			return c
		}
		c.abort()
	}
}

func (p *pool) takeNewest(to origin) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = false
	if len(p.idle[to]) == 0 {
		return nil
	}
	return p.remove(to, len(p.idle[to])-1)
}

// remove takes a connection out of an origin's list. The caller holds p.mu.
func (p *pool) remove(from origin, i int) *conn {
	c := p.idle[from][i]
	p.idle[from] = slices.Delete(p.idle[from], i, i+1)
	if len(p.idle[from]) == 0 {
		delete(p.idle, from)
	}
	p.idleCount--
	return c
}

// keep takes back a connection that is ready for another request.
func (p *pool) keep(c *conn) {
	if surplus := p.add(c); surplus != nil {
		surplus.close()
	}
}

// add makes a connection idle, and returns the one for which there is then no room, if any.
func (p *pool) add(c *conn) (surplus *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle[c.origin]) >= idlePerHost {
		return c
	}
	c.idleSince = time.Now()
	p.idle[c.origin] = append(p.idle[c.origin], c)
	p.idleCount++
	if p.sweep == nil {
		p.sweep = time.AfterFunc(idleTimeout, p.closeExpired)
	}
	if p.idleCount > idleInAll {
		return p.remove(p.longestIdle().origin, 0)
	}
	return nil
}

// longestIdle returns nil if no connection is idle. The caller holds p.mu.
func (p *pool) longestIdle() (longest *conn) {
	for _, list := range p.idle {
		if longest == nil || list[0].idleSince.Before(longest.idleSince) {
			longest = list[0]
		}
	}
	return longest
}

func (p *pool) closeExpired() { p.closeIdleFor(idleTimeout) }

// closeIdle closes the idle connections, and those in use once they are done.
func (p *pool) closeIdle() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdleFor(0)
}

// closeIdleFor closes the connections that have been idle for so long, and sets the sweep for the next.
func (p *pool) closeIdleFor(limit time.Duration) {
	var expired []*conn
	p.mu.Lock()
	for to := range p.idle {
		for len(p.idle[to]) > 0 && time.Since(p.idle[to][0].idleSince) >= limit {
			expired = append(expired, p.remove(to, 0))
		}
	}
	if p.sweep != nil {
		p.sweep.Stop()
		p.sweep = nil
	}
	if next := p.longestIdle(); next != nil {
		p.sweep = time.AfterFunc(idleTimeout-time.Since(next.idleSince), p.closeExpired)
	}
	p.mu.Unlock()
	for _, c := range expired {
		c.close()
	}
}

// open makes a new connection. The context covers only that.
func (p *pool) open(ctx context.Context, to origin) (*conn, error) {
	name := to.name
	if utf8.RuneCountInString(name) != len(name) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return nil, err
		}
	}
	socket, err := p.guard.dial(ctx, net.JoinHostPort(name, to.port), p.allowed)
	if err != nil {
		return nil, err
	}
	if !to.secure {
		return newConn(p, to, socket, socket), nil
	}
	config := p.tls.Clone()
	config.ServerName = name
	secured := tls.Client(socket, config)
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("the TLS handshake did not finish: %w", err)
		}
		return nil, err
	}
	return newConn(p, to, socket, secured), nil
}
