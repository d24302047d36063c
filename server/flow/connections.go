package flow

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// IdleConnectionCost is about what a connection holds while it has no request.
const IdleConnectionCost = 24 << 10

// IdleConnections bounds the connections that have no request, and so are on nobody's lease. Past the
// limit, the one that has been without for longest is closed, as it would be at the server's idle timeout.
type IdleConnections struct {
	limit int

	mu sync.Mutex
	// order has the connections, longest idle first, and places finds each in it.
	order  list.List
	places map[net.Conn]*list.Element
}

// NewIdleConnections returns the bound. Its Track is for an http.Server's ConnState.
func NewIdleConnections(limit int) *IdleConnections {
	return &IdleConnections{limit: limit, places: map[net.Conn]*list.Element{}}
}

// Track takes note of a connection's new state.
func (c *IdleConnections) Track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(conn)
	if state != http.StateNew && state != http.StateIdle {
		return
	}
	c.places[conn] = c.order.PushBack(conn)
	if c.order.Len() > c.limit {
		eldest := c.order.Front().Value.(net.Conn)
		c.forget(eldest)
		go eldest.Close() // Closing a TLS connection writes to it, which can block.
	}
}

func (c *IdleConnections) forget(conn net.Conn) {
	if place, ok := c.places[conn]; ok {
		c.order.Remove(place)
		delete(c.places, conn)
	}
}
