// Package errkind has the kinds of refusal that every layer shares, and makes errors of those kinds.
//
// An error that matches one of the kinds under [errors.Is] has a text that was written for whoever
// asked, and may be shown to them. Any other error is for the log. The package must not know
// which layer refuses, nor how the refusal reaches the caller.
package errkind

import (
	"errors"
	"fmt"
)

// The kinds of refusal.
var (
	// ErrInvalid means that the request is malformed, and would fail again if it were repeated.
	ErrInvalid = errors.New("invalid request")
	// ErrUnauthenticated means that the request has no credential, or one that is not accepted.
	ErrUnauthenticated = errors.New("not signed in")
	// ErrForbidden means that the caller is known, but may not do this.
	ErrForbidden = errors.New("not allowed")
	// ErrNotFound means that the thing does not exist, or that the caller may not know of it.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the thing is no longer in a state that allows this.
	ErrConflict = errors.New("no longer possible")
	// ErrWrongMethod means that the route exists, but not for the request's HTTP method.
	ErrWrongMethod = errors.New("method not allowed")
	// ErrTooLarge means that the request is larger than the server takes.
	ErrTooLarge = errors.New("too large")
	// ErrThrottled means that the caller has made too many attempts, and must wait.
	ErrThrottled = errors.New("too many attempts")
	// ErrUnavailable means that a service that Gatehouse depends on, such as the identity provider,
	// cannot answer now. Trying later may work.
	ErrUnavailable = errors.New("not available now")
)

// Errorf returns an error that matches kind under [errors.Is]. Unlike an error that wraps kind
// with %w, its text does not repeat the kind's own words.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, text: fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }
