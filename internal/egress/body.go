package egress

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// A replyBody holds a connection until it has ended. It may be closed while it is being read.
type replyBody struct {
	conn *conn
	ctx  context.Context //nolint:containedctx // Read has no parameter for the request's context
	// source is never closed, because that would read an endless stream to its end.
	source       io.Reader
	stopWatching func() (stopped bool)
	written      <-chan error
	// lastOnConn says that the connection can carry no further request.
	lastOnConn bool
	// ended holds the error of every further read.
	ended atomic.Pointer[error]
}

func (b *replyBody) Read(p []byte) (int, error) {
	if err := b.ended.Load(); err != nil {
		return 0, *err
	}
	n, err := b.source.Read(p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.end(io.EOF)
	default:
		b.end(causeOf(b.ctx, err))
	}
	return n, *b.ended.Load()
}

func (b *replyBody) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	return nil
}

// end gives up the connection, the first time that it is called.
func (b *replyBody) end(err error) {
	if !b.ended.CompareAndSwap(nil, &err) {
		return
	}
	notCancelled := b.stopWatching()
	if errors.Is(err, io.EOF) && notCancelled && !b.lastOnConn && b.wasWritten() {
		b.conn.pool.keep(b.conn)
	} else {
		b.conn.abort()
	}
}

// wasWritten reports whether all of the request was sent.
func (b *replyBody) wasWritten() bool {
	if len(b.written) > 0 {
		return <-b.written == nil
	}
	select {
	case err := <-b.written:
		return err == nil
	case <-time.After(writeGrace):
		return false
	}
}

// acceptingGzip returns a copy of a request that asks for a compressed reply, or nil
// if the request must not: where it names its own encodings, or wants a range or no body.
func acceptingGzip(req *http.Request) *http.Request {
	if req.Header.Get("Accept-Encoding") != "" || req.Header.Get("Range") != "" || req.Method == http.MethodHead {
		return nil
	}
	accepting := *req
	accepting.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(accepting.Header, req.Header)
	accepting.Header["Accept-Encoding"] = []string{"gzip"}
	return &accepting
}

// uncompress makes a reply read as if it had not been compressed.
func uncompress(resp *http.Response) {
	if resp.Body == http.NoBody || !strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		return
	}
	resp.Body = &gzipBody{ReadCloser: resp.Body}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.ContentLength = -1
	resp.Uncompressed = true
}

// A gzipBody reads nothing until it is read, since a stream's first bytes may be long in coming.
type gzipBody struct {
	io.ReadCloser
	plain *gzip.Reader
	err   error
}

func (b *gzipBody) Read(p []byte) (int, error) {
	if b.plain == nil && b.err == nil {
		b.plain, b.err = gzip.NewReader(b.ReadCloser)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.plain.Read(p)
}
