package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// proxyKey carries a request's proxy to the dialler. The proxy is given
// addresses that have passed the check, since the guard could not see how it resolves a name.
type proxyKey struct{}

// withProxy returns the request's context, with its proxy if it has one.
func (g *Guard) withProxy(req *http.Request) (context.Context, error) {
	if g.opts.Proxy == nil || req.URL.Scheme != "https" {
		return req.Context(), nil
	}
	proxy, err := g.opts.Proxy(req)
	return context.WithValue(req.Context(), proxyKey{}, proxy), err
}

func proxyOf(ctx context.Context) *url.URL {
	proxy, _ := ctx.Value(proxyKey{}).(*url.URL)
	return proxy
}

// connect reaches an address that has passed the check, through the request's proxy if it has one.
func (g *Guard) connect(ctx context.Context, address string) (net.Conn, error) {
	proxy := proxyOf(ctx)
	if proxy == nil {
		return g.opts.Dial(ctx, "tcp", address)
	}
	conn, err := g.opts.Dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), hostOf(proxy).port))
	if err != nil {
		return nil, fmt.Errorf("the proxy in HTTPS_PROXY cannot be reached: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{RootCAs: g.opts.RootCAs, ServerName: proxy.Hostname()})
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = tunnel(conn, proxy.User, address)
	stillOpen := stop()
	if !stillOpen || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy in HTTPS_PROXY did not connect to %s: %w", address, cmp.Or(ctx.Err(), err))
	}
	return conn, nil
}

// tunnel makes a CONNECT request (RFC 9110, section 9.3.6).
func tunnel(conn net.Conn, user *url.Userinfo, address string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// A TLS server waits for the client to speak, so the buffer takes nothing of the tunnel's.
	reply := bufio.NewReader(io.LimitReader(conn, http.DefaultMaxHeaderBytes))
	resp, err := http.ReadResponse(reply, req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
