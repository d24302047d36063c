package egress

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"gatehouse/internal/weburl"
)

const maxRedirects = 10

// redirectError is a failure after the first request was answered.
type redirectError struct{ error }

func (e redirectError) Error() string { return "after a redirect: " + e.error.Error() }
func (e redirectError) Unwrap() error { return e.error }

// Follow sends req with a Guard's client and follows redirects. Once one leaves
// the first origin, none of the request's headers are sent but Accept. It is an
// error if the redirect would take a body or a write there, or drop TLS.
func Follow(c *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := c.Do(req)
	if err != nil {
		return nil, err
	}
	for hops := 0; isRedirect(resp); hops++ {
		_ = resp.Body.Close()
		if hops == maxRedirects {
			return nil, redirectError{fmt.Errorf("still redirected after %d hops", maxRedirects)}
		}
		if req, err = redirectedRequest(req, resp); err != nil {
			return nil, redirectError{err}
		}
		if resp, err = c.Do(req); err != nil {
			return nil, redirectError{err}
		}
	}
	return resp, nil
}

func isRedirect(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Header.Get("Location") != ""
	}
	return false
}

// redirectedRequest returns the request that resp asks for in place of req.
func redirectedRequest(req *http.Request, resp *http.Response) (*http.Request, error) {
	target, err := resp.Location()
	if err != nil {
		return nil, err
	}
	if req.URL.Scheme == "https" && target.Scheme != "https" {
		return nil, fmt.Errorf("refused to leave https for %s://%s", target.Scheme, target.Host)
	}
	next := req.Clone(req.Context())
	next.URL = target
	next.Host = ""
	_, once := req.Body.(emptyBody)
	switch {
	case becomesGet(req.Method, resp.StatusCode):
		next.Method = http.MethodGet
		next.Body = nil
		next.GetBody = nil
		next.ContentLength = 0
		next.Header.Del("Content-Type")
	case req.GetBody != nil:
		if next.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	case req.Body != nil && req.Body != http.NoBody && !once:
		return nil, errors.New("the request's body cannot be sent again")
	}
	if weburl.SameOrigin(req.URL, target) {
		return next, nil
	}
	if next.Method != http.MethodGet && next.Method != http.MethodHead || next.ContentLength != 0 {
		return nil, fmt.Errorf("refused to send the %s on to another origin, %s://%s; "+
			"if that is the right address, use it in the manifest", req.Method, target.Scheme, target.Host)
	}
	next.Header = http.Header{}
	accept, ok := req.Header["Accept"]
	if ok {
		next.Header["Accept"] = accept
	}
	return next, nil
}

// becomesGet reports whether a redirect changes the method to GET (RFC 9110, section 15.4).
func becomesGet(method string, status int) bool {
	if status == http.StatusSeeOther {
		return method != http.MethodHead
	}
	return method == http.MethodPost && (status == http.StatusMovedPermanently || status == http.StatusFound)
}

// WithoutURL returns the cause of a client's error, which itself quotes the whole URL and any key in it.
func WithoutURL(err error) error {
	quoting, ok := errors.AsType[*url.Error](err)
	if ok {
		return quoting.Err
	}
	return err
}
