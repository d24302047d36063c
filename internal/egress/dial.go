package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// headStart is how long an address has before the next is tried beside it (RFC 8305, section 5).
const headStart = 250 * time.Millisecond

// ErrPrivate means that the guard refused an address.
var ErrPrivate = errors.New("not a public address")

// dial resolves once and dials the very addresses that it checked, so a name
// cannot answer one way for the check and another for the connection.
func (g *Guard) dial(ctx context.Context, address string, allowed []netip.Prefix) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if proxyOf(ctx) != nil && slices.Equal(allowed, everywhere()) {
		return g.connect(ctx, address) // Any answer would pass, so the proxy may resolve the name.
	}
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := g.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	var passed []string
	for _, addr := range addrs {
		addr = addr.Unmap() // It is dialled, and so judged, as the IPv4 address.
		if isPublic(addr) || slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(addr.WithZone("")) }) {
			passed = append(passed, net.JoinHostPort(addr.String(), port))
		}
	}
	if len(passed) == 0 {
		return nil, fmt.Errorf("refused to connect to %s: %w; "+
			"a connector may reach it once the manifest lists it under egress.allow", name, ErrPrivate)
	}
	return g.dialFirst(ctx, passed)
}

func (g *Guard) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(name)
	if err == nil {
		return []netip.Addr{addr}, nil
	}
	return g.opts.Resolver(ctx, name)
}

// dialFirst returns the first connection made, so that one dead address does not
// use up the time of the others. The caller must then cancel ctx.
func (g *Guard) dialFirst(ctx context.Context, addresses []string) (net.Conn, error) {
	connected := make(chan net.Conn)
	failed := make(chan error, len(addresses))
	try := func(address string) {
		conn, err := g.connect(ctx, address)
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			failed <- ctx.Err()
		}
	}
	var firstErr error
	var started, ended int
	for ended < len(addresses) {
		var next <-chan time.Time
		if started < len(addresses) {
			go try(addresses[started])
			started++
			next = time.After(headStart)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			firstErr = cmp.Or(firstErr, err)
			ended++
		case <-next:
		case <-ctx.Done():
			return nil, cmp.Or(firstErr, errNoConnection(ctx))
		}
	}
	return nil, firstErr
}

// errNoConnection is the error of a dial whose context has ended.
func errNoConnection(ctx context.Context) error {
	if proxyOf(ctx) != nil {
		return fmt.Errorf("the proxy in HTTPS_PROXY made no connection in time: %w", ctx.Err())
	}
	return fmt.Errorf("no connection was made in time: %w", ctx.Err())
}
