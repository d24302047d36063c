package broker

import (
	"context"
	"errors"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// AwaitTime is how long await_approval waits. It stays under the minute that clients allow for a call.
const AwaitTime = 45 * time.Second

// Await waits up to patience for one of the caller's requests to end, and returns it as it then is, shaped as a tool's result.
// The caller's right to it is checked again after the wait. If they have too many waits open, the error is memory.ErrCallerBusy.
func (b *Broker) Await(ctx context.Context, caller *policy.Caller, id string, patience time.Duration) (*Result, error) {
	client := ctx
	current, r, err := b.findOwn(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if !r.Status.Ended() && patience > 0 {
		if err := b.waitForEnd(ctx, current, patience, id); err != nil {
			return nil, err
		}
		// The end of ctx only cuts the wait short. There is still an answer to give.
		ctx = context.WithoutCancel(ctx)
		current, r, err = b.findOwn(ctx, caller, id)
		if err != nil {
			return nil, err
		}
	}
	result, method, err := b.resultForClient(ctx, current, r)
	if memory.Refused(err) {
		return noRoomForResult(r, err), nil
	}
	if err != nil {
		return nil, err
	}
	// A client that has hung up has not been given the outcome.
	if client.Err() == nil {
		b.markGiven(ctx, current, r, method)
	}
	return asToolResult(result, method), nil
}

// findOwn returns the caller and one of their requests, both as they are now.
func (b *Broker) findOwn(ctx context.Context, caller *policy.Caller, id string) (*policy.Caller, *approval.Request, error) {
	r, err := b.Inbox.Queue.Get(ctx, id)
	current, active := b.Current(caller)
	if !active {
		return nil, nil, errkind.Errorf(errkind.ErrForbidden, "your access ended while you waited: sign in again, or use another token")
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, nil, err
	}
	if err != nil || !b.Inbox.IsRequester(current, r) {
		return nil, nil, errkind.Errorf(errkind.ErrNotFound, "you have no request %.80q: leave out execution_id to list your recent ones. "+
			"An old one may have run and no longer be kept, and the audit log then has its outcome", id)
	}
	return current, r, nil
}

// waitForEnd returns when all the requests have ended, the patience has run out or ctx has ended.
// Its only error is that the caller has too many waits open.
func (b *Broker) waitForEnd(ctx context.Context, caller *policy.Caller, patience time.Duration, ids ...string) error {
	ended, stopWatching, err := b.Inbox.Queue.Watch(caller, ids...)
	if err != nil {
		return errkind.Errorf(memory.ErrCallerBusy, "you have %d waits for approvals open, which is the limit. "+
			"The request has not ended yet, so do not send its call again: wait for it again in a minute", b.Inbox.Limits().MaxWaits)
	}
	defer stopWatching()
	select {
	case <-ended:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

// markGiven notes that a caller is being given a request's outcome, which changes how a repeat of the call is answered.
// If that cannot be stored, a repeat is still not run, which is the safe side.
func (b *Broker) markGiven(ctx context.Context, caller *policy.Caller, r *approval.Request, method string) {
	if !r.Answered() || time.Since(r.Ended) >= approval.ReplayWindow {
		return
	}
	err := b.Inbox.Queue.Amend(ctx, r.ID, func(since *approval.Aftermath) {
		// A prompt or a resource is still owed in its own shape.
		if isToolCall(method) {
			since.Given = true
		}
		if caller.TokenID == r.Caller.TokenID {
			since.Received = true
		}
	})
	if err != nil {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not note that an outcome was given")
	}
}

// ResultFor returns what an ended request came to, shaped as a tool's result, for its requester to look at on a page.
// That does not count as giving it to the caller. The result is nil for anyone else, and while the request is open.
func (b *Broker) ResultFor(ctx context.Context, a *inbox.Approval) (*Result, error) {
	if !a.Mine || !a.Status.Ended() {
		return nil, nil
	}
	result, method, err := b.resultOf(ctx, a.Request)
	if memory.Refused(err) {
		return noRoomForResult(a.Request, err), nil
	}
	if err != nil {
		return nil, err
	}
	return asToolResult(result, method), nil
}

// isToolCall takes a method from resultOf. One that is not known counts as a tool call.
func isToolCall(method string) bool { return method == "" || method == wire.CallTool }

// asToolResult changes the result of a held call of any method into one that a tool can return.
func asToolResult(result *Result, method string) *Result {
	result.Error = nil // The text has it too.
	if result.Body != nil && !isToolCall(method) {
		text := wire.TextContent(string(result.Body.Without("_meta").JSON()))
		result.Body = rawjson.Object{{Name: "content", Value: rawjson.Array(text)}}
	}
	return result
}
