package gatewaytest

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
)

// Proxy starts a proxy for HTTPS_PROXY and returns its URL. It knows one host, which a handler
// serves under a certificate from [Certify] in dir. A request for any other fails the test.
func Proxy(t T, dir, host string, handler http.Handler) string {
	t.Helper()
	secured := httptest.NewUnstartedServer(handler)
	secured.TLS = &tls.Config{Certificates: []tls.Certificate{Certify(t, dir, host)}}
	secured.StartTLS()
	t.Cleanup(secured.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host+":443" {
			t.Errorf("the proxy for %s was sent %s %s", host, r.Method, r.Host)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", secured.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// Relay hands each request, with its own path, to the plain HTTP server of a URL.
func Relay(to string) http.Handler {
	origin := &url.URL{Scheme: "http", Host: must(url.Parse(to)).Host}
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(origin) }}
}
