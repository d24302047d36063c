package egress_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/internal/egress"
)

const public = "11.0.0.1"

// network is a resolver and a dialler that reach nothing but one test server.
type network struct {
	server *httptest.Server
	names  map[string]string // to addresses, separated by spaces
	guard  *egress.Guard

	mu      sync.Mutex
	dialled []string
}

func newNetwork(t testing.TB, server *httptest.Server, names map[string]string) *network {
	n := &network{server: server, names: names}
	roots := x509.NewCertPool()
	if server.TLS != nil {
		roots.AddCert(server.Certificate())
	}
	n.guard = egress.New(egress.Options{Resolver: n.resolve, Dial: n.dial, RootCAs: roots})
	t.Cleanup(server.Close)
	t.Cleanup(n.guard.Close)
	return n
}

func serve(t testing.TB, names map[string]string, h http.HandlerFunc) *network {
	return newNetwork(t, httptest.NewServer(h), names)
}

func (n *network) resolve(_ context.Context, host string) (addrs []netip.Addr, err error) {
	for addr := range strings.FieldsSeq(n.names[strings.ToLower(host)]) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	if addrs == nil {
		return nil, &net.DNSError{Err: "no such host", Name: host}
	}
	return addrs, nil
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, address)
	n.mu.Unlock()
	switch {
	case strings.HasPrefix(address, "11.0.0.2:"):
		return nil, errors.New("connection refused")
	case strings.HasPrefix(address, "11.0.0.3:"):
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return new(net.Dialer).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
}

func (n *network) dials() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(n.dialled, " ")
}

func request(t testing.TB, method, url, body string) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func text(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), errors.Join(err, resp.Body.Close())
}

func (n *network) get(t testing.TB, s egress.Scope, url string) error {
	_, err := text(n.guard.Client(s).Do(request(t, "GET", url, "")))
	return err
}

func quiet(http.ResponseWriter, *http.Request) {}

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	n := serve(t, map[string]string{}, quiet)
	for addr := range strings.FieldsSeq(`127.0.0.1 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
		192.0.0.8 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::a00:1 ::ffff:10.0.0.1 ::ffff:127.0.0.1
		64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fe80::1 fec0::1 ff02::1`) {
		n.names["name.test"] = addr
		for _, host := range []string{"name.test", net.JoinHostPort(addr, "80")} {
			if err := n.get(t, egress.Scope{}, "http://"+host); !errors.Is(err, egress.ErrPrivate) || !egress.NotSent(err) {
				t.Errorf("%s as %s: %v", addr, host, err)
			}
		}
	}
	n.names["mixed.test"], n.names["six.test"] = "10.0.0.1 "+public, "2600::1"
	if err := errors.Join(n.get(t, egress.Scope{}, "http://mixed.test"), n.get(t, egress.Scope{}, "http://six.test:81")); err != nil {
		t.Error(err)
	}
	if got := n.dials(); got != public+":80 [2600::1]:81" {
		t.Errorf("dialled %s", got)
	}
}

// One guard serves all the cases, so each refusal follows an allowed request
// that left a connection to the same host in a pool.
func TestScopes(t *testing.T) {
	n := serve(
		t,
		map[string]string{"db.test": "10.1.2.3", "other.test": "10.1.2.3", "mapped.test": "::ffff:10.1.2.3", "xn--i-9bb.test": "10.1.2.3"},
		quiet,
	)
	declared := func(url string) egress.Scope { return egress.Scope{Declared: []string{url}} }
	allow := func(entry string) egress.Scope { return egress.Scope{Allow: []string{entry}} }
	for _, c := range []struct {
		scope   egress.Scope
		url     string
		reaches bool
	}{
		{declared("https://DB.test:8443/mcp"), "http://db.TEST", true},
		{egress.Scope{}, "http://db.TEST", false},
		{declared("https://db.test"), "http://other.test", false},
		{declared("https://İ.test"), "http://İ.test", true},
		{declared("https://i.test"), "http://İ.test", false},
		{declared("http://[::1]:9"), "http://[::1]:10", true},
		{declared("specs/api.yaml"), "http://:80", false},
		{allow("db.test"), "http://db.test:81", true},
		{allow("db.test:80"), "http://db.test", true},
		{allow("db.test:80"), "http://db.test:81", false},
		{allow("10.1.0.0/16"), "http://db.test", true},
		{allow("10.2.0.0/16"), "http://db.test", false},
		{allow("10.1.0.0/16"), "http://mapped.test", true},
		{allow("10.1.2.3"), "http://db.test", true},
		{allow("10.1.2.3:81"), "http://10.1.2.3:81", true},
		{allow("10.0.0.0/99"), "http://db.test", false},
	} {
		if err := n.get(t, c.scope, c.url); (err == nil) != c.reaches {
			t.Errorf("%+v to %s: %v", c.scope, c.url, err)
		}
	}
}

