package auth

import (
	"errors"
	"net/http"

	"gatehouse/internal/audit"
	"gatehouse/internal/store"
)

// The kinds of refusal. An error that matches one of them under [errors.Is] has
// a text written for the person who asked; any other is for the log.
var (
	ErrInvalid         = errors.New("invalid request")
	ErrUnauthenticated = errors.New("not signed in")
	ErrForbidden       = errors.New("not allowed")
	ErrNotFound        = errors.New("not found")
	ErrThrottled       = errors.New("too many attempts")
	// ErrUnavailable means that the identity provider cannot say now. Trying later may work.
	ErrUnavailable = errors.New("the identity provider does not answer")
)

// Status is the HTTP status for an error from this package. Unless it is 500, the
// error's text may be shown.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, ErrThrottled), errors.Is(err, audit.ErrAllowance):
		return http.StatusTooManyRequests
	case errors.Is(err, ErrUnavailable), errors.Is(err, store.ErrFull):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
