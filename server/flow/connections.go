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
	// usualCost is that of a connection whose headers have fitted one read.
	usualCost = connectionCost + headerWeight*(4<<10)
	// lingerTime is how long the rest of a refused body may take to arrive.
	lingerTime = 5 * time.Second
)

// Connections bounds the memory of connections for as long as no handler has their request, and so no lease
// counts it: while they are idle, while headers arrive, and while the unread rest of a body is thrown away.
//
// Past the bound it closes the oldest of the kind that holds most: the idle ones, those with long
// headers, or the rest. So no kind can crowd out another. The server's timeouts would end them later.
type Connections struct {
	limit int64

	mu                           sync.Mutex
	idle, unfinished, longHeaded queue
}

// A queue has connections, oldest first, and the sum of their costs.
type queue struct {
	list.List
	held int64
}

// NewConnections returns a bound of limit bytes. It applies to its Listeners, once they are served by a server that it Governs.
func NewConnections(limit int64) *Connections { return &Connections{limit: limit} }

// Listener returns a listener whose connections count. TLS goes on top of it.
func (c *Connections) Listener(tcp *net.TCPListener) net.Listener { return listener{tcp, c} }

// Govern has a server of HTTP/1 report what its connections do. Its Handler must have been set.
func (c *Connections) Govern(server *http.Server) {
	server.ConnState = func(conn net.Conn, state http.ConnState) { counted(conn).enter(state) }
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, counted(conn))
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connectionKey{}).(*connection)
		conn.leaveToLease()
		defer conn.takeBack()
		next.ServeHTTP(w, r)
	})
}

// Linger throws away what is still arriving of a body that has been refused. Closing on a client that is
// writing would give it a connection reset in place of the refusal. The request needs no lease meanwhile.
func Linger(w http.ResponseWriter, r *http.Request) {
	if conn, ok := r.Context().Value(connectionKey{}).(*connection); ok {
		conn.takeBack()
	}
	control := http.NewResponseController(w)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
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

type connection struct {
	*net.TCPConn
	all *Connections
	// awaitsHeaders is set from the end of one request until the next one's headers are whole.
	awaitsHeaders atomic.Bool

	// These are guarded by the mutex of all. The queue is nil while the connection does not count.
	cost  int64
	queue *queue
	turn  *list.Element
}

func counted(conn net.Conn) *connection {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*connection)
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 && c.awaitsHeaders.Load() {
		c.all.mu.Lock()
		defer c.all.mu.Unlock()
		c.countUnfinished(c.cost + int64(n)*headerWeight)
	}
	return n, err
}

// enter follows a change of the state that net/http gives the connection.
func (c *connection) enter(state http.ConnState) {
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

// leaveToLease stops counting the connection, and remembers its cost.
func (c *connection) leaveToLease() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.place(nil, c.cost)
}

// takeBack counts the connection again, once its request has no lease.
func (c *connection) takeBack() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.countUnfinished(c.cost)
}

func (c *connection) countUnfinished(cost int64) {
	if cost > usualCost {
		c.count(&c.all.longHeaded, cost)
	} else {
		c.count(&c.all.unfinished, cost)
	}
}

// count is place, and then closes the connections for which there is no room. The caller holds the mutex.
func (c *connection) count(in *queue, cost int64) {
	c.place(in, cost)
	all := c.all
	for all.idle.held+all.unfinished.held+all.longHeaded.held > all.limit {
		queues := []*queue{&all.longHeaded, &all.idle, &all.unfinished}
		fullest := slices.MaxFunc(queues, func(a, b *queue) int { return cmp.Compare(a.held, b.held) })
		oldest := fullest.Front().Value.(*connection)
		oldest.place(nil, 0)
		go oldest.Close() // Close waits for reads in progress, which must not happen under the mutex.
	}
}

// place gives the connection its queue and its cost. It keeps its turn in a queue that it is in already.
func (c *connection) place(in *queue, cost int64) {
	if c.queue != nil {
		c.queue.held -= c.cost
	}
	if c.queue != nil && c.queue != in {
		c.queue.Remove(c.turn)
	}
	if in != nil && c.queue != in {
		c.turn = in.PushBack(c)
	}
	if in != nil {
		in.held += cost
	}
	c.queue = in
	c.cost = cost
}
