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
}

// A Story is a call joined with its outcome, and the records that it was joined
// from: the call as it was decided, and then each outcome.
type Story struct {
	Call  *audit.Entry   `json:"call"`
	Steps []*audit.Entry `json:"steps"`
}

// cursorLayout spells the time, seq and chain of a page's last entry.
const cursorLayout = "%d_%d_%s"

// Page returns up to limit entries that match, each call joined with its outcome. The limit must be positive.
// The cursor is empty for the newest, or an earlier page's Next. Records written meanwhile do not shift the pages.
func (r *Reader) Page(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	after := hit{time: math.MaxInt64}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, cursorLayout, &after.time, &after.seq, &after.chain); err != nil {
			return Page{}, ErrBadCursor
		}
	}
	page, _, err := r.search(ctx, f, after, limit)
	if err != nil {
		return page, fmt.Errorf("search the audit log: %w", err)
	}
	return page, nil
}

// Story returns the call that the filter's ExecutionID names, or ErrNoCall.
func (r *Reader) Story(ctx context.Context, f Filter) (Story, error) {
	// The index has only a checksum of each id, so a few other calls may be found too.
	const candidates = 8
	_, stories, err := r.search(ctx, f, hit{time: math.MaxInt64}, candidates)
	if err != nil {
		return Story{}, fmt.Errorf("search the audit log: %w", err)
	}
	if len(stories) == 0 || f.ExecutionID == "" {
		return Story{}, ErrNoCall
	}
	return stories[0], nil
}

// search returns the page that follows a hit, and the story of each of its entries.
func (r *Reader) search(ctx context.Context, f Filter, after hit, limit int) (page Page, stories []Story, _ error) {
	index, err := OpenIndex(ctx, r.log)
	if err != nil {
		return page, nil, err
	}
	hits, damaged, err := newSearch(index, f).newest(ctx, after, limit+1)
	if err != nil {
		return page, nil, err
	}
	page.Damaged = damaged
	if len(hits) > limit {
		hits = hits[:limit]
		last := hits[limit-1]
		page.Next = fmt.Sprintf(cursorLayout, last.time, last.seq, last.chain)
	}
	for _, h := range hits {
		story, err := r.readStory(ctx, h, &index.snapshot)
		switch {
		case err != nil:
			return page, nil, err
		case story.Call == nil:
			page.Damaged = true
		case f.matches(story.Call): // Who may read a record is never left to the index.
			page.Entries = append(page.Entries, story.Call)
			stories = append(stories, story)
		}
	}
	return page, stories, nil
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
