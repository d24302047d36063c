package approval

import (
	"context"
	"errors"
	"time"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// recordTime is how long a process has to record a request's end before another takes over.
const recordTime = 3 * time.Second

// recorded reports whether the request has no end that is still to be put on record.
func (r *Request) recorded() bool { return r.RecordBy.IsZero() }

func (r *Request) unrecorded(now time.Time) bool {
	return !r.RecordBy.IsZero() && !now.Before(r.RecordBy)
}

// record puts a request's end on record, and notes that it is.
func (q *Queue) record(ctx context.Context, r *Request) error {
	if err := q.opts.Ended(r); err != nil {
		return err
	}
	_, err := q.setRecordBy(ctx, r.ID, time.Time{}, func(r *Request) bool { return !r.RecordBy.IsZero() })
	return err
}

// takeOver records an end that is overdue, unless another process is quicker.
func (q *Queue) takeOver(ctx context.Context, id string) error {
	now := time.Now()
	r, err := q.setRecordBy(ctx, id, now.Add(recordTime), func(r *Request) bool { return r.unrecorded(now) })
	if r == nil {
		return err
	}
	return q.record(ctx, r)
}

// setRecordBy returns the changed request, or nil if it is gone or does not fit.
func (q *Queue) setRecordBy(ctx context.Context, id string, by time.Time, fits func(*Request) bool) (*Request, error) {
	r, err := q.requests.Update(context.WithoutCancel(ctx), id, func(row *store.Row[Request]) error {
		if !fits(&row.Value) {
			return ErrMoved
		}
		row.Value.RecordBy = by
		return nil
	})
	switch {
	case errors.Is(err, ErrMoved):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &r, nil
}

// cancelStray cancels a pending request that a crash left half made, and then returns ErrMoved.
// Its caller never heard of it and makes another, so approving both would run the call twice.
func (q *Queue) cancelStray(ctx context.Context, id string) (*Request, error) {
	r, err := q.requests.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	latest, err := q.latest.Get(ctx, r.Fingerprint)
	if latest == id || err != nil && !errors.Is(err, store.ErrNotFound) {
		return &r, err
	}
	cancelled, err := q.Cancel(ctx, id, callstatus.Pending, "Gatehouse was interrupted as it stored the request")
	if err != nil {
		return cancelled, err
	}
	return cancelled, ErrMoved
}

// AbandonRunning brings the deadline of every running request forward to now, so that each
// becomes unknown. It is for the start of a process that shares its store with no other:
// whoever was running them has died.
func (q *Queue) AbandonRunning(ctx context.Context) error {
	for _, r := range q.index.allUnsettled() {
		if r.Status != callstatus.Running || r.overdue(time.Now()) != "" {
			continue
		}
		_, err := q.move(ctx, r.ID, callstatus.Running, func(r *Request) { r.Deadline = time.Now() })
		if err != nil && !errors.Is(err, ErrMoved) {
			return err
		}
	}
	return q.abandonRuns(ctx)
}
