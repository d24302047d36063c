package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gatehouse/internal/callstatus"
)

// slowCall is how long a call is in flight before a Tail shows it as running.
const slowCall = time.Second

// A Tail follows the log for a person who is watching. It stores nothing, and is
// for one goroutine.
type Tail struct {
	log  *Log
	mark bookmark
	// open holds the calls that have yet to end, whoever may read them.
	open map[string]*Entry
	// unseen are those of them that have not been shown, oldest first.
	unseen []*Entry
}

// Tail begins at the log's end.
func (l *Log) Tail(ctx context.Context) (*Tail, error) {
	_ = l.flush() // so that the outcomes queued so far are not new; what fails is queued again
	extents, err := l.extents(ctx)
	if err != nil {
		return nil, fmt.Errorf("follow the audit log: %w", err)
	}
	t := &Tail{log: l, mark: bookmark{}, open: map[string]*Entry{}}
	for _, e := range extents {
		t.mark[chainID(e)] = e.Last
	}
	return t, nil
}

// Next returns the entries that match and are new, without waiting for any. A
// call comes when it is refused, is held, proves slow or ends, each time as it
// then stands. more says that further records are waiting.
func (t *Tail) Next(ctx context.Context, f Filter) (entries []*Entry, more bool, _ error) {
	records, scanned, err := t.log.readAfter(ctx, t.mark, func(*Entry) bool { return true })
	if err != nil {
		return nil, false, fmt.Errorf("follow the audit log: %w", err)
	}
	show := func(e *Entry) {
		if e != nil && f.matches(e) {
			entries = append(entries, e)
		}
	}
	for _, e := range records {
		switch {
		case e.Kind == KindOutcome:
			if e, err = t.join(ctx, e); err != nil {
				return nil, false, err
			}
		case e.Kind == KindCall && e.Status == callstatus.Running:
			t.open[e.ExecutionID], t.unseen = e, append(t.unseen, e)
			continue
		case e.Kind == KindCall && e.Status == callstatus.PendingApproval:
			t.open[e.ExecutionID] = e
		}
		show(e)
	}
	more = scanned >= followBatch
	for ; len(t.unseen) > 0; t.unseen = t.unseen[1:] {
		if e := t.unseen[0]; t.open[e.ExecutionID] == e {
			if more || time.Since(e.Time) < slowCall {
				break
			}
			show(e)
		}
	}
	return entries, more, nil
}

// join returns a copy of an outcome's call with that outcome, or nil if the call is archived.
func (t *Tail) join(ctx context.Context, o *Entry) (*Entry, error) {
	known := t.open[o.ExecutionID]
	if known == nil { // it was made before the tail began
		story, err := t.log.Story(ctx, Filter{ExecutionID: o.ExecutionID})
		if errors.Is(err, ErrNoCall) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		known = story.Call
	}
	call := *known
	call.take(o)
	t.open[o.ExecutionID] = &call
	if o.Status.Ended() {
		delete(t.open, o.ExecutionID)
	}
	return &call, nil
}
