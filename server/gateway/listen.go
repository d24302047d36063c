package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"gatehouse/internal/weburl"
)

// listen opens the ports, and settles the local and the public URL.
func (g *Gateway) listen(ctx context.Context) ([]net.Listener, error) {
	s := &g.settings
	host, _, err := net.SplitHostPort(s.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen is %q, but must be a host and a port, such as %s", s.Listen, DefaultListen)
	}
	if !weburl.IsLoopback(host) && !strings.HasPrefix(strings.ToLower(s.PublicURL), "https://") {
		return nil, fmt.Errorf("--listen %s is reachable from other machines, where passwords and tokens would travel unencrypted: "+
			"put a TLS proxy in front (or use --tls-cert) and give its https address as --public-url, or listen on %s",
			s.Listen, DefaultListen)
	}
	listener, err := g.bind(ctx, s.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: stop whatever has that port, or choose another with --listen", err)
	}
	scheme := "http://"
	bound := *listener.Addr().(*net.TCPAddr)
	if s.TLSCert != "" || s.TLSKey != "" {
		config, err := reloadingTLSConfig(s.TLSCert, s.TLSKey, s.Log)
		if err != nil {
			return nil, err
		}
		scheme = "https://"
		listener = tls.NewListener(listener, config)
	}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	g.ListenURL = scheme + bound.String()
	if s.PublicURL == "" {
		s.PublicURL = scheme + net.JoinHostPort(host, fmt.Sprint(bound.Port))
	}
	if scheme == "http://" && bound.IP.IsLoopback() {
		g.LocalURL = g.ListenURL
		return []net.Listener{listener}, nil
	}
	// Commands on this machine can count on neither the certificate's name nor the public host.
	local, err := g.bind(ctx, "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening a port for commands on this machine: %w", err)
	}
	g.LocalURL = "http://" + local.Addr().String()
	return []net.Listener{listener, local}, nil
}

func (g *Gateway) bind(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	g.closers.add(func() { _ = listener.Close() })
	return g.connections.Listener(listener.(*net.TCPListener)), nil
}
