package health

import (
	"bytes"
	"context"
	"errors"
	"regexp"

	"gatehouse/internal/egress"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A fault is a way in which a call or a listing went wrong. The values are stored.
type fault string

// The faults of a credential.
const (
	refusedCall fault = "refused"
	// refusedOpenCall is the refusal of an action that its spec says needs no credential.
	refusedOpenCall fault = "refused open"
	refusedListing  fault = "refused listing"
	notRenewed      fault = "not renewed"
)

// The faults of the route to a connector.
const (
	unreachable fault = "unreachable"
	unanswered  fault = "unanswered"
	keysRefused fault = "keys refused"
)

// isRefusal reports whether the downstream refused the credential.
func (f fault) isRefusal() bool {
	return f == refusedCall || f == refusedOpenCall || f == refusedListing
}

// ofRoute reports whether the fault is the connector's, whichever account is used.
func (f fault) ofRoute() bool { return f == unreachable || f == unanswered || f == keysRefused }

// sentence describes the fault for people.
func (f fault) sentence() string {
	switch f {
	case refusedCall, refusedOpenCall:
		return "a call was refused for want of a valid credential"
	case refusedListing:
		return "listing its actions was refused for want of a valid credential"
	case notRenewed:
		return "its login could not be renewed"
	case unanswered:
		return "the connector was down for a call"
	case keysRefused:
		return "the vendor refused the project's keys"
	default:
		return "the connector could not be reached"
	}
}

// excerptLength is how much of an error is searched for its kind.
const excerptLength = 500

var (
	httpStatus = regexp.MustCompile(`HTTP [45]\d\d`)
	// downStatus starts the result of an API whose proxy finds no server behind it.
	downStatus = regexp.MustCompile(`^HTTP 50[234]`)
	// refusalWords are how a program or a GraphQL API, which has no 401 to give, passes on that a key was refused.
	refusalWords = regexp.MustCompile(`(?i)\b401\b.{0,20}unauthori[sz]ed|unauthori[sz]ed.{0,20}\b401\b|` +
		`(http|status|code|error)\W{0,3}401\b|\bunauthenticated\b|bad credentials|invalid_auth\b|(invalid|incorrect) api.?key`)
)

// faultOf returns the fault that a provider's error shows, or "" if it shows none. The cause holds no text of the downstream's.
func faultOf(ctx context.Context, err error) (_ fault, cause string) {
	_, openFailed := errors.AsType[tools.OpenError](err)
	_, renewalFailed := errors.AsType[renewalError](err)
	failure, failed := errors.AsType[*tools.Failure](err)
	status := httpStatus.FindString(rawjson.Cut(err.Error(), excerptLength))
	switch {
	case errors.Is(err, tools.ErrProjectKey):
		return keysRefused, status
	case errors.Is(err, tools.ErrUnauthorized):
		return refusedCall, status
	case errors.Is(ctx.Err(), context.Canceled):
		return "", "" // The caller left, which says nothing of the connector.
	case renewalFailed:
		return notRenewed, ""
	case egress.NotSent(err):
		return unreachable, rawjson.Cut(rootCause(err).Error(), excerptLength)
	case openFailed:
		return unreachable, status
	case failed && failure.Fate == tools.Dropped:
		return unanswered, status
	}
	return "", ""
}

// rootCause returns the transport's own part of an error for which egress.NotSent holds.
func rootCause(err error) error {
	for {
		inner := errors.Unwrap(err)
		if inner == nil || !egress.NotSent(inner) {
			return err
		}
		err = inner
	}
}

// answerOf returns the start of what a downstream said, and false if it said nothing.
func answerOf(result rawjson.Object, err error) (string, bool) {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return rawjson.Cut(refusal.Message, excerptLength), true
	}
	first := rawjson.Checked(result.Get("content")).First()
	if !first.Exists() {
		return "", err == nil
	}
	return rawjson.Cut(rawjson.Text(first.Get("text").Raw()), excerptLength), true
}

// saysRefused reports whether an answer tells of a refused key, in words that do not come from the call itself.
func saysRefused(answer string, call *tools.Invocation) bool {
	words := refusalWords.FindString(answer)
	return words != "" && !bytes.Contains(call.Args, []byte(words))
}
