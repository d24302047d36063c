package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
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
	Entries []*audit.Entry `json:"entries"`
	// Next is the cursor for older entries. It is empty on the last page.
	Next string `json:"next,omitempty"`
	// Damaged says that records were met which cannot be read, or are gone.
	Damaged bool `json:"damaged,omitzero"`
	// Searched counts the entries that were searched for the filter's text. They are all ones that the reader may see.
	Searched int `json:"searched,omitzero"`
	// SearchedTo is set if that search paused before the page was full, and is how far back it got. Next goes on from there.
	SearchedTo time.Time `json:"searched_to,omitzero"`
}

// cursorLayout spells the time, seq and chain of a page's last entry.
const cursorLayout = "%d_%d_%s"

// Page returns up to limit entries that match, each call joined with its outcome. The limit must be positive.
// The cursor is empty for the newest, or an earlier page's Next. Records written meanwhile do not shift the pages.
//
// A search for text does a bounded amount of work, so its page may be short or empty and still have a Next.
func (r *Reader) Page(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	after := hit{time: math.MaxInt64}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, cursorLayout, &after.time, &after.seq, &after.chain); err != nil {
			return Page{}, ErrBadCursor
		}
	}
	index, err := openWithGaps(ctx, r.log)
	if err != nil {
		return Page{}, fmt.Errorf("search the audit log: %w", err)
	}
	var page Page
	if f.Text == "" {
		page, _, err = r.search(ctx, index, f, after, limit)
	} else {
		page, err = r.searchText(ctx, index, f, after, limit)
	}
	if err != nil {
		return page, fmt.Errorf("search the audit log: %w", err)
	}
	return page, nil
}

// cursor returns the cursor for what is older than the hit.
func (h hit) cursor() string { return fmt.Sprintf(cursorLayout, h.time, h.seq, h.chain) }

// search returns the page that follows a hit, and the story of each of its entries.
func (r *Reader) search(ctx context.Context, index *Index, f Filter, after hit, limit int) (page Page, stories []Story, _ error) {
	hits, damaged, err := newSearch(index, f).newest(ctx, after, limit+1)
	if err != nil {
		return page, nil, err
	}
	page.Damaged = damaged
	if len(hits) > limit {
		hits = hits[:limit]
		page.Next = hits[limit-1].cursor()
	}
	for _, h := range hits {
		story, err := r.readStory(ctx, h, &index.snapshot)
		if err != nil {
			return page, nil, err
		}
		if page.add(story.Call, &f) {
			stories = append(stories, story)
		}
	}
	return page, stories, nil
}

// add adds an entry if the filter selects it, and reports whether it did. Nil stands for one that could not be read.
func (p *Page) add(e *audit.Entry, f *Filter) bool {
	if e == nil {
		p.Damaged = true
		return false
	}
	if !f.matches(e) { // Who may read a record is never left to the index.
		return false
	}
	p.Entries = append(p.Entries, e)
	return true
}

// readStory reads a hit from its chain. An event's story has no steps. The story is zero if a record cannot be read.
func (r *Reader) readStory(ctx context.Context, h hit, snapshot *audit.Snapshot) (Story, error) {
	first, err := r.findInBlock(ctx, h.chain, h.block, func(ln chain.Line) bool { return ln.Seq == h.seq })
	if first == nil || first.Kind != audit.KindCall {
		return Story{Call: first}, err
	}
	var outcomes []*audit.Entry
	switch {
	case h.outcomeBlock != h.block:
		outcome, err := r.findInBlock(ctx, h.chain, h.outcomeBlock, func(ln chain.Line) bool { return ln.Of == h.seq })
		if outcome == nil {
			return Story{}, err
		}
		outcomes = []*audit.Entry{outcome}
	case !first.Status.Ended():
		if outcomes, err = lateOutcomes(ctx, r.log.Storage(), first.ExecutionID); err != nil {
			return Story{}, err
		}
	}
	call := *first
	var lastChange time.Time
	for _, outcome := range outcomes {
		applyOutcome(&call, outcome)
		lastChange = outcome.Time
	}
	call.Status = snapshot.Status(call.ExecutionID, call.Status, lastChange)
	first.Status = cmp.Or(first.Status, callstatus.Running)
	return Story{Call: &call, Steps: append([]*audit.Entry{first}, outcomes...)}, nil
}

// findInBlock returns the first record in a block that is wanted, or nil if none can be read.
func (r *Reader) findInBlock(ctx context.Context, chainID string, block int64, wanted func(chain.Line) bool) (*audit.Entry, error) {
	lines := r.log.Storage().ReadBlock(chain.LogPrefix+chainID, block)
	for ln, ok := lines.Next(ctx); ok; ln, ok = lines.Next(ctx) {
		if wanted(ln) {
			return decodeEntry(ln.Text, chainID), nil
		}
	}
	return nil, lines.Err()
}
