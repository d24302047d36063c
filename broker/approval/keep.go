package approval

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// This file bounds what one holder can make us keep. To drop an ended request is to delete its call and
// its result. The rest of it stays, and answers its link and its repeats as before. To forget a request
// is to delete that too, which leaves only its audit record.

// forgetAtOnce bounds the requests that one hold or one sweep forgets. It is more than a hold adds.
const forgetAtOnce = 8

// takeTurn lets one holder do one thing at a time in this process, so that a repeat finds the first call.
func (q *Queue) takeTurn(who holder) (end func()) {
	kept, _ := q.turns.LoadOrStore(who, new(sync.Mutex))
	turn := kept.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}

// checkRoom returns ErrTooMany or ErrTooLarge unless r fits beside the other open
// requests that any process has stored for its holder. R may be stored or not.
func (q *Queue) checkRoom(ctx context.Context, r *Request) error {
	if err := q.requests.CatchUp(ctx); err != nil {
		return err
	}
	if err := q.measure(ctx, r.holder()); err != nil {
		return err
	}
	pending, bytes := q.index.openBeside(r, q.opts.MaxPending, q.opts.MaxBytes)
	switch {
	case pending >= q.opts.MaxPending:
		return ErrTooMany
	case bytes+r.size() > q.opts.MaxBytes:
		return ErrTooLarge
	}
	return nil
}

// openBeside returns the count of the pending requests of r's holder in its project, and the size of all their open
// ones. Where r would not fit beside those, it leaves out the requests for r's own call, of which only one will stand.
func (x *index) openBeside(r *Request, maxPending int, maxBytes int64) (pending int, bytes int64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	h := x.holdings[r.holder()]
	if h == nil {
		return 0, 0
	}
	pending = h.pending[r.Project]
	bytes = h.openBytes
	if pending < maxPending && bytes+r.size() <= maxBytes {
		return pending, bytes
	}
	for _, other := range x.live[r.scope()] {
		if other.Status == callstatus.Pending && other.Fingerprint == r.Fingerprint {
			pending--
			bytes -= other.size()
		}
	}
	return pending, bytes
}

// measure finds the sizes of the holder's requests that were stored without them. It reads one body at a time.
func (q *Queue) measure(ctx context.Context, who holder) error {
	for _, r := range q.index.unmeasured(who) {
		call, err := q.calls.size(ctx, r.ID)
		if err != nil {
			return err
		}
		result, err := q.results.size(ctx, r.ID)
		if err != nil {
			return err
		}
		measured := *r
		measured.CallSize = max(call, 1) // zero would have it measured again
		measured.ResultSize = result
		q.index.replace(r, &measured)
	}
	return nil
}

func (x *index) unmeasured(who holder) []*Request {
	x.mu.RLock()
	defer x.mu.RUnlock()
	h := x.holdings[who]
	if h == nil {
		return nil
	}
	return slices.Collect(maps.Values(h.unmeasured))
}

// trim drops the holder's ended requests other than r, oldest first, until extra more bytes fit or none is left.
// It also forgets a few of those that are too many. It is called in the holder's turn.
func (q *Queue) trim(ctx context.Context, r *Request, extra int64) error {
	for range forgetAtOnce {
		oldest := q.index.toForget(r.holder(), q.opts.MaxSent, q.opts.MaxUnsent)
		if oldest == nil {
			break
		}
		if err := q.forget(ctx, oldest); err != nil {
			return err
		}
	}
	for {
		oldest := q.index.toDrop(r, q.opts.MaxBytes-extra)
		if oldest == nil {
			return nil
		}
		if err := q.drop(ctx, oldest); err != nil {
			return err
		}
	}
}

// toDrop returns the next request to drop if the holder of spared has more than most bytes, and otherwise nil.
func (x *index) toDrop(spared *Request, most int64) *Request {
	x.mu.RLock()
	defer x.mu.RUnlock()
	h := x.holdings[spared.holder()]
	if h == nil || h.openBytes+h.endedBytes <= most {
		return nil
	}
	return h.whole.oldest(func(r *Request) bool { return r.ID != spared.ID })
}

// toForget returns the next request to forget if the holder has too many, and otherwise nil.
func (x *index) toForget(who holder, maxSent, maxUnsent int) *Request {
	x.mu.RLock()
	defer x.mu.RUnlock()
	h := x.holdings[who]
	if h == nil {
		return nil
	}
	if h.unsent.len() > maxUnsent {
		return h.unsent.oldest((*Request).recorded)
	}
	if h.sent.len() <= maxSent {
		return nil
	}
	oldest := h.sent.oldest((*Request).recorded)
	// Without its request, a repeat of the call could run again.
	if oldest == nil || oldest.RanWithin(ReplayWindow) {
		return nil
	}
	return oldest
}

// drop deletes the bodies before it says so, so that no crash leaves bytes that are not counted.
func (q *Queue) drop(ctx context.Context, r *Request) error {
	if err := q.deleteBodies(ctx, r.ID); err != nil {
		return err
	}
	_, err := q.requests.Update(ctx, r.ID, func(row *store.Row[Request]) error {
		if !row.Exists {
			return store.ErrNotFound
		}
		// A result that came late may have been stored since. Its request is then dropped again.
		row.Value.Dropped = row.Value.ResultSize <= r.ResultSize
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		q.index.replace(r, nil) // it has expired, which is not announced
		return nil
	}
	return err
}

func (q *Queue) deleteBodies(ctx context.Context, id string) error {
	return errors.Join(q.calls.delete(ctx, id), q.edits.delete(ctx, id), q.results.delete(ctx, id))
}

// forget deletes the request itself last, so that the next attempt finds whatever a crash leaves.
func (q *Queue) forget(ctx context.Context, r *Request) error {
	if err := q.deleteBodies(ctx, r.ID); err != nil {
		return err
	}
	err := deleteIf(ctx, q.store, latestKind, r.Fingerprint, func(value []byte) bool {
		var latest string
		return json.Unmarshal(value, &latest) == nil && latest == r.ID
	})
	if err != nil {
		return err
	}
	if err := q.requests.Delete(ctx, r.ID); err != nil {
		return err
	}
	q.index.replace(r, nil) // in case it had expired, which is not announced
	return nil
}

// forgetOld forgets a few requests that are about to expire. A call's own expiry
// is set before it is known when its request ends, so it would stay longer, uncounted.
func (q *Queue) forgetOld(ctx context.Context, now time.Time) error {
	const ahead = time.Minute
	for range forgetAtOnce {
		old := q.index.wholeEndedBefore(now.Add(ahead - retention))
		if old == nil {
			break
		}
		if err := q.forget(ctx, old); err != nil {
			return err
		}
	}
	return nil
}

// wholeEndedBefore returns any request that ended before a time and has not been dropped, or nil.
func (x *index) wholeEndedBefore(before time.Time) *Request {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, h := range x.holdings {
		oldest := h.whole.oldest((*Request).recorded)
		if oldest != nil && oldest.Ended.Before(before) {
			return oldest
		}
	}
	return nil
}
