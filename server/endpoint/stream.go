package endpoint

import (
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"gatehouse/internal/wire"
	"gatehouse/server/flow"
)

const (
	// quietFor is how long a reply may take before it becomes an event stream. Until
	// then no byte is sent, so that a quick error can still have its HTTP status.
	quietFor = 5 * time.Second
	// keepAliveEvery keeps proxies from closing a silent stream.
	keepAliveEvery = 15 * time.Second
	// socketBuffer is a size that can be written without waiting for the client.
	socketBuffer = 16 << 10
)

// A stream is the reply to one HTTP request: plain JSON if the answer comes first
// and soon, and otherwise server-sent events. It is safe for concurrent use.
type stream struct {
	w http.ResponseWriter

	mu              sync.Mutex
	started, closed bool
	timer           *time.Timer
}

// keepAlive starts the stream after a wait, and keeps it from falling silent.
func (s *stream) keepAlive(wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.write(": keep-alive") {
			s.timer.Reset(keepAliveEvery)
		}
	})
}

// send writes a message as an event, and reports whether the stream took it.
func (s *stream) send(m *wire.Message) bool {
	return s.sendText(m.Append(nil))
}

// sendText is send for JSON text in parts. It may change the white space in them.
func (s *stream) sendText(parts ...[]byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(eventStart, parts...)
}

const eventStart = "event: message\ndata: "

// adopt adds headers to a reply that has not begun.
func (s *stream) adopt(h http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		maps.Copy(s.w.Header(), h)
	}
}

// finish writes the answer, which is the parts one after another. The status counts only if nothing has been sent.
func (s *stream) finish(status int, parts ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
	case s.started:
		s.write(eventStart, parts...)
	default:
		s.writeWhole(status, parts)
	}
	s.closed = true
}

// writeWhole writes a reply that is no stream. The caller holds s.mu.
func (s *stream) writeWhole(status int, parts [][]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	h := s.w.Header()
	if h["Content-Type"] == nil && size > 0 {
		h["Content-Type"] = []string{"application/json"}
	}
	h["Content-Length"] = []string{strconv.Itoa(size)}
	s.w.WriteHeader(status)
	for _, part := range parts {
		// An error means that the client has gone, and then the later parts fail at once.
		if size <= socketBuffer {
			_, _ = s.w.Write(part)
		} else {
			_ = flow.Write(s.w, part)
		}
	}
}

// close must be called before the handler returns.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.w = nil
	if s.timer != nil {
		s.timer.Stop()
	}
}

// write sends one event. The caller holds s.mu.
func (s *stream) write(start string, data ...[]byte) bool {
	if s.closed {
		return false
	}
	if !s.started {
		s.started = true
		h := s.w.Header()
		h.Set("Content-Type", "text/event-stream")
		h.Set("Cache-Control", "no-cache, no-transform")
		h.Set("X-Accel-Buffering", "no")
	}
	// A failed write fails the flush too.
	_ = flow.Write(s.w, []byte(start))
	for _, part := range data {
		_ = flow.Write(s.w, wire.OneLine(part))
	}
	_, _ = io.WriteString(s.w, "\n\n")
	s.closed = http.NewResponseController(s.w).Flush() != nil
	return !s.closed
}
