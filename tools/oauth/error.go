package oauth

import (
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"

	"gatehouse/tools"
)

// An Error is a failure on the downstream's side or in its settings. Its text
// holds no secret, and may be shown to whoever is connecting.
type Error struct {
	// Code is the server's own error code (RFC 6749, section 5.2). It is empty if there was none, or if trying later may work.
	Code string
	text string
}

func (e *Error) Error() string { return e.text }

func failf(format string, args ...any) *Error { return &Error{text: fmt.Sprintf(format, args...)} }

// tokenError words a failed request to the token endpoint, without the secrets that were sent.
func tokenError(err error, secrets []string) *Error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return failf("its token endpoint gave no token (%s)", tools.Excerpt([]byte(redact(err.Error(), secrets))))
	}
	status := refusal.Response.StatusCode
	description := refusal.ErrorDescription
	if refusal.ErrorCode == "" {
		description = string(refusal.Body)
	}
	failure := failf("its token endpoint answered %s (HTTP %d)", quote(refusal.ErrorCode, description, secrets...), status)
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		failure.Code = refusal.ErrorCode
	}
	return failure
}

// quote returns a server's own words in quotation marks, on one line and without the secrets.
func quote(code, description string, secrets ...string) string {
	if code != "" && description != "" {
		code += ": "
	}
	return "“" + tools.Excerpt([]byte(redact(code+description, secrets))) + "”"
}

// redact returns text with each of the secrets hidden.
func redact(text string, secrets []string) string {
	return tools.NewCredential("", "", "", secrets...).BlankText(text)
}
