package onboard

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"gatehouse/internal/egress"
	"gatehouse/internal/weburl"
)

const (
	// answerTimeout is how long a server has to answer, and inquiryTimeout bounds it all, with a large spec's download.
	answerTimeout  = 10 * time.Second
	inquiryTimeout = time.Minute
)

// within returns a context that ends after d, with a cause that [wasSlow] recognises.
func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, tooSlow(d))
}

// A tooSlow is the error of a server that did not answer in that time.
type tooSlow time.Duration

func (d tooSlow) Error() string {
	return fmt.Sprintf("it did not answer within %v: check the address, and that the server is up", time.Duration(d))
}

func wasSlow(err error) bool {
	_, slow := errors.AsType[tooSlow](err)
	return slow
}

// maxReply bounds a reply that cannot be a spec, in bytes.
const maxReply = 1 << 20

// A reply is a response whose body has been read and closed. The body of an event stream is left unread.
type reply struct {
	*http.Response
	body []byte
}

func (r *reply) hasType(mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), mediaType)
}

func (r *reply) redirects() bool { return r.StatusCode/100 == 3 && r.Header.Get("Location") != "" }

// fetch gets the address. It takes what is behind a redirect only if a provider would: a spec, or a stream at the same origin.
func (q *inquiry) fetch(ctx context.Context) (*reply, error) {
	page, err := q.send(ctx, http.MethodGet, "", q.prober.MaxSpec, false)
	if err != nil || !page.redirects() || q.Provider != "" {
		return page, err
	}
	end, err := q.send(ctx, http.MethodGet, "", q.prober.MaxSpec, true)
	if err == nil && end.StatusCode == http.StatusOK {
		provider, _ := q.readDocument(end.Request.URL.Path, end.body)
		isOwnStream := weburl.SameOrigin(end.Request.URL, page.Request.URL) && end.hasType("text/event-stream")
		if provider != "" || isOwnStream {
			return end, nil
		}
	}
	return page, nil
}

// send makes one request to the source, and reads no more than limit bytes of the reply. A longer reply
// to a GET is an error, since it may be a spec. After a POST, its status and headers are enough.
func (q *inquiry) send(ctx context.Context, method, body string, limit int64, followRedirects bool) (*reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := http.NewRequestWithContext(ctx, method, q.source, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.8")
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	client := q.prober.Client(q.project, q.connector())
	do := client.Do
	if followRedirects {
		do = func(req *http.Request) (*http.Response, error) { return egress.Follow(client, req) }
	}
	// Only the wait for the headers is this short, because a large spec may take longer to download.
	timer := time.AfterFunc(answerTimeout, func() { cancel(tooSlow(answerTimeout)) })
	resp, err := do(req)
	timer.Stop()
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	defer resp.Body.Close()
	r := &reply{Response: resp}
	if r.hasType("text/event-stream") {
		return r, nil
	}
	r.body, err = egress.ReadAll(resp.Body, resp.ContentLength, limit)
	overLimit := errors.Is(err, egress.ErrTooLarge)
	if overLimit && method == http.MethodGet {
		return nil, tooLarge(limit)
	}
	if err != nil && !overLimit {
		return nil, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	return r, nil
}

// unreachable says why a request got no reply, and how to fix that.
func unreachable(err error) error {
	err = egress.WithoutURL(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, egress.ErrPrivate):
		return err
	case untrusted:
		return fmt.Errorf("its certificate is not trusted (%w): check the host's name, "+
			"and for a private authority name its certificate in SSL_CERT_FILE", err)
	case notTLS:
		return errors.New("it does not speak TLS: check the port, or use http:// if it is on your own machine")
	case unknownHost:
		return fmt.Errorf("its host was not found (%w): check the spelling", err)
	}
	return fmt.Errorf("it could not be reached (%w): check the host and the port, and that the server is running", err)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is %w: the limit for a spec is %d MiB", egress.ErrTooLarge, limit>>20)
}
