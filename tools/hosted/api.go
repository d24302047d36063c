package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// requestTimeout bounds each request that is not a tool's call.
const requestTimeout = 20 * time.Second

// Key reads one of the project's keys from the environment. What says which, for its error.
func Key(variable, what string) (string, error) {
	key := strings.TrimSpace(os.Getenv(variable))
	switch {
	case key == "":
		return "", fmt.Errorf("%s is not set; put %s in it, in Gatehouse's environment", variable, what)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
		return "", fmt.Errorf("%s holds a space or a sign that no key has; put only %s in it", variable, what)
	}
	return key, nil
}

// Address is the vendor's usual address, unless a variable gives another. Only the
// environment can, so that whoever edits the manifest cannot have the keys sent elsewhere.
func Address(variable, usual string) (*url.URL, error) {
	address := cmp.Or(strings.TrimSpace(os.Getenv(variable)), usual)
	if !isWebAddress(address) {
		return nil, fmt.Errorf("%s is not a web address; write it like %s, or unset it", variable, usual)
	}
	return url.Parse(strings.TrimRight(address, "/"))
}

// An API is a vendor's REST API, as one target reaches it.
type API struct {
	// Target has the project's credential.
	Target *tools.Target
	Base   *url.URL
}

// NewAPI returns the API at base, reached with this credential and these headers.
func NewAPI(t *tools.Target, base *url.URL, credential tools.CredentialSource, headers map[string]string) API {
	target := *t
	connector := *t.Connector
	target.Connector = &connector
	target.Credential = credential
	connector.Headers = headers
	return API{Target: &target, Base: base}
}

// Send makes a request. Path is escaped, and may have a query. A body, unless it is nil, is sent as JSON.
func (a API) Send(ctx context.Context, method, path string, body any) (tools.Response, error) {
	address, err := url.Parse(a.Base.String() + path)
	if err != nil {
		return tools.Response{}, tools.Fail(tools.Refused, "its address is not valid: %w", err)
	}
	r := tools.Request{Method: method, URL: address, Header: http.Header{"Accept": {"application/json"}}}
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
		r.Body = [][]byte{rawjson.Marshal(body)}
	}
	return a.Target.Send(ctx, r)
}

// A StatusError is the API's refusal of a request.
type StatusError struct {
	Status  int
	Summary string
}

func (e *StatusError) Error() string { return "it answered " + e.Summary }

func notFound(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Status == http.StatusNotFound
}

// Ask is Send for a request that runs no tool. It reads the answer into reply, unless that is nil.
func (a API) Ask(ctx context.Context, method, path string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := a.Send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w (%s)", tools.ErrUnauthorized, resp.Summary())
	case resp.StatusCode/100 != 2:
		return &StatusError{Status: resp.StatusCode, Summary: resp.Summary()}
	case reply == nil:
		return nil
	}
	raw, err := a.Target.ReadBody(ctx, resp)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(resp.Credential.Blank(raw), reply); err != nil {
		return fmt.Errorf("its answer to %s %s is not the JSON that its API documents", method, resp.Request.URL.Path)
	}
	return nil
}
