package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gatehouse/internal/callstatus"
)

var (
	// ErrBadCursor means that a cursor is not the Next of any page.
	ErrBadCursor = errors.New("the cursor is not one that a page of the audit log gave: start again without it")
	// ErrNoCall means that the log holds no such call that the reader may see.
	ErrNoCall = errors.New("the audit log has no such call that you may read; it may have been archived")
)

// A Page is entries, newest first.
type Page struct {
	Entries []*Entry `json:"entries"`
	// Next is the cursor for older entries. It is empty on the last page.
	Next string `json:"next,omitempty"`
	// Damaged says that records were met which cannot be read, or are gone.
	Damaged bool `json:"damaged,omitzero"`
}

// A hit is where the index says that an entry is.
type hit struct {
	time, seq      int64
	chain          string
	block, outcome int64 // outcome is block if there is none within reach
}

const cursorLayout = "%d_%d_%s"

func newestFirst(a, b hit) int {
	return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(b.chain, a.chain), cmp.Compare(b.seq, a.seq))
}

// Page returns up to limit entries that match, each call joined with its
// outcome. cursor is empty for the newest, or an earlier page's Next. Records
// written meanwhile do not shift the pages. limit must be positive.
func (l *Log) Page(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	after := hit{time: math.MaxInt64}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, cursorLayout, &after.time, &after.seq, &after.chain); err != nil {
			return Page{}, ErrBadCursor
		}
	}
	page, _, err := l.page(ctx, f, after, limit)
	return page, err
}

// A Story is a call joined with its outcome, and the records that it was joined
// from: the call as it was decided, and then each outcome.
type Story struct {
	Call  *Entry   `json:"call"`
	Steps []*Entry `json:"steps"`
}

// Story returns the call that the filter's ExecutionID names, or ErrNoCall.
func (l *Log) Story(ctx context.Context, f Filter) (Story, error) {
	const lookalikes = 8 // the index has only a checksum of each id
	_, stories, err := l.page(ctx, f, hit{time: math.MaxInt64}, lookalikes)
	if err != nil || len(stories) == 0 || f.ExecutionID == "" {
		return Story{}, cmp.Or(err, ErrNoCall)
	}
	return stories[0], nil
}

func (l *Log) page(ctx context.Context, f Filter, after hit, limit int) (page Page, stories []Story, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("search the audit log: %w", err)
		}
	}()
	q, err := l.newSearch(ctx, f)
	if err != nil {
		return page, nil, err
	}
	hits, damaged, err := q.newest(ctx, after, limit+1)
	if err != nil {
		return page, nil, err
	}
	page.Damaged = damaged
	if len(hits) > limit {
		hits = hits[:limit]
		page.Next = fmt.Sprintf(cursorLayout, hits[limit-1].time, hits[limit-1].seq, hits[limit-1].chain)
	}
	for _, h := range hits {
		story, err := q.read(ctx, h)
		switch {
		case err != nil:
			return page, nil, err
		case story.Call == nil:
			page.Damaged = true
		case f.matches(story.Call): // who may read a record is never left to the index
			page.Entries = append(page.Entries, story.Call)
			stories = append(stories, story)
		}
	}
	return page, stories, nil
}

// newest returns the first n hits that come after one.
func (q *search) newest(ctx context.Context, after hit, n int) (hits []hit, damaged bool, _ error) {
	for _, s := range q.segments {
		if len(hits) == n && s.Until < hits[n-1].time {
			break
		}
		if s.From > after.time {
			continue
		}
		if err := q.load(ctx, s, q.filter.Status != ""); err != nil {
			return nil, false, err
		}
		enough := len(hits) + n
		for r := range q.rows(s) {
			h := hit{r.time(), r.seq(), chainID(s.extent), s.block(r), s.block(r) + int64(r.get(atOutcome))}
			if newestFirst(after, h) < 0 {
				hits = append(hits, h)
				if len(hits) == enough {
					break
				}
			}
		}
		slices.SortFunc(hits, newestFirst)
		hits = hits[:min(n, len(hits))]
		damaged = damaged || s.Damaged
		s.unload()
	}
	return hits, damaged, nil
}

// read returns a hit's story from the chain. It is zero if the record cannot be read.
func (q *search) read(ctx context.Context, h hit) (Story, error) {
	first, err := q.log.find(ctx, h.chain, h.block, func(ln line) bool { return ln.seq == h.seq })
	if first == nil || first.Kind != KindCall {
		return Story{Call: first}, err
	}
	var outcomes []*Entry
	if h.outcome != h.block {
		var near *Entry
		near, err = q.log.find(ctx, h.chain, h.outcome, func(ln line) bool { return ln.of == h.seq })
		if near == nil {
			return Story{}, err
		}
		outcomes = []*Entry{near}
	} else if !first.Status.Ended() {
		if outcomes, err = q.log.lateOutcomes(ctx, first.ExecutionID); err != nil {
			return Story{}, err
		}
	}
	call := *first
	since := time.Time{}
	for _, o := range outcomes {
		call.take(o)
		since = o.Time
	}
	call.Status = q.status(call.ExecutionID, call.Status, since)
	first.Status = cmp.Or(first.Status, callstatus.Running)
	return Story{Call: &call, Steps: append([]*Entry{first}, outcomes...)}, nil
}

// find returns the record in a block that is wanted, or nil if none can be read.
func (l *Log) find(ctx context.Context, chain string, block int64, wanted func(line) bool) (*Entry, error) {
	lines := l.blockAt(logPrefix+chain, block)
	for ln, ok := lines.next(ctx); ok; ln, ok = lines.next(ctx) {
		if wanted(ln) {
			return ln.entry(chain), nil
		}
	}
	return nil, lines.err
}
