// Package throttle limits how often one network address may ask for something. It guards what can be asked
// without a token, and must not know who is asking or what for. Each process keeps its own counts, in memory.
package throttle

import (
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"

	"gatehouse/internal/errkind"
)

// A ClientAddr says where a request came from.
type ClientAddr func(*http.Request) netip.Addr

// PeerAddr is the [ClientAddr] of a server that is behind no proxy. Peers with no IP address share the zero one.
func PeerAddr(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}

// Network returns the address that limits count a request against.
// An IPv6 /64 counts as one address, because one subscriber has all of it.
func (clientAddr ClientAddr) Network(r *http.Request) netip.Addr {
	addr := clientAddr(r).Unmap()
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return addr
}

// maxRecent bounds a limiter's memory, which holds at most twice this many buckets.
const maxRecent = 4096

// A Limiter keeps a token bucket for each address that it has seen lately. It is safe for concurrent use.
type Limiter struct {
	perMinute  int
	clientAddr ClientAddr

	mu sync.Mutex
	// When recent is full it replaces older. An address that asks again moves
	// back to recent with its bucket, so a busy address is never forgotten.
	recent, older map[netip.Addr]*rate.Limiter
}

// New returns a limiter that allows each address that many requests a minute, which may all come at once.
func New(perMinute int, clientAddr ClientAddr) *Limiter {
	return &Limiter{perMinute: perMinute, clientAddr: clientAddr}
}

// Admit counts a request against its address, and returns [errkind.ErrThrottled] if the address has made too many.
func (l *Limiter) Admit(r *http.Request) error {
	if !l.bucketOf(l.clientAddr.Network(r)).Allow() {
		return errkind.Errorf(errkind.ErrThrottled, "too many requests from your address: wait a minute and try again")
	}
	return nil
}

func (l *Limiter) bucketOf(addr netip.Addr) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bucket := l.recent[addr]; bucket != nil {
		return bucket
	}
	bucket := l.older[addr]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
	}
	if l.recent == nil || len(l.recent) >= maxRecent {
		l.older = l.recent
		l.recent = map[netip.Addr]*rate.Limiter{}
	}
	l.recent[addr] = bucket
	return bucket
}
