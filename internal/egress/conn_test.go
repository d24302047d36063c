package egress_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"gatehouse/internal/egress"
)

// answerRaw sends bytes in place of a reply, and keeps the connection open until the client leaves or asks again.
func answerRaw(w http.ResponseWriter, reply string) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	_, _ = io.WriteString(conn, reply)
	_, _ = http.ReadRequest(bufio.NewReader(conn))
}

func TestEveryKindOfReplyIsReadAndTheNextCallerGetsTheirOwn(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
	for _, c := range []struct{ reply, want string }{
		{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok + "\r\n", "hi<nil>"},
		{ok + strings.Replace(ok, "hi", "no", 1), "hi<nil>"},
		{"HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("a", 200_000) + ok, "aa<nil>"},
		{"HTTP/1.1 204 No Content\r\n\r\nstray", "<nil>"},
		{"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n", "hi<nil>"},
		{"HTTP/1.1 101 Switching Protocols\r\nUpgrade: other\r\n\r\n", "<nil>"},
		{"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 2<<20), "headers are over"},
		{strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 100_000), "headers are over"},
		{"SSH-2.0\r\n", "malformed"},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/next" {
				_, _ = io.WriteString(w, "next")
				return
			}
			answerRaw(w, c.reply)
		}))
		client := newNetwork(t, server, map[string]string{"example.com.": public}).guard.Client(egress.Scope{})
		body, err := text(client.Do(request(t, "POST", "https://example.com.", "")))
		if got := fmt.Sprintf("%s%v", body, err); !strings.Contains(got, c.want) || egress.NotSent(err) {
			t.Errorf("%.60q gave %.200s", c.reply, got)
		}
		if got, err := text(client.Do(request(t, "POST", "https://example.com./next", ""))); got != "next" {
			t.Errorf("after %.60q came %q, %v", c.reply, got, err)
		}
	}
}

func TestARefusalIsReadThoughTheRequestWasNot(t *testing.T) {
	n := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\n\r\nless")
		<-t.Context().Done()
	})
	for range 2 {
		got, err := text(n.guard.Client(egress.Scope{}).Do(request(t, "POST", "http://"+public, strings.Repeat("a", 30<<20))))
		if got != "less" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAStreamEndsWhenItIsCancelledOrClosed(t *testing.T) {
	left := make(chan struct{})
	n := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		left <- struct{}{}
	})
	reason := errors.New("the caller left")
	for _, want := range []error{reason, http.ErrBodyReadAfterClose} {
		ctx, cancel := context.WithCancelCause(t.Context())
		resp, err := n.guard.Client(egress.Scope{}).Do(request(t, "GET", "http://"+public, "").WithContext(ctx))
		if err != nil {
			t.Fatal(err)
		}
		if errors.Is(want, reason) {
			go cancel(reason)
		} else {
			go resp.Body.Close()
		}
		if _, err := text(resp, nil); !errors.Is(err, want) {
			t.Errorf("the stream ended with %v, and not %v", err, want)
		}
		<-left
		cancel(nil)
	}
}

func TestCallersAtOnceGetTheirOwnRepliesOnFewConnections(t *testing.T) {
	n := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		compressed := gzip.NewWriter(w)
		_, _ = compressed.Write(body)
		_ = compressed.Close()
	})
	const callers, calls = 8, 40
	var calling sync.WaitGroup
	for caller := range callers {
		calling.Go(func() {
			for call := range calls {
				sent := strings.Repeat(fmt.Sprint(caller, " ", call, ","), 1+call%2*10_000)
				if got, err := text(n.guard.Client(egress.Scope{}).Do(request(t, "POST", "http://"+public, sent))); got != sent {
					t.Errorf("sent %.20q, and got %.20q, %v", sent, got, err)
				}
			}
		})
	}
	calling.Wait()
	if dials := strings.Count(n.dials(), public); dials > callers*calls/2 {
		t.Errorf("%d connections were made", dials)
	}
}

func TestAReadIsSentAgainOnceAndABadHeaderNever(t *testing.T) {
	var seen atomic.Int64
	n := serve(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			seen.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	if err := n.get(t, egress.Scope{}, "http://"+public); err != nil {
		t.Fatal(err)
	}
	if err := n.get(t, egress.Scope{}, "http://"+public+"/drop"); err == nil || egress.NotSent(err) || seen.Load() != 2 {
		t.Errorf("it was sent %d times: %v", seen.Load(), err)
	}
	req := request(t, "GET", "http://"+public+"/drop", "")
	req.Header.Set("X-Key", "hunter2\r\nX-Other: b")
	if _, err := text(n.guard.Client(egress.Scope{}).Do(req)); !egress.NotSent(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a header with a line break gave %v", err)
	}
}

// A breakableConn fails every write once it is broken, and sends none of it.
type breakableConn struct {
	net.Conn
	broken atomic.Bool
}

func (c *breakableConn) Write(p []byte) (int, error) {
	if c.broken.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func TestAWriteOfWhichNothingLeftGoesOnANewConnection(t *testing.T) {
	var seen atomic.Int64
	n := serve(t, nil, func(http.ResponseWriter, *http.Request) { seen.Add(1) })
	conns := make(chan *breakableConn, 2)
	guard := egress.New(egress.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := n.dial(ctx, network, address)
		breakable := &breakableConn{Conn: conn}
		conns <- breakable
		return breakable, err
	}})
	defer guard.Close()
	for range 2 {
		if _, err := text(guard.Client(egress.Scope{}).Do(request(t, "POST", "http://"+public, "pay"))); err != nil {
			t.Fatal(err)
		}
		(<-conns).broken.Store(true)
	}
	if seen.Load() != 2 {
		t.Errorf("two writes arrived %d times", seen.Load())
	}
}

func TestARefusalIsReadThoughLongHeadersWereNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe() // It has no buffer, so a write waits for its reader.
		defer theirs.Close()
		go func() { _, _ = io.WriteString(theirs, "HTTP/1.1 431 Too Long\r\nContent-Length: 4\r\n\r\nless") }()
		guard := egress.New(egress.Options{Dial: func(context.Context, string, string) (net.Conn, error) { return ours, nil }})
		req := request(t, "GET", "http://"+public, "")
		req.Header.Set("X-Long", strings.Repeat("a", 100_000))
		if got, err := text(guard.Client(egress.Scope{}).Do(req)); got != "less" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAProxyThatNeverAnswersIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := egress.New(egress.Options{
			Proxy: func(*http.Request) (*url.URL, error) { return url.Parse("http://proxy.example:3128") },
			Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
		})
		_, err := text(guard.Client(egress.Scope{}).Do(request(t, "POST", "https://"+public, "")))
		if !egress.NotSent(err) || !strings.Contains(err.Error(), "the proxy in HTTPS_PROXY") {
			t.Errorf("got %v", err)
		}
	})
}
