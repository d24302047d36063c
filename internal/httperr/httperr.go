// Package httperr is the one place that says how an error is answered over HTTP. The REST API, the
// pages, the OAuth endpoints and /v1/mcp all ask it. It must not know how any of them lays out a reply.
package httperr

import (
	"errors"
	"net/http"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/backup"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/store"
)

// An Answer is what the client is told of an error.
type Answer struct {
	// Status is the HTTP status.
	Status int
	// Code names the kind of error for programs. It is part of the REST API, and never changes.
	Code string
	// Message is the text that may be shown. It is empty for an error of no known kind, whose
	// text belongs in the log.
	Message string
}

// Of returns the answer to an error, which must not be nil.
func Of(err error) Answer {
	shown := func(status int, code string) Answer {
		return Answer{Status: status, Code: code, Message: err.Error()}
	}
	switch {
	case isAny(err, errkind.ErrUnauthenticated):
		return shown(http.StatusUnauthorized, "unauthenticated")
	case isAny(err, errkind.ErrInvalid, query.ErrBadCursor, chain.ErrNotArchive):
		return shown(http.StatusBadRequest, "invalid_request")
	case isAny(err, errkind.ErrForbidden):
		return shown(http.StatusForbidden, "forbidden")
	case isAny(err, errkind.ErrNotFound, query.ErrNoCall):
		return shown(http.StatusNotFound, "not_found")
	case isAny(err, errkind.ErrWrongMethod):
		return shown(http.StatusMethodNotAllowed, "method_not_allowed")
	case isAny(err, errkind.ErrConflict, archive.ErrKept, backup.ErrDisturbed):
		return shown(http.StatusConflict, "conflict")
	case isAny(err, errkind.ErrTooLarge, memory.ErrTooLarge):
		return shown(http.StatusRequestEntityTooLarge, "too_large")
	case isAny(err, errkind.ErrThrottled, audit.ErrAllowance, memory.ErrCallerBusy):
		return shown(http.StatusTooManyRequests, "rate_limited")
	case isAny(err, errkind.ErrUnavailable, memory.ErrOverloaded):
		return shown(http.StatusServiceUnavailable, "unavailable")
	case isAny(err, store.ErrFull):
		// The rest of the error is in the store's own words, which are not for the client.
		return Answer{Status: http.StatusServiceUnavailable, Code: "unavailable", Message: store.ErrFull.Error()}
	case isAny(err, query.ErrDamaged):
		return shown(http.StatusInternalServerError, "audit_damaged")
	}
	return Answer{Status: http.StatusInternalServerError, Code: "internal"}
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}
