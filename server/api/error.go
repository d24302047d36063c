package api

import (
	"errors"
	"net/http"

	"gatehouse/internal/audit"
	"gatehouse/internal/backup"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/store"
	"gatehouse/server/flow"
)

// Failure is the body of every error.
type Failure struct {
	Error Problem `json:"error"`
}

// A Problem has a Code for programs, which is stable, and a Message for people.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// The kinds of refusal that auth and the broker have no word for.
var (
	errMethod   = errors.New("method not allowed")
	errTooLarge = errors.New("too large")
)

// failure maps an error to HTTP. One of no known kind is logged, and not shown.
func (a *API) failure(r *http.Request, err error) (int, Failure) {
	shown := func(code string) Failure { return Failure{Problem{code, err.Error()}} }
	switch {
	case errors.Is(err, errkind.ErrUnauthenticated):
		return http.StatusUnauthorized, shown("unauthenticated")
	case errors.Is(err, errkind.ErrInvalid),
		errors.Is(err, audit.ErrBadCursor),
		errors.Is(err, audit.ErrNotArchive):
		return http.StatusBadRequest, shown("invalid_request")
	case errors.Is(err, errkind.ErrForbidden):
		return http.StatusForbidden, shown("forbidden")
	case errors.Is(err, errkind.ErrNotFound), errors.Is(err, audit.ErrNoCall):
		return http.StatusNotFound, shown("not_found")
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed, shown("method_not_allowed")
	case errors.Is(err, errkind.ErrConflict), errors.Is(err, audit.ErrKept), errors.Is(err, backup.ErrDisturbed):
		return http.StatusConflict, shown("conflict")
	case errors.Is(err, errTooLarge), errors.Is(err, memory.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, shown("too_large")
	case errors.Is(err, errkind.ErrThrottled), errors.Is(err, audit.ErrAllowance), errors.Is(err, memory.ErrCallerBusy):
		return http.StatusTooManyRequests, shown("rate_limited")
	case errors.Is(err, errkind.ErrUnavailable), errors.Is(err, memory.ErrOverloaded):
		return http.StatusServiceUnavailable, shown("unavailable")
	case errors.Is(err, store.ErrFull):
		return http.StatusServiceUnavailable, Failure{Problem{"unavailable", store.ErrFull.Error()}}
	case errors.Is(err, audit.ErrDamaged):
		return http.StatusInternalServerError, shown("audit_damaged")
	}
	if r.Context().Err() == nil {
		a.opts.Log.Error().Err(err).Str("route", r.Pattern).Msg("an API request failed")
	}
	return http.StatusInternalServerError, Failure{
		Problem{"internal", "Gatehouse could not finish the request: try again; its log has the cause"},
	}
}

func (a *API) writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, body := a.failure(r, err)
	switch {
	case memory.Busy(err):
		w.Header().Set("Retry-After", flow.RetryAfter)
	case status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="gatehouse"`)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "60")
	}
	writeJSON(w, status, body)
}
