package egress_test

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"gatehouse/internal/egress"
)

// The proxy joins every tunnel to the one test server, so only the guard stands in a request's way.
func TestTheGuardHoldsThroughAProxy(t *testing.T) {
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		t.Run(scheme, func(t *testing.T) {
			n := newNetwork(t, httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Proxy-Authorization") != "" {
					t.Error("the proxy's password reached the server")
				}
			})), map[string]string{"public.example.com": "10.0.0.1 " + public, "private.example.com": "10.0.0.1"})
			asked := make(chan string, 10)
			proxy := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked <- r.Host
				if r.Header.Get("Proxy-Authorization") != "Basic dTpw" || strings.HasPrefix(r.Host, "refused.") {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				join(t, w, n.server.Listener.Addr().String())
			}))
			defer proxy.Close()
			roots := x509.NewCertPool()
			roots.AddCert(n.server.Certificate())
			at := proxy.Listener.Addr().String()
			n.guard = egress.New(egress.Options{
				Resolver: n.resolve,
				RootCAs:  roots,
				Proxy:    http.ProxyURL(&url.URL{Scheme: scheme, Host: at, User: url.UserPassword("u", "p")}),
				Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					if address != at {
						return nil, errors.New("dialled past the proxy")
					}
					return new(net.Dialer).DialContext(ctx, network, at)
				},
			})
			defer n.guard.Close()

			declared := egress.Scope{
				Declared: []string{"https://private.example.com", "https://unresolved.example.com", "https://refused.example.com"},
			}
			for _, c := range []struct {
				scope                egress.Scope
				host, tunnel, failed string
			}{
				{egress.Scope{}, "public.example.com", public + ":443", ""},
				{declared, "private.example.com", "private.example.com:443", ""},
				{declared, "unresolved.example.com", "unresolved.example.com:443", ""},
				{egress.Scope{Allow: []string{"10.0.0.0/8"}}, "private.example.com", "10.0.0.1:443", ""},
				{egress.Scope{}, "private.example.com", "", "not a public address"},
				{egress.Scope{}, "10.0.0.1", "", "not a public address"},
				{egress.Scope{}, at, "", "not a public address"},
				{egress.Scope{}, "unresolved.example.com", "", "no such host"},
				{declared, "refused.example.com", "refused.example.com:443", "403 Forbidden"},
			} {
				err := n.get(t, c.scope, "https://"+c.host)
				tunnel := ""
				if len(asked) > 0 {
					tunnel = <-asked
				}
				if tunnel != c.tunnel || (err == nil) != (c.failed == "") ||
					err != nil && (!egress.NotSent(err) || !strings.Contains(err.Error(), c.failed)) {
					t.Errorf("%+v: the proxy was asked for %q, and the error is %v", c, tunnel, err)
				}
			}
		})
	}
}

func join(t *testing.T, w http.ResponseWriter, address string) {
	far, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Error(err)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
	_, _ = io.Copy(far, near)
}
