package auth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/errkind"
	"gatehouse/internal/httperr"
)

// The OAuth endpoints that pages and the command line refer to.
const (
	AuthorizePath = "/oauth/authorize"
	TokenPath     = "/oauth/token"
	RevokePath    = "/oauth/revoke"
	MetadataPath  = "/.well-known/oauth-authorization-server"
)

const (
	mcpPath              = "/v1/mcp"
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	registerPath         = "/oauth/register"

	maxBody = 64 << 10
)

// oauthError is an error in the words of RFC 6749, section 5.2.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *oauthError) Error() string { return e.Description }
func (e *oauthError) Unwrap() error { return errkind.ErrInvalid }

func oauthErrorf(code, format string, args ...any) *oauthError {
	return &oauthError{code, description(fmt.Sprintf(format, args...))}
}

// description keeps text short and within the characters that RFC 6749 allows
// in error_description.
func description(text string) string {
	const limit = 500
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r < ' ' || r > '~' || r == '\\':
			return '?'
		}
		return r
	}, text)
	return text[:min(len(text), limit)]
}

// An endpoint answers a request that needs no token with a JSON body.
type endpoint func(*http.Request) (status int, body any, err error)

func (s *Service) handler(serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.Admit(r); err != nil {
			s.writeError(w, err)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		status, body, err := serve(r)
		if err != nil {
			s.writeError(w, err)
			return
		}
		writeJSON(w, status, body)
	})
}

func (s *Service) writeError(w http.ResponseWriter, err error) {
	known, ok := errors.AsType[*oauthError](err)
	switch {
	case ok && known.Code == "invalid_client":
		w.Header().Set("WWW-Authenticate", `Basic realm="gatehouse"`)
		writeJSON(w, http.StatusUnauthorized, known)
	case ok:
		writeJSON(w, http.StatusBadRequest, known)
	case errors.Is(err, errkind.ErrThrottled), errors.Is(err, errkind.ErrUnavailable):
		w.Header().Set("Retry-After", "60")
		writeJSON(w, httperr.Of(err).Status, oauthErrorf("temporarily_unavailable", "%v", err))
	default:
		s.opts.Log.Error().Err(err).Msg("an OAuth request failed")
		writeJSON(
			w,
			http.StatusInternalServerError,
			oauthErrorf("server_error", "Gatehouse could not finish the request: try again; its log has the cause"),
		)
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // fails only when the client has gone
}

// checkRepeats refuses a parameter that is given twice (RFC 6749, section 3.1).
// Only resource may be (RFC 8707).
func checkRepeats(params url.Values) *oauthError {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return oauthErrorf("invalid_request", "the parameter %q is given more than once", name)
		}
	}
	return nil
}
