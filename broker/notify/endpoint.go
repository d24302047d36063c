package notify

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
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

func newEndpoint(m *manifest.Manifest, r *manifest.Receiver) (e *endpoint, err error) {
	e = &endpoint{Receiver: r, project: m.Project, url: r.URL}
	if r.URLEnv != "" {
		if e.url, err = variable(r.URLEnv); err != nil {
			return nil, err
		}
		if u, err := url.Parse(e.url); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
			return nil, fmt.Errorf("the variable %s does not hold a web address: set it to the whole URL, from https:// on", r.URLEnv)
		}
	}
	if r.SecretEnv == "" {
		return e, nil
	}
	if e.secret, err = variable(r.SecretEnv); err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(e.secret, "whsec_"))
	if err != nil || len(key) < minSecret {
		return nil, fmt.Errorf(
			"the variable %s does not hold a signing secret of %d bytes or more in base64: set it to whsec_ followed by the output of `openssl rand -base64 32`",
			r.SecretEnv,
			minSecret,
		)
	}
	e.signer, err = standardwebhooks.NewWebhookRaw(key)
	return e, err
}

func variable(name string) (string, error) {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", fmt.Errorf("the variable %s %w", name, errUnset)
	}
	return value, nil
}

// A failure is an attempt that did not deliver.
type failure struct {
	// status is 0 where there was no answer.
	status     int
	cause      string
	retryAfter time.Duration
}

// post makes one attempt, and returns nil for a 2xx. A redirect is a failure.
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
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the status is what counts
	if resp.StatusCode/100 == 2 {
		return nil
	}
	f := &failure{
		status:     resp.StatusCode,
		cause:      "HTTP " + strconv.Itoa(resp.StatusCode),
		retryAfter: retryAfter(resp.Header.Get("Retry-After")),
	}
	if code := bytes.TrimSpace(answer); errorCode.Match(code) {
		f.cause += " " + string(code)
	}
	return f
}

func unanswered(err error) *failure {
	return &failure{cause: egress.WithoutURL(err).Error()}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}
