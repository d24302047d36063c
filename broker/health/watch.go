package health

import (
	"context"
	"errors"
	"time"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A Watch wraps a provider as one account uses it, and records what each call and listing shows. It changes no result.
type Watch struct {
	tools.Provider
	Book    *Book
	Subject Subject
	// HasCredential is false for the implicit account.
	HasCredential bool
	// Lists is set where a listing asks the connector itself, and does not only read a file or a spec.
	Lists bool
	// ListingProves reports whether a listing shows that the credential is good. Many servers list for anyone.
	ListingProves func() bool
	// InForce reports whether the account still has this credential and these settings.
	InForce func() bool
}

// Invoke implements tools.Provider. A call that finds things as they are recorded does no I/O here.
func (w *Watch) Invoke(ctx context.Context, t *tools.Target, call *tools.Invocation) (rawjson.Object, error) {
	began := time.Now()
	result, err := w.Provider.Invoke(ctx, t, call)
	succeeded := err == nil && !result.True("isError")
	switch {
	case succeeded && (call.Method == wire.Complete || call.Method == wire.Subscribe):
		// These can succeed without a request to the downstream, so they show nothing.
	case succeeded:
		w.noteReached(began)
		listAgain := w.noteSuccess(began, call, result)
		if listAgain && w.Lists {
			t.Changed()
		}
	default:
		w.noteFailure(ctx, began, call, result, err)
	}
	return result, err
}

// Discover implements tools.Provider.
func (w *Watch) Discover(ctx context.Context, t *tools.Target) (*tools.Listing, error) {
	began := time.Now()
	listing, err := w.Provider.Discover(ctx, t)
	if !w.Lists {
		return listing, err
	}
	known := w.Book.credential(w.Subject)
	// A call's refusal says more than any listing, and only another call ends it.
	listingDecides := known == nil || known.Fault != refusedCall
	switch {
	case err == nil:
		w.noteReached(began)
		isFirstProof := known == nil && w.ListingProves()
		if listingDecides && (isFirstProof || known.faultyBefore(began)) {
			w.noteAccepted()
		}
	case errors.Is(err, tools.ErrUnauthorized):
		w.noteReached(began)
		if listingDecides {
			w.noteFault(refusedListing, httpStatus.FindString(err.Error()))
		}
	}
	return listing, err
}

// faultyBefore reports whether the record has a fault that was found before a time. Only a call or a listing
// that began after a fault can end it. A nil record has no fault.
func (r *record) faultyBefore(t time.Time) bool {
	return r != nil && r.Fault != "" && r.Since.Before(t)
}

// noteReached ends any fault of the route, since the connector has answered something that began at that time.
func (w *Watch) noteReached(began time.Time) {
	if w.Book.route(w.Subject).faultyBefore(began) {
		w.Book.write(w.Subject.Route, nil)
	}
}

// noteSuccess notes what a call that worked shows of the credential.
// It reports whether that contradicts the last listing, which is then worth repeating.
func (w *Watch) noteSuccess(began time.Time, call *tools.Invocation, result rawjson.Object) (listAgain bool) {
	known := w.Book.credential(w.Subject)
	switch {
	case known == nil && !w.HasCredential && w.Lists:
		// With no credential, the listing has shown all that there is to show.
		return false
	case call.Diverted:
		// The answer may be a page for signing in.
		return false
	case known != nil && !known.faultyBefore(began):
		// The credential is known to work, or its fault is newer than this call.
		return false
	case known != nil && !known.endedBy(call):
		// This action may work for anyone. If it was a listing that was refused, the next listing decides.
		return known.Fault == refusedListing
	case needsNoCredential(call):
		// The fault is over, but the credential is still untried.
		if known != nil && w.InForce() {
			w.Book.write(w.Subject.Account, nil)
		}
		return false
	}
	// Some APIs, such as Slack's, refuse a key with HTTP 200.
	answer, _ := answerOf(result, nil)
	if w.HasCredential && saysRefused(answer, call) {
		return false
	}
	w.noteAccepted()
	return known != nil && known.Fault == refusedListing
}

// noteFailure notes what a call that failed shows. Most failures, such as a bad argument, show only that the connector is there.
func (w *Watch) noteFailure(ctx context.Context, began time.Time, call *tools.Invocation, result rawjson.Object, err error) {
	var found fault
	var cause string
	if err != nil {
		found, cause = faultOf(ctx, err)
	}
	if found == "" {
		answer, answered := answerOf(result, err)
		if !answered {
			return
		}
		found, cause = w.faultInAnswer(answer, call)
	}
	switch found {
	case "":
		w.noteReached(began)
	case refusedCall:
		w.noteReached(began)
		w.noteRefusal(cause, call)
	default:
		w.noteFault(found, cause)
	}
}

// faultInAnswer returns the fault that the text of a downstream's error shows, or "" if it shows none.
func (w *Watch) faultInAnswer(answer string, call *tools.Invocation) (_ fault, cause string) {
	if status := downStatus.FindString(answer); status != "" {
		return unanswered, status
	}
	if w.HasCredential && saysRefused(answer, call) {
		return refusedCall, ""
	}
	return "", ""
}

// noteRefusal stores that a call was refused, and which action it was to.
func (w *Watch) noteRefusal(cause string, call *tools.Invocation) {
	found := refusedCall
	if needsNoCredential(call) {
		known := w.Book.credential(w.Subject)
		if known != nil && known.Fault == refusedCall {
			return // The refusal of an action that does need the credential is on record, and says more.
		}
		found = refusedOpenCall
	}
	next := w.newRecord(found, cause)
	next.Refused = []string{actionDigest(call)}
	// A name that came in a listing is the downstream's own text, and is not stored.
	if call.Action != nil && !w.Lists {
		next.Action = call.Action.Name
	}
	w.store(w.Subject.Account, next)
}

// needsNoCredential reports whether the call is to an action that its spec says
// is open to anyone. The success of such a call shows nothing of the credential.
func needsNoCredential(call *tools.Invocation) bool {
	return call.Action != nil && call.Catalogue.Learned.IsOpen(call.Action)
}

// noteAccepted stores that the credential works.
func (w *Watch) noteAccepted() { w.store(w.Subject.Account, w.newRecord("", "")) }

// noteFault stores a fault, in the record of the credential or of the route.
func (w *Watch) noteFault(f fault, cause string) {
	key := w.Subject.Account
	next := w.newRecord(f, cause)
	if f.ofRoute() {
		key = w.Subject.Route
		next.Revision = ""
	}
	w.store(key, next)
}

func (w *Watch) newRecord(f fault, cause string) *record {
	return &record{Revision: w.Subject.Revision, Settings: w.Subject.Settings, Fault: f, Cause: cause, Since: time.Now()}
}

// store writes a record, unless it says nothing new, or is about a credential or settings that have since been replaced.
func (w *Watch) store(key string, next *record) {
	if !w.Book.alreadyHas(key, next) && w.InForce() {
		w.Book.write(key, next)
	}
}
