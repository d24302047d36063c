package auth

import (
	"errors"
	"net/http"

	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
)

// Status is the HTTP status for an error from this package. Unless it is 500, the
// error's text may be shown.
func Status(err error) int {
	switch {
	case errors.Is(err, errkind.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, errkind.ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, errkind.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, errkind.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errkind.ErrThrottled), errors.Is(err, audit.ErrAllowance):
		return http.StatusTooManyRequests
	case errors.Is(err, errkind.ErrUnavailable), errors.Is(err, store.ErrFull):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
