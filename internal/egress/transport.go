package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// transport sends each request through the pool that may dial its host.
type transport struct {
	guard *Guard
	// hosts are those that the scope names.
	hosts []host
	// named is the pool for those hosts, which may be at any address. Others is the pool for every other host.
	named, others *pool
	// own shows a certificate to ownHost. It is nil for a client that has none.
	own     *pool
	ownHost host
}

func (t *transport) poolFor(target host) *pool {
	if t.own != nil && target == t.ownHost {
		return t.own
	}
	for _, h := range t.hosts {
		if h.covers(target) {
			return t.named
		}
	}
	return t.others
}

// RoundTrip sends a request at most once, unless it only reads.
// If it fails before any of it can have left, [NotSent] is true of the error.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	accepting := acceptingGzip(req)
	if accepting == nil {
		return t.send(req)
	}
	resp, err := t.send(accepting)
	if err == nil {
		resp.Request = req
		uncompress(resp)
	}
	return resp, err
}

func (t *transport) send(req *http.Request) (*http.Response, error) {
	if err := checkRequest(req); err != nil {
		closeBody(req)
		return nil, notSentError{err}
	}
	idle := t.poolFor(hostOf(req.URL)).take(originOf(req.URL))
	if idle == nil {
		return t.sendOnNewConn(req, nothingSent)
	}
	resp, got, err := idle.exchange(req)
	if err == nil {
		return resp, nil
	}
	// The server may have closed the connection just as it was taken.
	harmless := got == nothingSent || got == unanswered && onlyReads(req)
	if harmless && req.Context().Err() == nil {
		if again := rewound(req); again != nil {
			return t.sendOnNewConn(again, got)
		}
	}
	return nil, markIfUnsent(got, err)
}

// sendOnNewConn makes a request's last attempt. Before says how far any earlier one got.
func (t *transport) sendOnNewConn(req *http.Request, before progress) (*http.Response, error) {
	c, err := t.open(req)
	if err != nil {
		closeBody(req)
		return nil, markIfUnsent(before, err)
	}
	resp, got, err := c.exchange(req)
	if err != nil {
		return nil, markIfUnsent(max(before, got), err)
	}
	return resp, nil
}

// open makes a new connection for a request.
func (t *transport) open(req *http.Request) (*conn, error) {
	ctx, err := t.guard.withProxy(req)
	if err != nil {
		return nil, err
	}
	c, err := t.poolFor(hostOf(req.URL)).open(ctx, originOf(req.URL))
	if err != nil {
		return nil, causeOf(ctx, err)
	}
	return c, nil
}

// checkRequest says why a request cannot be sent. The request writer would change or drop a bad header and say nothing.
func checkRequest(req *http.Request) error {
	switch {
	case req.URL.Scheme != "http" && req.URL.Scheme != "https":
		return fmt.Errorf("unsupported protocol scheme %q", req.URL.Scheme)
	case req.URL.Host == "":
		return errors.New("the address has no host")
	case req.Method != "" && !httpguts.ValidHeaderFieldName(req.Method):
		return fmt.Errorf("invalid method %q", req.Method)
	}
	for name, values := range req.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("invalid header field name %q", name)
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("invalid header field value for %q", name) // The value may be a secret.
			}
		}
	}
	return context.Cause(req.Context())
}

// onlyReads reports whether a request's method is a safe one (RFC 9110, section 9.2.1).
func onlyReads(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// rewound returns a request with its body unread, or nil if that cannot be had.
func rewound(req *http.Request) *http.Request {
	if req.Body == nil || req.Body == http.NoBody {
		return req
	}
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	again := *req
	again.Body = body
	return &again
}

// Once stops the transport from sending req again after a hang-up. Only a GET,
// HEAD, OPTIONS or TRACE that changes something needs it, since no other request is repeated.
func Once(req *http.Request) {
	if req.Body == nil || req.Body == http.NoBody {
		req.Body = emptyBody{http.NoBody}
	}
	req.GetBody = nil
}

// emptyBody is a body that the transport cannot tell is safe to send again.
type emptyBody struct{ io.ReadCloser }

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

func markIfUnsent(got progress, err error) error {
	if got == nothingSent {
		return notSentError{err}
	}
	return err
}

type notSentError struct{ error }

func (e notSentError) Unwrap() error { return e.error }

// Timeout lets url.Error.Timeout see through the wrapper.
func (e notSentError) Timeout() bool {
	netErr, ok := errors.AsType[net.Error](e.error)
	return ok && netErr.Timeout()
}

// NotSent reports whether err proves that the request never left: it was
// refused by the guard, or failed or was cancelled before any of it was written.
func NotSent(err error) bool {
	_, redirected := errors.AsType[redirectError](err)
	if redirected {
		return false
	}
	_, ok := errors.AsType[notSentError](err)
	return ok
}
