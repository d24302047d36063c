package auth

import (
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"

	"gatehouse/internal/errkind"
)

// limits bound what one address may ask of this process without a token. They
// leave room for an office behind one NAT.
type limits struct {
	requests, signIns, registrations, fetches *addrLimiter
}

func newLimits() limits {
	return limits{
		requests:      &addrLimiter{perMinute: 6000},
		signIns:       &addrLimiter{perMinute: 600},
		registrations: &addrLimiter{perMinute: 600},
		fetches:       &addrLimiter{perMinute: 60},
	}
}

// Admit counts a request that carries no token against its address, and returns
// [errkind.ErrThrottled] when the address has made too many.
func (s *Service) Admit(r *http.Request) error { return s.admit(s.limits.requests, r) }

// Network returns the address that limits count a request against. An IPv6 /64 is one address.
func (s *Service) Network(r *http.Request) netip.Addr { return network(s.opts.ClientAddr(r)) }

func (s *Service) admit(l *addrLimiter, r *http.Request) error {
	if !l.allow(s.Network(r)) {
		return errkind.Errorf(errkind.ErrThrottled, "too many requests from your address: wait a minute and try again")
	}
	return nil
}

// maxAddrs bounds a limiter's memory, at twice this many buckets.
const maxAddrs = 4096

// addrLimiter keeps a token bucket for each address that was seen lately. When
// the recent ones fill up they become the older ones, so a busy address is never
// forgotten.
type addrLimiter struct {
	perMinute int

	mu            sync.Mutex
	recent, older map[netip.Addr]*rate.Limiter
}

func (l *addrLimiter) allow(addr netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket := l.recent[addr]
	if bucket == nil {
		bucket = l.older[addr]
		if bucket == nil {
			bucket = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
		}
		if l.recent == nil || len(l.recent) >= maxAddrs {
			l.recent, l.older = map[netip.Addr]*rate.Limiter{}, l.recent
		}
		l.recent[addr] = bucket
	}
	return bucket.Allow()
}

// network is the address as limits count it. One IPv6 subscriber has a whole /64.
func network(addr netip.Addr) netip.Addr {
	addr = addr.Unmap()
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return addr
}

func peerAddr(r *http.Request) netip.Addr {
	// Peers with no IP address share the zero one.
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}
