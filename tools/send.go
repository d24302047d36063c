package tools

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/egress"
	"gatehouse/internal/traces"
	"gatehouse/internal/weburl"
)

// A Request is an HTTP request to a connector's own origin.
type Request struct {
	Method string
	URL    *url.URL
	// Header becomes the request's own, and is written to.
	Header http.Header
	// Body is sent part after part, so that a large one need not be copied together.
	Body [][]byte
	// Once is set where the request changes something, whatever its method says.
	Once bool
	// Handled, unless it is nil, reports whether the body of a 401, 403, 307 or 308 is the application's
	// own answer to this request. The request may then have run whatever the status says, so it is not sent again.
	Handled func(body []byte) bool
	// Vet, unless it is nil, is shown each request that a redirect leads to, and says why it must not be sent.
	Vet func(Request) error
	// Explain, unless it is nil, is shown a 401 before the credential is taken for its cause. If it
	// returns an error, so does Send, and the credential's source hears nothing.
	Explain func(Response) error
	// Cookies, unless it is nil, has those to send, and keeps those that the replies set.
	Cookies *Cookies
}

// Redirected returns the request as a redirect has changed it, or a Failure of the given fate if that must not be sent.
func (r Request) Redirected(to *url.URL, fate Fate) (Request, error) {
	r.URL = to
	if r.Vet == nil {
		return r, nil
	}
	if err := r.Vet(r); err != nil {
		return r, Fail(fate, "its redirect was not followed, because %w", err)
	}
	return r, nil
}

const maxRedirects = 5

// Send makes the request with the connector's headers and the account's credential. The caller must close the body.
//
// It sends the request again in two cases, which both mean that the server did nothing: once with a renewed credential
// after a challenge, and after a 307 or 308 within the same origin (RFC 9110, sections 15.4.8 and 15.4.9). It does
// neither if r.Handled says that the server has read the request.
func (t *Target) Send(ctx context.Context, r Request) (Response, error) {
	traces.ToHeader(ctx, r.Header)
	for name, value := range t.Connector.Headers {
		r.Header.Set(name, value)
	}
	cookies := r.Header["Cookie"] // Each try adds to these, and a further one must not repeat that.
	redirects := 0
	renewed := false
	for {
		credential, err := t.Credential.Credential(ctx)
		if err != nil {
			return Response{}, err
		}
		resp, err := t.roundTrip(ctx, r, credential)
		if err != nil {
			return Response{}, err
		}
		reply := Response{Response: resp, Credential: credential, Redirected: redirects > 0}
		if err := r.explain(reply); err != nil {
			_ = resp.Body.Close()
			return Response{}, err
		}
		next, moved := sameOriginRedirect(resp)
		challenged := isAuthChallenge(resp)
		switch {
		case (moved || challenged) && r.wasHandled(reply):
			return t.withoutResending(ctx, reply)
		case moved && redirects < maxRedirects:
			redirects++
			r, err = r.Redirected(next, Refused)
		case !challenged:
			return reply, nil
		case renewed:
			err = fmt.Errorf("%w (%s)", ErrUnauthorized, reply.Summary())
		default:
			renewed = true
			err = t.renewCredential(ctx, reply)
		}
		_ = resp.Body.Close()
		if err != nil {
			return Response{}, err
		}
		r.Header = r.Header.Clone() // The transport may still be reading the last one.
		r.Header["Cookie"] = cookies
	}
}

// explain returns what Explain makes of a 401. It leaves the body to be read.
func (r Request) explain(reply Response) error {
	if r.Explain == nil || reply.StatusCode != http.StatusUnauthorized {
		return nil
	}
	shown := *reply.Response
	shown.Body = io.NopCloser(bytes.NewReader(reply.Peek(MaxErrorBody)))
	reply.Response = &shown
	return r.Explain(reply)
}

// wasHandled reports whether the reply is the application's own answer to the request. It leaves the body to be read.
func (r Request) wasHandled(reply Response) bool {
	return r.Handled != nil && r.Handled(reply.Peek(MaxErrorBody))
}

