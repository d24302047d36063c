package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

const (
	// MaxAwaited is the most requests that one wait can be for.
	MaxAwaited = 100
	// maxIDLength is well over the length of any execution id.
	maxIDLength = 40
	// readTime is how long after a wait further results are still read. With AwaitTime and one last wait for memory,
	// it stays under the minute that clients allow for a call.
	readTime = 8 * time.Second
)

// statusNotFound is the status, in a digest only, of an id that is unknown or someone else's.
const statusNotFound callstatus.Status = "not_found"

// An awaited is one of the requests of a wait, and what its caller is to be told of it.
type awaited struct {
	id string
	// request is nil if the caller has none with this id.
	request *approval.Request

	outcome Outcome
	method  string
	// note is what Gatehouse itself has to say of the request, and result its entry among the results. Either may be empty.
	note   string
	result jsontext.Value
	// leftOut is set if the answer lacks the note or the result. The outcome then does not count as given.
	leftOut bool
}

// AwaitAll is Await for up to MaxAwaited distinct requests, and counts as one wait. It returns a digest of them once all
// have ended or the patience has run out. The digest is on the context's memory lease, and the error may be its refusal.
func (b *Broker) AwaitAll(ctx context.Context, caller *policy.Caller, ids []string, patience time.Duration) (*Result, error) {
	client := ctx
	current, all, err := b.findEachOwn(ctx, caller, ids)
	if err != nil {
		return nil, err
	}
	open := openIDs(all)
	if len(open) > 0 && patience > 0 {
		if err := b.waitForEnd(ctx, current, patience, open...); err != nil {
			return b.tooManyWaits(len(open)), nil //nolint:nilerr // The requests are still open, and the result says so.
		}
		// The end of ctx only cuts the wait short. There is still an answer to give.
		ctx = context.WithoutCancel(ctx)
		current, all, err = b.findEachOwn(ctx, caller, ids)
		if err != nil {
			return nil, err
		}
	}

	readUntil := time.Now().Add(readTime)
	for _, a := range all {
		b.describe(ctx, current, a, readUntil)
	}
	result := digest(all)
	if err := memory.From(ctx).TakeNow(int64(result.Body.Size() + len(result.Text))); err != nil {
		return nil, err
	}
	for _, a := range all {
		// A client that has hung up has not been given the outcome.
		if a.request != nil && !a.leftOut && client.Err() == nil {
			b.markGiven(ctx, current, a.request, a.method)
		}
	}
	return result, nil
}

// findEachOwn is findOwn for several ids, where one that is not the caller's is no error.
func (b *Broker) findEachOwn(ctx context.Context, caller *policy.Caller, ids []string) (*policy.Caller, []*awaited, error) {
	current := caller
	all := make([]*awaited, len(ids))
	for i, id := range ids {
		all[i] = &awaited{id: rawjson.Cut(id, maxIDLength)}
		// A store may refuse such a key, and its error would hide the other requests.
		if id == "" || len(id) > maxIDLength || strings.ContainsFunc(id, unicode.IsControl) {
			continue
		}
		now, r, err := b.findOwn(ctx, caller, id)
		if errors.Is(err, errkind.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		current = now
		all[i].request = r
	}
	return current, all, nil
}

func openIDs(all []*awaited) (ids []string) {
	for _, a := range all {
		if a.request != nil && !a.request.Status.Ended() {
			ids = append(ids, a.id)
		}
	}
	return ids
}

// tooManyWaits answers a wait that is refused. It gives no outcomes, since some clients do not read a reply that says "busy".
func (b *Broker) tooManyWaits(open int) *Result {
	return &Result{
		Outcome: Outcome{Status: callstatus.PendingApproval, Reason: ReasonCallerBusy},
		Text: fmt.Sprintf(
			"await_approval: you have %d waits for approvals open, which is the limit. Of these requests, %d had not ended yet. "+
				"Do not send any of their calls again: wait for them again in a minute.",
			b.Inbox.Limits().MaxWaits,
			open,
		),
	}
}

// describe fills in what the caller is to be told of a request. Even a result that is too large to include is read,
// because a note on it must not be lost, and a guardrail may change its status.
func (b *Broker) describe(ctx context.Context, caller *policy.Caller, a *awaited, readUntil time.Time) {
	r := a.request
	if r == nil {
		a.outcome = Outcome{Status: statusNotFound, Reason: ReasonInvalid}
		a.note = "You have no request with this id: call await_approval with no id to list your recent ones. " +
			"An old one may have run and no longer be kept, and the audit log then has its outcome."
		return
	}
	// This stands unless the result can be read.
	a.outcome = Outcome{Status: r.Status, Action: r.Action}
	a.leftOut = true
	if r.Answered() && time.Now().After(readUntil) {
		return
	}

	// Each result has a lease of its own, so that the wait holds only one whole result at a time.
	lease := memory.From(ctx).Sibling()
	defer lease.Close()
	result, method, err := b.resultForClient(memory.With(ctx, lease), caller, r)
	if err != nil {
		if !memory.Refused(err) {
			b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not read the result of an approved call")
		}
		return
	}
	a.outcome = result.Outcome
	a.method = method
	if !r.Status.Ended() {
		// The summary speaks for all that are open, and only why an allowed call was held is the request's own.
		a.note = result.Held
		a.leftOut = false
		return
	}
	if len(result.Text) > digestSize {
		return
	}
	a.note = result.Text
	entry, whole := resultEntry(a.id, asToolResult(result, method).Body)
	if memory.From(ctx).TakeNow(int64(len(entry)+len(a.note))) == nil {
		a.result = entry
		a.leftOut = !whole
	}
}