func TestClientsShareConnectionsAndGetPastDeadAddresses(t *testing.T) {
	n := serve(t, map[string]string{"a.test": "11.0.0.2 11.0.0.3 " + public}, quiet)
	for range 3 {
		if err := n.get(t, egress.Scope{}, "http://a.test"); err != nil {
			t.Fatal(err)
		}
	}
	if got := n.dials(); strings.Count(got, public) != 1 {
		t.Errorf("dialled %s", got)
	}
}

func TestNotSent(t *testing.T) {
	server := httptest.NewUnstartedServer(
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }),
	)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = true
	server.StartTLS()
	n := newNetwork(t, server, map[string]string{"example.com": public, "wrong.test": public, "refused.test": "11.0.0.2"})
	if got, err := text(n.guard.Client(egress.Scope{}).Do(request(t, "GET", "https://example.com", ""))); got != "HTTP/1.1" {
		t.Errorf("over TLS: %q, %v", got, err)
	}
	for _, url := range []string{"https://missing.test", "https://refused.test", "https://wrong.test", "ftp://example.com"} {
		if err := n.get(t, egress.Scope{}, url); !egress.NotSent(err) {
			t.Errorf("%s: %v", url, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	hung := egress.New(egress.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
		cancel()
		<-t.Context().Done()
		return nil, net.ErrClosed
	}})
	_, err := text(hung.Client(egress.Scope{}).Do(request(t, "POST", "http://"+public, "x").WithContext(ctx)))
	if !egress.NotSent(err) || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled while dialling: %v", err)
	}
}

