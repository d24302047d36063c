package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/egress"
	"gatehouse/internal/rawjson"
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

// A Response is the answer, with the credential that earned it, for blanking.
type Response struct {
	*http.Response
	Credential *Credential
	// Redirected is set where this answers a request that a redirect led to.
	Redirected bool
}

const maxRedirects = 5

// Send makes the request with the connector's headers and the account's
// credential. It tries once more if the credential can be renewed, and follows
// a 307 or 308 within the origin; both mean that nothing was done, unless r.Handled says otherwise.
func (t *Target) Send(ctx context.Context, r Request) (Response, error) {
	traces.ToHeader(ctx, r.Header)
	for name, value := range t.Connector.Headers {
		r.Header.Set(name, value)
	}
	cookies := r.Header["Cookie"]
	for redirects, renewed := 0, false; ; {
		credential, err := t.Credential.Credential(ctx)
		if err != nil {
			return Response{}, err
		}
		resp, err := t.do(ctx, r, credential)
		if err != nil {
			return Response{}, err
		}
		reply := Response{Response: resp, Credential: credential, Redirected: redirects > 0}
		next, moved := sameOriginRedirect(resp)
		switch {
		case (moved || challenged(resp)) && r.Handled != nil && r.Handled(reply.Peek(MaxErrorBody)):
			return t.withoutResending(ctx, reply)
		case moved && redirects < maxRedirects:
			redirects++
			if r, err = r.Redirected(next, Refused); err != nil {
				_ = resp.Body.Close()
				return Response{}, err
			}
		case !challenged(resp):
			return reply, nil
		case renewed:
			defer resp.Body.Close()
			return Response{}, fmt.Errorf("%w (%s)", ErrUnauthorized, reply.Summary())
		default:
			if err := t.Credential.Rejected(ctx, credential, resp); err != nil {
				defer resp.Body.Close()
				return Response{}, fmt.Errorf("%w (%s)", err, reply.Summary())
			}
			renewed = true
		}
		_ = resp.Body.Close()
		r.Header = r.Header.Clone() // the transport may still be reading the last one
		r.Header["Cookie"] = cookies
	}
}

// withoutResending returns the reply to a request that may have run. A credential that
// the reply turns down is still renewed, for the next call.
func (t *Target) withoutResending(ctx context.Context, reply Response) (Response, error) {
	if !challenged(reply.Response) {
		return reply, nil
	}
	if err := t.Credential.Rejected(ctx, reply.Credential, reply.Response); err != nil {
		defer reply.Body.Close()
		return Response{}, Fail(Failed, "%w (%s)", err, reply.Summary())
	}
	return reply, nil
}

// MaxErrorBody is how much is read of a reply with an error status, to tell what it means.
const MaxErrorBody = 1 << 20

// Peek returns up to size bytes of the body, and leaves them to be read again.
func (r Response) Peek(size int64) []byte {
	start, _ := io.ReadAll(io.LimitReader(r.Body, size)) // the next reader meets the same error
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	return start
}

func (t *Target) do(ctx context.Context, r Request, credential *Credential) (*http.Response, error) {
	address := *r.URL
	req := (&http.Request{Method: r.Method, URL: &address, Header: r.Header}).WithContext(ctx)
	for _, part := range r.Body {
		req.ContentLength += int64(len(part))
	}
	if parts := r.Body; req.ContentLength > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(readerOf(parts)), nil }
		req.Body, _ = req.GetBody()
	}
	credential.Attach(req)
	if credential != nil && credential.Sign != nil {
		if err := credential.Sign(req, slices.Concat(r.Body...), time.Now()); err != nil {
			return nil, Fail(Refused, "the request could not be signed: %w", err)
		}
	}
	if r.Once && slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, r.Method) {
		egress.Once(req)
	}
	// The transport, not the client: its errors would quote a URL that may hold the credential.
	transport := t.Client.Transport
	if credential != nil && credential.Transport != nil {
		transport = credential.Transport
	}
	resp, err := transport.RoundTrip(req)
	switch {
	case err == nil:
		return resp, nil
	case egress.CertificateRefused(err):
		return nil, fmt.Errorf("%w (%w)", ErrUnauthorized, err)
	}
	return nil, Broken(ctx, err)
}

func readerOf(parts [][]byte) io.Reader {
	if len(parts) == 1 {
		return bytes.NewReader(parts[0]) // which the transport knows it can send together with the headers
	}
	return new(net.Buffers(slices.Clone(parts)))
}

func challenged(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized ||
		resp.StatusCode == http.StatusForbidden && strings.Contains(resp.Header.Get("Www-Authenticate"), "insufficient_scope")
}

func sameOriginRedirect(resp *http.Response) (*url.URL, bool) {
	if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return nil, false
	}
	next, err := resp.Location()
	return next, err == nil && weburl.SameOrigin(next, resp.Request.URL)
}

// Broken classifies an error from sending a request or reading its reply.
func Broken(ctx context.Context, err error) error {
	switch {
	case egress.NotSent(err):
		return Fail(Refused, "it could not be reached: %w", err)
	case ctx.Err() != nil:
		return Interrupted(ctx)
	}
	return Fail(Dropped, "the connection broke before it answered: %w", err)
}

// Interrupted is the failure of a call whose context ended while it was out.
func Interrupted(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, context.DeadlineExceeded) {
		return Fail(Unsure, "it did not answer in time (%w)", cause)
	}
	return Fail(Unsure, "the call was cancelled before it answered (%w)", context.Canceled)
}

// StatusLine words the status in HTTP's own words, and not the server's.
func (r Response) StatusLine() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.StatusCode, http.StatusText(r.StatusCode)))
}

// Summary reads the start of an error reply, and words it in one line.
func (r Response) Summary() string {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 16<<10))
	return r.Describe(body)
}

// Describe words an error reply whose body has been read.
func (r Response) Describe(body []byte) string {
	summary := r.StatusLine()
	if to, err := r.Location(); err == nil {
		summary += ", which leads to " + r.Credential.BlankText(weburl.Origin(to)+to.Path) + "; put that address in the manifest if it is right"
	}
	if wait := r.Header.Get("Retry-After"); wait != "" {
		summary += ", Retry-After: " + rawjson.Cut(r.Credential.BlankText(wait), 40)
	}
	if text := Excerpt(r.Credential.Blank(body)); text != "" {
		summary += ": " + text
	}
	return summary
}

// Excerpt is the start of a downstream's text, on one line.
func Excerpt(text []byte) string {
	start := strings.ToValidUTF8(string(text[:min(len(text), 2000)]), "?")
	return rawjson.Cut(strings.Join(strings.Fields(start), " "), 300)
}

// Fate says what an error status tells of the request. It is Refused only for a status
// whose meaning is that the request was not taken up.
func (r Response) Fate() Fate {
	const clientClosedRequest = 499 // nginx's, and gRPC gateways' for a cancelled call
	switch r.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Dropped // some proxies say 503 too when the server hangs up on a request that it has read
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
		http.StatusMethodNotAllowed, http.StatusProxyAuthRequired, http.StatusLengthRequired, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusTooEarly,
		http.StatusUpgradeRequired, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge, http.StatusNotImplemented:
		return Refused
	case http.StatusSeeOther:
		return Unsure
	case http.StatusRequestTimeout, clientClosedRequest:
		return Unsure // many servers say these of a handler that is still running
	}
	if r.StatusCode >= http.StatusInternalServerError {
		return Unsure
	}
	return Failed
}
