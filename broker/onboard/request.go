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
	// answerPatience is how long a server has to answer, and wholePatience bounds it all, with a large spec's download.
	answerPatience = 10 * time.Second
	wholePatience  = time.Minute
)

func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, tooSlow(d))
}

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

// A reply has been read, unless it is an event stream.
type reply struct {
	*http.Response
	body []byte
}

func (r *reply) is(media string) bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), media)
}

func (r *reply) redirects() bool { return r.StatusCode/100 == 3 && r.Header.Get("Location") != "" }

// fetch gets the address. It takes what is behind a redirect only if a provider would: a spec, or a stream at the same origin.
func (q *inquiry) fetch(ctx context.Context) (*reply, error) {
	page, err := q.send(ctx, http.MethodGet, "", q.prober.MaxSpec, false)
	if err != nil || !page.redirects() || q.Provider != "" {
		return page, err
	}
	if end, err := q.send(ctx, http.MethodGet, "", q.prober.MaxSpec, true); err == nil && end.StatusCode == http.StatusOK {
		if provider, _ := q.readDocument(
			end.Request.URL.Path,
			end.body,
		); provider != "" ||
			weburl.SameOrigin(end.Request.URL, page.Request.URL) && end.is("text/event-stream") {
			return end, nil
		}
	}
	return page, nil
}

// send makes one request, and reads no more than limit bytes of the reply.
func (q *inquiry) send(ctx context.Context, method, body string, limit int64, follow bool) (*reply, error) {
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
	if follow {
		do = func(req *http.Request) (*http.Response, error) { return egress.Follow(client, req) }
	}
	patience := time.AfterFunc(answerPatience, func() { cancel(tooSlow(answerPatience)) })
	resp, err := do(req)
	patience.Stop()
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	defer resp.Body.Close()
	r := &reply{Response: resp}
	if r.is("text/event-stream") {
		return r, nil
	}
	r.body, err = egress.ReadAll(resp.Body, resp.ContentLength, limit)
	if errors.Is(err, egress.ErrTooLarge) && method == http.MethodGet {
		return nil, tooLarge(limit)
	} else if err != nil && !errors.Is(err, egress.ErrTooLarge) {
		return nil, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	return r, nil
}

// unreachable gives the mend for a request that got no reply.
func unreachable(err error) error {
	err = egress.WithoutURL(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	_, unknown := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, egress.ErrPrivate):
		return err
	case untrusted:
		return fmt.Errorf(
			"its certificate is not trusted (%w): check the host's name, and for a private authority name its certificate in SSL_CERT_FILE",
			err,
		)
	case plain:
		return errors.New("it does not speak TLS: check the port, or use http:// if it is on your own machine")
	case unknown:
		return fmt.Errorf("its host was not found (%w): check the spelling", err)
	}
	return fmt.Errorf("it could not be reached (%w): check the host and the port, and that the server is running", err)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is %w: the limit for a spec is %d MiB", egress.ErrTooLarge, limit>>20)
}