func TestAWriteIsSentOnceThoughTheServerHangsUp(t *testing.T) {
	for _, c := range []struct{ method, body, header string }{
		{"POST", "{}", "Idempotency-Key"}, {"POST", "", "Idempotency-Key"}, {"DELETE", "", "X-Idempotency-Key"}, {"GET", "", "X-Other"},
	} {
		var seen atomic.Int64
		n := serve(t, nil, func(_ http.ResponseWriter, r *http.Request) {
			if r.Header.Get(c.header) == "k" && r.ContentLength == int64(len(c.body)) {
				seen.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		if err := n.get(t, egress.Scope{}, "http://"+public); err != nil { // only reused connections are retried
			t.Fatal(err)
		}
		req := request(t, c.method, "http://"+public, c.body)
		req.Header.Set(c.header, "k")
		if c.method == "GET" {
			egress.Once(req)
		}
		_, err := text(n.guard.Client(egress.Scope{}).Do(req))
		if err == nil || egress.NotSent(err) || seen.Load() != 1 || req.Header.Get(c.header) != "k" {
			t.Errorf("%+v: sent %d times, %v", c, seen.Load(), err)
		}
	}
}

func TestFollow(t *testing.T) {
	names := map[string]string{"a.test": public, "b.test": public, "private.test": "10.0.0.1"}
	n := serve(t, names, func(w http.ResponseWriter, r *http.Request) {
		var status int
		if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err == nil {
			w.Header().Set("Location", strings.Replace(r.URL.RawQuery, "loop", r.URL.String(), 1))
			w.WriteHeader(status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(
			w,
			"%s %s key=%s accept=%s referer=%s body=%s",
			r.Method,
			r.Host,
			r.Header.Get("X-Key"),
			r.Header.Get("Accept"),
			r.Referer(),
			body,
		)
	})
	client := n.guard.Client(egress.Scope{})
	for _, c := range []struct{ method, path, want string }{
		{"POST", "/307?/end", "POST a.test key=k accept=a referer= body=data"},
		{"POST", "/302?http://A.test:80/end", "GET A.test:80 key=k accept=a referer= body="},
		{"GET", "/302?http://b.test/end", "GET b.test key= accept=a referer= body="},
		{"GET", "/302?http://a.test:81/end", "GET a.test:81 key= accept=a"},
		{"GET", "/302?http://b.test/302?http://a.test/end", "GET a.test key= accept=a"},
		{"POST", "/303?http://b.test/end", "GET b.test key= accept=a referer= body="},
		{"POST", "/308?http://b.test/end", "refused to send the POST on to another origin"},
		{"POST", "/303?http://private.test/", "not a public address"},
		{"GET", "/302?loop", "still redirected"},
	} {
		req := request(t, c.method, "http://a.test"+c.path, map[string]string{"POST": "data"}[c.method])
		req.Header = http.Header{"X-Key": {"k"}, "Accept": {"a"}}
		got, err := text(egress.Follow(client, req))
		if !strings.Contains(fmt.Sprint(got, err), c.want) || egress.NotSent(err) {
			t.Errorf("%s %s = %q, %v; want %q", c.method, c.path, got, err, c.want)
		}
	}
	if got, err := text(client.Do(request(t, "GET", "http://a.test/302?/end", ""))); got != "" || err != nil {
		t.Errorf("the client followed by itself: %q, %v", got, err)
	}
}

func TestFollowKeepsTLS(t *testing.T) {
	n := newNetwork(
		t,
		httptest.NewTLSServer(http.RedirectHandler("http://example.com/", http.StatusFound)),
		map[string]string{"example.com": public},
	)
	_, err := text(egress.Follow(n.guard.Client(egress.Scope{}), request(t, "GET", "https://example.com", "")))
	if err == nil || !strings.Contains(err.Error(), "refused to leave https") {
		t.Errorf("Follow = %v", err)
	}
}

func TestReadAll(t *testing.T) {
	for _, c := range []struct {
		size, hint int
		tooLarge   bool
	}{{10, 10, false}, {10, -1, false}, {10, 2, false}, {0, 0, false}, {11, -1, true}, {11, 5, true}, {0, 11, true}} {
		data, err := egress.ReadAll(bytes.NewReader(make([]byte, c.size)), int64(c.hint), 10)
		if errors.Is(err, egress.ErrTooLarge) != c.tooLarge || !c.tooLarge && len(data) != c.size {
			t.Errorf("%+v: %d bytes, %v", c, len(data), err)
		}
	}
}

func TestReadAllKeepsALargeBodyWhole(t *testing.T) {
	body := bytes.Repeat([]byte("0123456"), 1_300_000)
	for _, hint := range []int{len(body), len(body) / 2, 2 * len(body)} {
		if data, err := egress.ReadAll(bytes.NewReader(body), int64(hint), 32<<20); err != nil || !bytes.Equal(data, body) {
			t.Errorf("declared as %d: %d bytes, %v", hint, len(data), err)
		}
	}
}

func BenchmarkPost(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		body := make([]byte, size)
		n := serve(b, nil, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = w.Write(body)
		})
		for name, client := range map[string]*http.Client{
			"bare": n.server.Client(), "guarded": n.guard.Client(egress.Scope{Declared: []string{n.server.URL}}),
		} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					resp, err := client.Post(n.server.URL, "application/json", bytes.NewReader(body))
					if err != nil {
						b.Fatal(err)
					}
					if _, err := egress.ReadAll(resp.Body, resp.ContentLength, 1<<20); errors.Join(err, resp.Body.Close()) != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
