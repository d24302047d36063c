package oauthserver

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/errkind"
	"gatehouse/internal/httperr"
)

const maxDescription = 500

// An oauthError is a refusal in the form of RFC 6749, section 5.2.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *oauthError) Error() string { return e.Description }
func (e *oauthError) Unwrap() error { return errkind.ErrInvalid }

// oauthErrorf keeps the description short, and within the characters that RFC 6749, section 5.2, allows there.
func oauthErrorf(code, format string, args ...any) *oauthError {
	description := strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r < ' ' || r > '~' || r == '\\':
			return '?'
		}
		return r
	}, fmt.Sprintf(format, args...))
	return &oauthError{Code: code, Description: description[:min(len(description), maxDescription)]}
}

// writeError answers a client with err. The text of an unexpected error goes only to the log.
func (s *Server) writeError(w http.ResponseWriter, err error) {
	refusal, isRefusal := errors.AsType[*oauthError](err)
	switch {
	case isRefusal && refusal.Code == "invalid_client":
		w.Header().Set("WWW-Authenticate", `Basic realm="gatehouse"`)
		writeJSON(w, http.StatusUnauthorized, refusal)
	case isRefusal:
		writeJSON(w, http.StatusBadRequest, refusal)
	case errors.Is(err, errkind.ErrThrottled), errors.Is(err, errkind.ErrUnavailable):
		w.Header().Set("Retry-After", "60")
		writeJSON(w, httperr.Of(err).Status, oauthErrorf("temporarily_unavailable", "%v", err))
	default:
		s.log.Error().Err(err).Msg("an OAuth request failed")
		failure := oauthErrorf("server_error", "Gatehouse could not finish the request: try again; its log has the cause")
		writeJSON(w, http.StatusInternalServerError, failure)
	}
}

// writeJSON forbids caching, as RFC 6749, section 5.1, requires of any reply that holds a token.
func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // This fails only when the client has gone.
}
