package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
)

// slowCall is how long a call is in flight before a Tail shows it as running.
const slowCall = time.Second

// A Tail follows the log for a person who is watching. It stores nothing, and is
// for one goroutine.
type Tail struct {
	reader   *Reader
	bookmark Bookmark
	// unfinished holds the calls that have yet to end, by execution id, whoever may read them.
	unfinished map[string]*audit.Entry
	// unshown are the calls that were sent and have not been shown, oldest first.
	unshown []*audit.Entry
}

// Tail begins at the log's end.
func (r *Reader) Tail(ctx context.Context) (*Tail, error) {
	_ = r.log.Flush() // The outcomes queued so far are not new. What fails is queued again.
	extents, err := r.log.Storage().Extents(ctx)
	if err != nil {
		return nil, fmt.Errorf("follow the audit log: %w", err)
	}
	t := &Tail{reader: r, bookmark: Bookmark{}, unfinished: map[string]*audit.Entry{}}
	for _, e := range extents {
		t.bookmark[chain.ID(e)] = e.Last
	}
	return t, nil
}

// Next returns the entries that match and are new, without waiting for any, and reports whether more are waiting.
// A call comes when it is refused, is held, proves slow or ends, each time as it then stands.
func (t *Tail) Next(ctx context.Context, f Filter) (entries []*audit.Entry, more bool, _ error) {
	records, scanned, err := readBatch(ctx, t.reader.log.Storage(), t.bookmark, func(*audit.Entry) bool { return true })
	if err != nil {
		return nil, false, fmt.Errorf("follow the audit log: %w", err)
	}
	show := func(e *audit.Entry) {
		if e != nil && f.matches(e) {
			entries = append(entries, e)
		}
	}
	for _, e := range records {
		switch {
		case e.Kind == audit.KindOutcome:
			call, err := t.callWith(ctx, e)
			if err != nil {
				return nil, false, err
			}
			show(call)
		case e.Kind == audit.KindCall && e.Status == callstatus.Running:
			t.unfinished[e.ExecutionID] = e
			t.unshown = append(t.unshown, e)
		case e.Kind == audit.KindCall && e.Status == callstatus.PendingApproval:
			t.unfinished[e.ExecutionID] = e
			show(e)
		default:
			show(e)
		}
	}
	more = scanned >= batchEntries
	for ; len(t.unshown) > 0; t.unshown = t.unshown[1:] {
		call := t.unshown[0]
		if t.unfinished[call.ExecutionID] != call {
			continue // It was shown with its outcome.
		}
		if more || time.Since(call.Time) < slowCall {
			break // Its outcome may be in the next batch, or about to be written.
		}
		show(call)
	}
	return entries, more, nil
}

// callWith returns a copy of an outcome's call that has the outcome, or nil if the call is archived.
func (t *Tail) callWith(ctx context.Context, outcome *audit.Entry) (*audit.Entry, error) {
	known := t.unfinished[outcome.ExecutionID]
	if known == nil { // The call was made before the tail began.
		story, err := t.reader.Story(ctx, Filter{ExecutionID: outcome.ExecutionID})
		if errors.Is(err, ErrNoCall) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		known = story.Call
	}
	call := *known
	applyOutcome(&call, outcome)
	if outcome.Status.Ended() {
		delete(t.unfinished, outcome.ExecutionID)
	} else {
		t.unfinished[outcome.ExecutionID] = &call
	}
	return &call, nil
}