// renewCredential tells the credential's source of a challenge. It returns nil if a fresh credential is worth a try.
func (t *Target) renewCredential(ctx context.Context, challenge Response) error {
	if err := t.Credential.Rejected(ctx, challenge.Credential, challenge.Response); err != nil {
		return fmt.Errorf("%w (%s)", err, challenge.Summary())
	}
	return nil
}

// withoutResending returns the reply to a request that may have run. A credential that
// the reply turns down is still renewed, for the next call.
func (t *Target) withoutResending(ctx context.Context, reply Response) (Response, error) {
	if !isAuthChallenge(reply.Response) {
		return reply, nil
	}
	if err := t.renewCredential(ctx, reply); err != nil {
		_ = reply.Body.Close()
		return Response{}, &Failure{Fate: Failed, Err: err}
	}
	return reply, nil
}

// roundTrip sends the request once, with this credential, which may be nil.
func (t *Target) roundTrip(ctx context.Context, r Request, credential *Credential) (*http.Response, error) {
	address := *r.URL
	req := (&http.Request{Method: r.Method, URL: &address, Header: r.Header}).WithContext(ctx)
	for _, part := range r.Body {
		req.ContentLength += int64(len(part))
	}
	if req.ContentLength > 0 {
		parts := r.Body
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(readerOf(parts)), nil }
		req.Body, _ = req.GetBody()
	}
	credential.Attach(req)
	r.Cookies.attach(req)
	if credential != nil && credential.Sign != nil {
		if err := credential.Sign(req, slices.Concat(r.Body...), time.Now()); err != nil {
			return nil, Fail(Refused, "the request could not be signed: %w", err)
		}
	}
	if r.Once && isSafeMethod(r.Method) {
		egress.Once(req) // The transport would otherwise repeat it by itself on a broken connection.
	}
	// This uses the transport directly, because the client's errors quote a URL that may hold the credential.
	transport := t.Client.Transport
	if credential != nil && credential.Transport != nil {
		transport = credential.Transport
	}
	resp, err := transport.RoundTrip(req)
	switch {
	case err == nil:
		r.Cookies.keep(resp)
		return resp, nil
	case egress.CertificateRefused(err):
		return nil, fmt.Errorf("%w (%w)", ErrUnauthorized, err)
	}
	return nil, Broken(ctx, err)
}

// isSafeMethod reports whether HTTP defines the method as one that only reads (RFC 9110, section 9.2.1).
func isSafeMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

func readerOf(parts [][]byte) io.Reader {
	if len(parts) == 1 {
		return bytes.NewReader(parts[0]) // The transport sends this kind of reader together with the headers.
	}
	return new(net.Buffers(slices.Clone(parts)))
}

// isAuthChallenge reports whether a reply asks for another credential: a 401, or a 403 for want of a scope (RFC 6750,
// section 3.1).
func isAuthChallenge(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized ||
		resp.StatusCode == http.StatusForbidden && strings.Contains(resp.Header.Get("Www-Authenticate"), "insufficient_scope")
}

// sameOriginRedirect returns where a 307 or 308 leads, and whether that is within the origin. The credential goes to no
// other.
func sameOriginRedirect(resp *http.Response) (*url.URL, bool) {
	if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return nil, false
	}
	next, err := Location(resp)
	return next, err == nil && weburl.SameOrigin(next, resp.Request.URL)
}

// Location returns where a redirect leads. A server behind a proxy that ends TLS often writes
// its own address with http, as when it adds a slash. Such a redirect stays on https.
func Location(resp *http.Response) (*url.URL, error) {
	to, err := resp.Location()
	if err != nil {
		return nil, err
	}
	from := resp.Request.URL
	if from.Scheme == "https" && to.Scheme == "http" && strings.EqualFold(to.Host, from.Host) {
		to.Scheme = "https"
	}
	return to, nil
}
