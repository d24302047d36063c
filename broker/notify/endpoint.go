package notify

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"gatehouse/internal/egress"
	"gatehouse/policy/manifest"
)

const (
	// postTimeout and minSecret are as Standard Webhooks advises.
	postTimeout = 15 * time.Second
	minSecret   = 24

	// The wait after a failure doubles from firstWait to longestWait. A receiver may ask for up to longestRetryAfter.
	firstWait         = time.Second
	longestWait       = 5 * time.Minute
	longestRetryAfter = time.Hour
)

var (
	errUnset = errors.New("is not set")
	// errorCode matches Slack's reasons, such as no_service. Any other body could echo the URL.
	errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)
)

// An endpoint is a receiver with its variables read. Its URL may be a secret, so no error holds it.
type endpoint struct {
	*manifest.Receiver
	project     string
	url, secret string
	// signer is nil for Slack.
	signer *standardwebhooks.Webhook
}

// newEndpoint reads and checks a receiver's variables. Its error matches errUnset if one is not set.
func newEndpoint(m *manifest.Manifest, r *manifest.Receiver) (e *endpoint, err error) {
	e = &endpoint{Receiver: r, project: m.Project, url: r.URL}
	if r.URLEnv != "" {
		e.url, err = readVariable(r.URLEnv)
		if err != nil {
			return nil, err
		}
		if !isWebAddress(e.url) {
			return nil, fmt.Errorf("the variable %s does not hold a web address: set it to the whole URL, from https:// on", r.URLEnv)
		}
	}
	if r.SecretEnv == "" {
		return e, nil
	}
	e.secret, err = readVariable(r.SecretEnv)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(e.secret, "whsec_"))
	if err != nil || len(key) < minSecret {
		return nil, fmt.Errorf("the variable %s does not hold a signing secret of %d bytes or more in base64: "+
			"set it to whsec_ followed by the output of `openssl rand -base64 32`", r.SecretEnv, minSecret)
	}
	e.signer, err = standardwebhooks.NewWebhookRaw(key)
	return e, err
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
}

func readVariable(name string) (string, error) {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", fmt.Errorf("the variable %s %w", name, errUnset)
	}
	return value, nil
}

// A failure is an attempt that did not deliver.
type failure struct {
	// status is 0 where there was no answer.
	status int
	// cause is for the log, and holds neither the URL nor any free text from the receiver.
	cause string
	// retryAfter is how long the receiver asked us to wait, or 0.
	retryAfter time.Duration
}

// post makes one attempt, and returns nil for a 2xx. A redirect is a failure.
// id is the same at every attempt, so that a webhook's receiver can drop a repeat.
func (e *endpoint) post(ctx context.Context, guard *egress.Guard, id string, body []byte) *failure {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return unanswered(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if e.signer != nil {
		now := time.Now()
		signature, err := e.signer.Sign(id, now, body)
		if err != nil {
			return unanswered(err)
		}
		req.Header.Set(standardwebhooks.HeaderWebhookID, id)
		req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	resp, err := guard.Client(egress.Scope{Declared: []string{e.url}}).Do(req)
	if err != nil {
		return unanswered(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // A body that cannot be read does not change the status.
	if resp.StatusCode/100 == 2 {
		return nil
	}
	f := &failure{
		status:     resp.StatusCode,
		cause:      "HTTP " + strconv.Itoa(resp.StatusCode),
		retryAfter: retryAfter(resp.Header.Get("Retry-After")),
	}
	code := bytes.TrimSpace(answer)
	if errorCode.Match(code) {
		f.cause += " " + string(code)
	}
	return f
}

func unanswered(err error) *failure {
	return &failure{cause: egress.WithoutURL(err).Error()}
}

// retryAfter reads a Retry-After header, which is a number of seconds or a date (RFC 9110, section 10.2.3).
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}

// nextAttempt is when to try again, given the number of failures before this one.
func (f *failure) nextAttempt(earlierFailures int) time.Time {
	wait := min(firstWait<<min(earlierFailures, 20), longestWait)
	wait -= rand.N(wait / 4) //nolint:gosec // jitter
	return time.Now().Add(max(wait, min(f.retryAfter, longestRetryAfter)))
}
