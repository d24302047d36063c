package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// smallRequest is the size up to which a request fits the socket's buffer, so writing it cannot wait for the server.
	smallRequest = 8 << 10
	// replyGrace is how long a reply is still waited for after a request could not be written.
	replyGrace = 200 * time.Millisecond
	// writeGrace is how long a request's writer is waited for after its reply has ended.
	writeGrace = 50 * time.Millisecond
)

// A conn carries one request at a time.
type conn struct {
	pool   *pool
	origin origin
	// stream is the socket, or TLS on top of it.
	socket, stream net.Conn
	// in reads the stream through limit, which bounds a reply's head.
	in    *bufio.Reader
	limit io.LimitedReader
	// sent writes to the stream, and counts the bytes of the current request.
	sent      countingWriter
	idleSince time.Time
}

func newConn(p *pool, to origin, socket, stream net.Conn) *conn {
	c := &conn{pool: p, origin: to, socket: socket, stream: stream, sent: countingWriter{to: stream}}
	c.limit = io.LimitedReader{R: stream, N: math.MaxInt64}
	c.in = bufio.NewReader(&c.limit)
	return c
}

func (c *conn) close() { _ = c.stream.Close() }

// abort closes the connection without a word of TLS, which might have to wait. It ends any read or write.
func (c *conn) abort() { _ = c.socket.Close() }

// isQuiet reports whether nothing has come on an idle connection, not even its end.
// Bytes past the end of a reply would be taken for the reply to another caller.
func (c *conn) isQuiet() bool {
	if c.in.Buffered() > 0 {
		return false
	}
	quiet, known := socketIsQuiet(c.socket)
	if !known {
		return c.staysQuiet(time.Millisecond)
	}
	// TLS has a buffer of its own, which a read that may not wait still finds.
	return quiet && (!c.origin.secure || c.staysQuiet(0))
}

func (c *conn) staysQuiet(wait time.Duration) bool {
	_ = c.stream.SetReadDeadline(time.Now().Add(wait))
	_, err := c.in.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && c.stream.SetReadDeadline(time.Time{}) == nil
}

// A progress is how far an exchange got.
type progress int

const (
	nothingSent progress = iota
	unanswered
	// answered means that some of a reply came.
	answered
)

// exchange sends a request and reads the head of its reply. The connection goes back to its pool when the reply's
// body has been read to its end, and is closed otherwise.
func (c *conn) exchange(req *http.Request) (*http.Response, progress, error) {
	c.sent.count = 0
	ctx := req.Context()
	stop := context.AfterFunc(ctx, c.abort)
	// A server may refuse a large request without reading it all, so its reply is read meanwhile.
	written := make(chan error, 1)
	if isSmall(req) {
		c.write(req, written)
	} else {
		go c.write(req, written)
	}

	c.limit.N = http.DefaultMaxHeaderBytes
	got := unanswered
	var resp *http.Response
	_, err := c.in.Peek(1)
	if err == nil {
		got = answered
		resp, err = c.readHead(req)
	}
	if err != nil {
		stop()
		c.abort()
		writeErr := <-written
		if writeErr != nil && errors.Is(err, os.ErrDeadlineExceeded) {
			err = writeErr // It set that deadline.
		}
		if c.sent.count == 0 {
			got = nothingSent
		}
		return nil, got, causeOf(ctx, err)
	}
	c.limit.N = math.MaxInt64

	body := &replyBody{conn: c, ctx: ctx, source: resp.Body, stopWatching: stop, written: written}
	body.lastOnConn = resp.Close || req.Close || resp.StatusCode == http.StatusSwitchingProtocols
	if resp.Body == http.NoBody {
		body.end(io.EOF)
	} else {
		resp.Body = body
	}
	return resp, answered, nil
}

// isSmall reports whether a request is known to be no larger than smallRequest.
func isSmall(req *http.Request) bool {
	if req.ContentLength <= 0 && req.Body != nil && req.Body != http.NoBody {
		return false
	}
	size := len(req.URL.Path) + len(req.URL.RawQuery)
	for name, values := range req.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(size)+req.ContentLength <= smallRequest
}

// writeBuffers are held only while a request is written, so they can be large enough to send most with one system call.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// write sends a request, and then its result.
func (c *conn) write(req *http.Request, result chan<- error) {
	out := writeBuffers.Get().(*bufio.Writer)
	out.Reset(&c.sent)
	// Given a plain bufio.Writer, net/http would send the head in a packet of its own.
	err := req.Write(struct{ *bufio.Writer }{out})
	if err == nil {
		err = out.Flush()
	}
	out.Reset(nil)
	writeBuffers.Put(out)
	if err != nil {
		_ = c.stream.SetReadDeadline(time.Now().Add(replyGrace))
	}
	result <- err
}

// readHead reads up to the body of the final reply, past any interim ones (RFC 9110, section 15.2).
func (c *conn) readHead(req *http.Request) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(c.in, req)
		switch {
		case err != nil && c.limit.N <= 0:
			return nil, fmt.Errorf("the reply's headers are over %d bytes", http.DefaultMaxHeaderBytes)
		case err != nil:
			return nil, err
		case resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols:
			return resp, nil
		}
	}
}

// causeOf returns why the context has ended, if it has, since that is what closed the connection. Otherwise it returns err.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type countingWriter struct {
	to    io.Writer
	count int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	w.count += int64(n)
	return n, err
}
