package flow

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/memory"
)

const limit = 10 * connectionCost

// A door is a server whose connections are bounded. A request for /wait lasts until its client goes.
type door struct {
	t       *testing.T
	all     *Connections
	address string
}

func newDoor(t *testing.T) *door {
	d := &door{t: t, all: NewConnections(limit)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	d.all.Watch(server.Config)
	d.address = server.Listener.Addr().String()
	go func() { _ = server.Config.Serve(d.all.Listener(server.Listener.(*net.TCPListener))) }()
	t.Cleanup(func() { _ = server.Config.Close() })
	return d
}

func (d *door) send(text string) net.Conn {
	d.t.Helper()
	conn, err := net.Dial("tcp", d.address)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, text) // The server may close it meanwhile.
	return conn
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: door\r\n\r\n" }

func (d *door) isAnswered(conn net.Conn) {
	d.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing it would wait for its end
	if err != nil || reply.StatusCode != http.StatusOK {
		d.t.Fatalf("the reply is %v, %v", reply, err)
	}
}

func (d *door) isClosed(conn net.Conn) {
	d.t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		d.t.Fatal("the connection was left open")
	}
}

// counts waits until so many connections are idle, and so many unfinished.
func (d *door) counts(idle, unfinished int) {
	d.t.Helper()
	var got [2]int
	for range 60_000 {
		d.all.mu.Lock()
		got = [2]int{d.all.idle.Len(), d.all.unfinished.Len()}
		d.all.mu.Unlock()
		if got == [2]int{idle, unfinished} {
			return
		}
		time.Sleep(time.Millisecond)
	}
	d.t.Fatalf("idle and unfinished: got %v, want %d and %d", got, idle, unfinished)
}

func TestIdleConnectionsMakeWayForARequest(t *testing.T) {
	d := newDoor(t)
	oldest := d.send("")
	for range 9 {
		d.send("")
	}
	d.counts(10, 0)
	d.isAnswered(d.send(get("/")))
	d.isClosed(oldest)
}

func TestUnfinishedRequestsAreClosedBeforeAnIdleConnection(t *testing.T) {
	padding := "X-Padding: " + strings.Repeat("x", 3000) + "\r\n"
	for name, request := range map[string]string{
		"headers": "GET / HTTP/1.1\r\nHost: door\r\n" + padding,
		"body":    "POST / HTTP/1.1\r\nHost: door\r\nContent-Length: 1\r\n" + padding + "\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoor(t)
			kept := d.send("")
			oldest := d.send(request)
			d.counts(1, 1)
			for range 5 {
				d.send(request)
			}
			d.isClosed(oldest)
			fmt.Fprint(kept, get("/"))
			d.isAnswered(kept)
		})
	}
}

func TestLongHeadersMakeWayForAnOlderRequestWithShortOnes(t *testing.T) {
	d := newDoor(t)
	short := d.send("GET / HTTP/1.1\r\nHost: door\r\n")
	d.counts(0, 1)
	d.isClosed(d.send("GET / HTTP/1.1\r\nX-Padding: " + strings.Repeat("x", 20_000)))
	fmt.Fprint(short, "\r\n")
	d.isAnswered(short)
}

func TestARequestInProgressIsNeverClosedAndAllIsGivenBack(t *testing.T) {
	d := newDoor(t)
	var waiting []net.Conn
	for range 30 {
		conn := d.send(get("/wait"))
		d.isAnswered(conn)
		waiting = append(waiting, conn)
	}
	for _, conn := range waiting {
		_ = conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("reading on: %v", err)
		}
	}
	d.counts(0, 0)
	conn := d.send(get("/"))
	d.isAnswered(conn)
	d.counts(1, 0)
	_ = conn.Close()
	d.counts(0, 0)
	d.all.mu.Lock()
	defer d.all.mu.Unlock()
	if held := d.all.idle.held + d.all.unfinished.held; held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

// A pipeWriter is a ResponseWriter on one end of a pipe, which has deadlines and no buffer.
type pipeWriter struct{ net.Conn }

func (pipeWriter) Header() http.Header { return http.Header{} }
func (pipeWriter) WriteHeader(int)     {}

func TestAReplyCountsUntilItsClientHasReadItOrStopsReading(t *testing.T) {
	for name, c := range map[string]struct {
		piecesRead int
		took       time.Duration
		err        error
	}{
		"a slow client gets it all": {3, 3 * (WriteTimeout - time.Second), nil},
		"one that stops is dropped": {1, 2*WriteTimeout - time.Second, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				budget := memory.NewBudget(100 * piece)
				server, client := net.Pipe()
				reply := NewReply(pipeWriter{server}, budget.Open(memory.Owner{"a"}))
				go func() {
					for range c.piecesRead {
						time.Sleep(WriteTimeout - time.Second)
						if held := budget.Held(); held != 3*piece {
							t.Errorf("%d bytes are held during the write", held)
						}
						_, _ = io.ReadFull(client, make([]byte, piece))
					}
				}()
				began := time.Now()
				_, err := reply.Write(make([]byte, 3*piece))
				reply.Close()
				if !errors.Is(err, c.err) || time.Since(began) != c.took || budget.Held() != 0 {
					t.Errorf("it ended with %v after %s, and holds %d bytes", err, time.Since(began), budget.Held())
				}
			})
		})
	}
}
