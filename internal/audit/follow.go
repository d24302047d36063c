package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

const (
	// followerKind holds each follower's bookmark, under its name.
	followerKind = "audit_follower"
	// A batch ends with the block that takes it to followBatch records, or in
	// which followScan have been looked at.
	followBatch, followScan = 200, 20_000
)

// A bookmark holds, for each chain, the position of the last block that was read.
type bookmark map[string]int64

// Follow hands deliver the next batch of records that keep selects, and then
// moves the cursor that is stored under name past them. more says whether to
// call again at once. After an error the same records come again, so each is
// delivered at least once; Chain and Seq identify it. Several processes may
// follow under one name, at the price of repeats.
//
// Records come as they were written, in order within each chain: a call that is
// about to leave has the status "running", and each of its outcomes follows as
// an entry of KindOutcome with its execution id and project.
//
// A new name starts at the oldest record. From then until Unfollow, nothing is
// archived that it has yet to get.
func (l *Log) Follow(ctx context.Context, name string, keep func(*Entry) bool, deliver func([]*Entry) error) (more bool, _ error) {
	r, mark, err := l.follower(ctx, name)
	if err != nil {
		return false, fmt.Errorf("follow the audit log: %w", err)
	}
	entries, scanned, err := l.readAfter(ctx, mark, keep)
	if err != nil {
		return false, fmt.Errorf("follow the audit log: %w", err)
	}
	if scanned == 0 {
		return false, nil
	}
	if len(entries) > 0 {
		if err := deliver(entries); err != nil {
			return false, err
		}
	}
	if r.Value, err = json.Marshal(mark); err == nil {
		err = l.store.Put(ctx, followerKind, r)
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return false, fmt.Errorf("store the audit log's cursor: %w", err)
	}
	return len(entries) >= followBatch || scanned >= followScan, nil
}

// follower returns a name's record, which it makes if there is none.
func (l *Log) follower(ctx context.Context, name string) (store.Record, bookmark, error) {
	for {
		r, err := l.store.Get(ctx, followerKind, name)
		if !errors.Is(err, store.ErrNotFound) {
			return r, bookmarkIn(r), err
		}
		if err := l.store.Put(ctx, followerKind, store.Record{Key: name}); err != nil && !errors.Is(err, store.ErrConflict) {
			return r, nil, err
		}
	}
}

// bookmarkIn starts again from the oldest record if r cannot be read.
func bookmarkIn(r store.Record) bookmark {
	var mark bookmark
	if json.Unmarshal(r.Value, &mark) != nil || mark == nil {
		return bookmark{}
	}
	return mark
}

// Followers returns the names that have a cursor and start with prefix.
func (l *Log) Followers(ctx context.Context, prefix string) (names []string, _ error) {
	records, err := l.store.List(ctx, followerKind, prefix)
	for _, r := range records {
		names = append(names, r.Key)
	}
	return names, err
}

// Unfollow forgets a name's cursor, which then no longer holds back archiving.
func (l *Log) Unfollow(ctx context.Context, name string) error {
	return l.remove(ctx, followerKind, name)
}

// readAfter returns a batch of the records after mark, and moves mark past them.
// It passes over a record that cannot be read, which Verify names.
func (l *Log) readAfter(ctx context.Context, mark bookmark, keep func(*Entry) bool) (entries []*Entry, scanned int, _ error) {
	extents, err := l.extents(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, e := range extents {
		chain := chainID(e)
		e.First = max(e.First, mark[chain]+1)
		lines := cursor{store: l.store, span: e}
		for len(lines.rest) > 0 || len(entries) < followBatch && scanned < followScan {
			ln, ok := lines.next(ctx)
			if !ok {
				break
			}
			mark[chain] = lines.at
			scanned++
			entry := ln.entry(chain)
			if entry == nil || entry.Kind == kindOpening {
				continue
			}
			if entry.Kind == KindCall {
				entry.Status = cmp.Or(entry.Status, callstatus.Running)
			}
			if keep(entry) {
				entries = append(entries, entry)
			}
		}
		if lines.err != nil {
			return nil, 0, lines.err
		}
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return a.Time.Compare(b.Time) })
	return entries, scanned, nil
}
