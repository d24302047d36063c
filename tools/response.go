package tools

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/weburl"
)

// A Response is a downstream's answer, with the credential that its request carried, so that an echo of that can be blanked.
type Response struct {
	*http.Response
	Credential *Credential
	// Redirected is set where this answers a request that a redirect led to.
	Redirected bool
}

// MaxErrorBody is how much is read of a reply with an error status, to tell what it means.
const MaxErrorBody = 1 << 20

// Peek returns up to size bytes of the body, and leaves them to be read again.
func (r Response) Peek(size int64) []byte {
	start, _ := io.ReadAll(io.LimitReader(r.Body, size)) // The next reader meets the same error.
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	return start
}

// StatusLine returns the status with HTTP's own reason phrase, since the server's could say anything.
func (r Response) StatusLine() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.StatusCode, http.StatusText(r.StatusCode)))
}

// Summary reads the start of an error reply, and describes it in one line.
func (r Response) Summary() string {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 16<<10))
	return r.Describe(body)
}

// Describe is Summary for a reply whose body has been read already.
func (r Response) Describe(body []byte) string {
	summary := r.StatusLine()
	if to, err := r.Location(); err == nil {
		address := r.Credential.BlankText(weburl.Origin(to) + to.Path)
		summary += ", which leads to " + address + "; put that address in the manifest if it is right"
	}
	wait := r.Header.Get("Retry-After")
	if wait != "" {
		summary += ", Retry-After: " + rawjson.Cut(r.Credential.BlankText(wait), 40)
	}
	text := Excerpt(r.Credential.Blank(body))
	if text != "" {
		summary += ": " + text
	}
	return summary
}

// Excerpt returns the start of a downstream's text, on one line.
func Excerpt(text []byte) string {
	start := strings.ToValidUTF8(string(text[:min(len(text), 2000)]), "?")
	return rawjson.Cut(strings.Join(strings.Fields(start), " "), 300)
}

// Fate says what an error status tells of the request. It is Refused only for a status
// whose meaning is that the request was not taken up.
func (r Response) Fate() Fate {
	const clientClosedRequest = 499 // Nginx and gRPC gateways use this for a cancelled call.
	switch r.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Dropped // Some proxies say 503 too when the server hangs up on a request that it has read.
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
		http.StatusMethodNotAllowed, http.StatusProxyAuthRequired, http.StatusLengthRequired, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusTooEarly,
		http.StatusUpgradeRequired, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge, http.StatusNotImplemented:
		return Refused
	case http.StatusSeeOther:
		return Unsure // This is the usual answer to a POST that has worked (RFC 9110, section 15.4.4).
	case http.StatusRequestTimeout, clientClosedRequest:
		return Unsure // Many servers say these of a handler that is still running.
	}
	if r.StatusCode >= http.StatusInternalServerError {
		return Unsure
	}
	return Failed
}
