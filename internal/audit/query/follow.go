package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// A batch ends with the block that takes it to batchEntries, or in which batchScan records have been looked at.
const (
	batchEntries = 200
	batchScan    = 20_000
)

// A Bookmark holds, by the id of each chain, the position of the last block that was read.
type Bookmark map[string]int64

// A Follower is a program that gets every record, such as a webhook. Nothing is archived that it has yet to get.
type Follower struct {
	Name     string
	Bookmark Bookmark
}

// Followers keeps each follower's bookmark in the store. It is safe for concurrent use.
type Followers struct {
	storage chain.Storage
}

// NewFollowers returns the followers of the log that is in storage.
func NewFollowers(storage chain.Storage) *Followers { return &Followers{storage: storage} }

// Deliver hands deliver a follower's next batch of the records that keep selects, and then moves its bookmark
// past them. It reports whether to call again at once. A new name starts at the oldest record.
//
// After an error the same records come again, so each is delivered at least once. Chain and Seq identify it.
// Several processes may deliver under one name, at the price of repeats.
//
// Records come as they were written, in order within each chain. A call that is about to be sent has the
// status "running", and each of its outcomes follows as an entry of KindOutcome with its execution id and project.
func (f *Followers) Deliver(
	ctx context.Context,
	name string,
	keep func(*audit.Entry) bool,
	deliver func([]*audit.Entry) error,
) (more bool, _ error) {
	r, err := f.getOrCreate(ctx, name)
	if err != nil {
		return false, fmt.Errorf("follow the audit log: %w", err)
	}
	bookmark := decodeBookmark(r.Value)
	entries, scanned, err := readBatch(ctx, f.storage, bookmark, keep)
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
	r.Value, err = json.Marshal(bookmark)
	if err == nil {
		err = f.storage.Store.Put(ctx, chain.FollowerKind, r)
	}
	// After a conflict, another process has delivered these records too, and has moved the bookmark.
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return false, fmt.Errorf("store the audit log's cursor: %w", err)
	}
	return len(entries) >= batchEntries || scanned >= batchScan, nil
}

// getOrCreate returns a follower's record, which it makes if there is none.
func (f *Followers) getOrCreate(ctx context.Context, name string) (store.Record, error) {
	for {
		r, err := f.storage.Store.Get(ctx, chain.FollowerKind, name)
		if !errors.Is(err, store.ErrNotFound) {
			return r, err
		}
		err = f.storage.Store.Put(ctx, chain.FollowerKind, store.Record{Key: name})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return r, err
		}
	}
}

// List returns the followers whose names start with prefix, in order of name.
func (f *Followers) List(ctx context.Context, prefix string) (followers []Follower, _ error) {
	records, err := f.storage.Store.List(ctx, chain.FollowerKind, prefix)
	for _, r := range records {
		followers = append(followers, Follower{Name: r.Key, Bookmark: decodeBookmark(r.Value)})
	}
	return followers, err
}

// Remove forgets a follower, which then no longer holds back archiving.
func (f *Followers) Remove(ctx context.Context, name string) error {
	return f.storage.Remove(ctx, chain.FollowerKind, name)
}

// decodeBookmark starts again from the oldest record if the bookmark cannot be read.
func decodeBookmark(stored []byte) Bookmark {
	var bookmark Bookmark
	if json.Unmarshal(stored, &bookmark) != nil || bookmark == nil {
		return Bookmark{}
	}
	return bookmark
}

// readBatch returns a batch of the records after a bookmark, and moves the bookmark past them.
// It passes over a record that cannot be read, which verification names.
func readBatch(
	ctx context.Context,
	storage chain.Storage,
	bookmark Bookmark,
	keep func(*audit.Entry) bool,
) (entries []*audit.Entry, scanned int, _ error) {
	extents, err := storage.Extents(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, e := range extents {
		chainID := chain.ID(e)
		e.First = max(e.First, bookmark[chainID]+1)
		lines := storage.Read(e)
		for lines.MidBlock() || len(entries) < batchEntries && scanned < batchScan {
			ln, ok := lines.Next(ctx)
			if !ok {
				break
			}
			bookmark[chainID] = lines.Position()
			scanned++
			entry := decodeEntry(ln.Text, chainID)
			if entry == nil || entry.Kind == chain.KindOpening {
				continue
			}
			if entry.Kind == audit.KindCall {
				entry.Status = cmp.Or(entry.Status, callstatus.Running)
			}
			if keep(entry) {
				entries = append(entries, entry)
			}
		}
		if err := lines.Err(); err != nil {
			return nil, 0, err
		}
	}
	slices.SortStableFunc(entries, func(a, b *audit.Entry) int { return a.Time.Compare(b.Time) })
	return entries, scanned, nil
}
