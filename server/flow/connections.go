package flow

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// connectionCost is about what a connection holds while it has no request.
	connectionCost = 24 << 10
	// headerWeight is how many bytes net/http holds, at worst, for each byte of a request's headers.
	headerWeight = 24
	// usualCost is the most that a connection costs if its headers fit in one read.
	usualCost = connectionCost + headerWeight*(4<<10)
	// lingerTime is how long the rest of a refused body may take to arrive.
	lingerTime = 5 * time.Second
)

// Connections bounds the memory of connections whose request, if they have one, is not counted on a lease.
// That is so while they are idle, while headers arrive, and while the unread rest of a body is thrown away.
//
// It keeps three queues: idle connections, those with long headers, and the other unfinished ones. Past the
// bound it closes the oldest connection in the queue that holds most, so that no kind can crowd out another.
// The server's timeouts would close them too, but later.
type Connections struct {
	limit int64

	mu                            sync.Mutex
	idle, unfinished, longHeaders queue
}

// A queue has connections, oldest first, and the sum of their costs.
type queue struct {
	list.List
	held int64
}

// NewConnections returns a bound of limit bytes. To apply it, call Watch with a server, and have that serve
// listeners from Listener.
func NewConnections(limit int64) *Connections { return &Connections{limit: limit} }

// Listener returns a listener whose connections count. TLS goes on top of it.
func (c *Connections) Listener(tcp *net.TCPListener) net.Listener {
	return listener{TCPListener: tcp, all: c}
}

// Watch makes an HTTP/1 server report what its connections do. The server's Handler must have been set.
func (c *Connections) Watch(server *http.Server) {
	server.ConnState = func(conn net.Conn, state http.ConnState) { unwrapConn(conn).setState(state) }
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, unwrapConn(conn))
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connectionKey{}).(*connection)
		conn.pauseCounting()
		defer conn.resumeCounting()
		next.ServeHTTP(w, r)
	})
}

// Linger throws away what is still arriving of a body that has been refused. If the connection were closed
// while the client writes, the client would get a reset instead of the refusal (RFC 9112, section 9.6). The
// request needs no lease meanwhile.
func Linger(w http.ResponseWriter, r *http.Request) {
	if conn, ok := r.Context().Value(connectionKey{}).(*connection); ok {
		conn.resumeCounting()
	}
	control := http.NewResponseController(w)
	if err := control.Flush(); err != nil {
		return
	}
	if err := control.SetReadDeadline(time.Now().Add(lingerTime)); err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
}

type listener struct {
	*net.TCPListener
	all *Connections
}

func (l listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &connection{TCPConn: tcp, all: l.all}, nil
}

type connectionKey struct{}

// A connection is a TCP connection whose memory is counted.
type connection struct {
	*net.TCPConn
	all *Connections
	// awaitsHeaders is set from the end of one request until the next one's headers are whole.
	awaitsHeaders atomic.Bool

	// These are guarded by the mutex of all. The queue is nil while the connection does not count.
	cost    int64
	queue   *queue
	element *list.Element
}

// unwrapConn returns the counted connection under one that net/http has accepted.
func unwrapConn(conn net.Conn) *connection {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*connection)
}

// Read adds the cost of the bytes that it reads, for as long as they are headers.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 && c.awaitsHeaders.Load() {
		c.all.mu.Lock()
		defer c.all.mu.Unlock()
		c.countUnfinished(c.cost + int64(n)*headerWeight)
	}
	return n, err
}

// setState follows a change of the state that net/http gives the connection.
func (c *connection) setState(state http.ConnState) {
	idle := state == http.StateNew || state == http.StateIdle
	c.awaitsHeaders.Store(idle)
	if state == http.StateActive {
		return
	}
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if idle {
		c.count(&c.all.idle, connectionCost)
	} else {
		c.count(nil, 0)
	}
}

// pauseCounting stops counting the connection while a handler's lease counts its request. It remembers the
// cost.
func (c *connection) pauseCounting() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.place(nil, c.cost)
}

// resumeCounting counts the connection again, once its request has no lease.
func (c *connection) resumeCounting() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.countUnfinished(c.cost)
}

// countUnfinished counts a connection that is in the middle of a request. The caller holds the mutex.
func (c *connection) countUnfinished(cost int64) {
	if cost > usualCost {
		c.count(&c.all.longHeaders, cost)
	} else {
		c.count(&c.all.unfinished, cost)
	}
}

// count calls place, and then closes connections until the rest are within the bound. The caller holds the
// mutex.
func (c *connection) count(in *queue, cost int64) {
	c.place(in, cost)
	all := c.all
	for all.idle.held+all.unfinished.held+all.longHeaders.held > all.limit {
		queues := []*queue{&all.longHeaders, &all.idle, &all.unfinished}
		fullest := slices.MaxFunc(queues, func(a, b *queue) int { return cmp.Compare(a.held, b.held) })
		oldest := fullest.Front().Value.(*connection)
		oldest.place(nil, 0)
		go oldest.Close() // Close waits for reads in progress, which must not happen under the mutex.
	}
}

// place moves the connection to a queue, or out of all of them if in is nil, and sets its cost. It keeps its
// position in a queue that it is in already.
func (c *connection) place(in *queue, cost int64) {
	if c.queue != nil {
		c.queue.held -= c.cost
	}
	if c.queue != nil && c.queue != in {
		c.queue.Remove(c.element)
	}
	if in != nil && c.queue != in {
		c.element = in.PushBack(c)
	}
	if in != nil {
		in.held += cost
	}
	c.queue = in
	c.cost = cost
}
