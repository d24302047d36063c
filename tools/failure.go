package tools

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/egress"
)

// ErrWithdrawn means that a target's account or connector has been changed or removed.
var ErrWithdrawn = errors.New("its account or settings have changed")

// ErrUnauthorized means that the downstream turned the credential down, or wants
// one. It did not act on the request, unless a Failure around it has another fate than Refused.
var ErrUnauthorized = errors.New("the downstream did not accept the credential")

// ErrProjectKey means that a vendor turned down the keys that serve all of a connector's accounts.
var ErrProjectKey = errors.New("did not accept the project's keys")

// A Fate is what is known of a call that gave no result. It decides what the caller and the audit log are told, and whether
// the call may be sent again.
type Fate int

// These are the fates.
const (
	// Refused means that the call never left, or that the downstream turned it away unread.
	Refused Fate = iota
	// Dropped means that the connection broke after the call may have arrived. A read may be repeated.
	Dropped
	// Unsure means that the call may have run, and that repeating it would not help.
	Unsure
	// Withheld means that the downstream answered, and that the answer cannot be passed on.
	Withheld
	// Failed means that the downstream answered with an error, which does not say whether it had acted.
	Failed
)

// A Failure is a call that gave no result. Its text may be shown to the caller.
type Failure struct {
	Fate Fate
	Err  error
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// FateOf returns what an error from Invoke tells of its call. An error that says nothing of it gives Unsure.
func FateOf(err error) Fate {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Fate
	}
	if errors.Is(err, ErrUnauthorized) {
		return Refused
	}
	return Unsure
}

// Fail returns a Failure whose error is formatted as by fmt.Errorf. The text is shown after the connector's name, so it
// calls the downstream "it", as in "it could not be reached".
func Fail(fate Fate, format string, args ...any) error {
	return &Failure{Fate: fate, Err: fmt.Errorf(format, args...)}
}

// An OpenError marks the error of a call for which no session could be opened or no program started.
type OpenError struct{ Err error }

func (e OpenError) Error() string { return e.Err.Error() }
func (e OpenError) Unwrap() error { return e.Err }

// Broken returns the Failure for an error in sending a request or reading its reply.
func Broken(ctx context.Context, err error) error {
	switch {
	case egress.NotSent(err):
		return Fail(Refused, "it could not be reached: %w", err)
	case ctx.Err() != nil:
		return Interrupted(ctx)
	}
	return Fail(Dropped, "the connection broke before it answered: %w", err)
}

// Interrupted is the failure of a call whose context ended while it was out.
func Interrupted(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, context.DeadlineExceeded) {
		return Fail(Unsure, "it did not answer in time (%w)", cause)
	}
	return Fail(Unsure, "the call was cancelled before it answered (%w)", context.Canceled)
}
