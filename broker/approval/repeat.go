package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// An Aftermath is what a request's caller has learned and done since the call began to run. It settles what
// the same call gets if it comes again. It is changed by compare-and-swap, so its order rests on no clock.
//
// The caller is the person or the unattended agent, through any of their clients.
type Aftermath struct {
	// Given is set once the caller has been given the outcome.
	Given bool `json:"given,omitzero"`
	// Received is set once the very client that made the call has been.
	Received bool `json:"received,omitzero"`
	// Writes counts the caller's other writes to the connector until then, and LaterWrites those after.
	// Each stops at manyWrites.
	Writes      int `json:"writes,omitzero"`
	LaterWrites int `json:"later_writes,omitzero"`
}

// manyWrites is where a count of writes stops, so that further ones cost no store write.
// It is more than one, because a lone write that turns out not to have run is taken back.
const manyWrites = 2

// count returns the count that a write which begins now goes into.
func (a *Aftermath) count() *int {
	if a.Received {
		return &a.LaterWrites
	}
	return &a.Writes
}

// Answered reports whether the call ran and ended with a definite outcome.
func (r *Request) Answered() bool { return r.Status == callstatus.OK || r.Status == callstatus.Error }

// stands reports whether the same call is answered by this request, and is not a new one.
func (r *Request) stands(again bool) bool {
	if !r.Status.Ended() {
		return true
	}
	superseded := r.Answered() && r.Aftermath.LaterWrites > 0
	return !again && !superseded && time.Since(r.Ended) < ReplayWindow
}

// Answering returns the request that answers the call with this fingerprint, or nil if the call is a new one.
// That is one which is open. Unless again is set, it is also one which ended within the replay window,
// except where its client was given an answer and its caller has written to the connector since.
func (q *Queue) Answering(ctx context.Context, fingerprint string, again bool) (*Request, error) {
	_, earlier, err := q.newest(ctx, fingerprint, again)
	return earlier, err
}

// newest returns the id of a call's newest request, if it has one, and that request if it stands.
func (q *Queue) newest(ctx context.Context, fingerprint string, again bool) (id string, earlier *Request, err error) {
	id, err = q.latest.Get(ctx, fingerprint)
	if err == nil {
		earlier, err = q.Get(ctx, id)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return id, nil, nil
	case err != nil:
		return "", nil, err
	case !earlier.stands(again):
		return id, nil, nil
	}
	return id, earlier, nil
}

// Amend changes the aftermath of a request. Change may be called more than once, and a change to nothing is not written.
func (q *Queue) Amend(ctx context.Context, id string, change func(*Aftermath)) error {
	_, err := q.requests.Update(context.WithoutCancel(ctx), id, func(row *store.Row[Request]) error {
		before := row.Value.Aftermath
		change(&row.Value.Aftermath)
		if !row.Exists || row.Value.Aftermath == before {
			return ErrMoved
		}
		return nil
	})
	if errors.Is(err, ErrMoved) {
		return nil
	}
	return err
}

// A Write is a call that changes something, from just before it is sent.
type Write struct {
	scope Scope
	id    string
	// seen holds the ids of the requests that had run when it began.
	seen []string
	// counted holds those of them that count it, each with whether that is among its LaterWrites.
	counted map[string]bool
}

// BeginWrite counts the write with this execution id against the requests of its scope that are running or have
// just run. It must succeed before the write is sent, so that no crash loses it. If there are none it does no I/O.
func (q *Queue) BeginWrite(ctx context.Context, scope Scope, id string) (Write, error) {
	w := Write{scope: scope, id: id}
	if len(q.index.overtakenBy(w)) == 0 {
		return w, nil
	}
	// Another replica may have given out an outcome a moment ago.
	if err := q.requests.CatchUp(ctx); err != nil {
		return w, err
	}
	w.counted = map[string]bool{}
	for _, r := range q.index.overtakenBy(w) {
		w.seen = append(w.seen, r.ID)
		if *r.Aftermath.count() == manyWrites {
			continue
		}
		err := q.Amend(ctx, r.ID, func(a *Aftermath) {
			w.counted[r.ID] = a.Received
			*a.count() = min(*a.count()+1, manyWrites)
		})
		if err != nil {
			delete(w.counted, r.ID)
			return w, errors.Join(err, q.TakeBack(ctx, w))
		}
	}
	return w, nil
}

// EndWrite counts a write that may have run against the requests that began to run while it was out.
func (q *Queue) EndWrite(ctx context.Context, w Write) (err error) {
	for _, r := range q.index.overtakenBy(w) {
		if !slices.Contains(w.seen, r.ID) {
			err = errors.Join(err, q.Amend(ctx, r.ID, func(a *Aftermath) { a.Writes = manyWrites }))
		}
	}
	return err
}

// TakeBack undoes BeginWrite for a write that surely did not run, wherever no other write has been counted with it.
func (q *Queue) TakeBack(ctx context.Context, w Write) (err error) {
	for id, later := range w.counted {
		err = errors.Join(err, q.Amend(ctx, id, func(a *Aftermath) {
			count := &a.Writes
			if later {
				count = &a.LaterWrites
			}
			if *count == 1 {
				*count = 0
			}
		}))
	}
	return err
}
