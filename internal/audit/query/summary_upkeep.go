package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

// quietTime is how long a segment that is not full must have had no new row to be put in a group. Its process has most likely ended.
const quietTime = time.Hour

// summarize removes the groups that are out of date, and makes new ones of so many segments from those that have none.
func (x *Index) summarize(ctx context.Context, size int) error {
	loose := map[member]*segment{}
	for _, s := range x.segments {
		if s.Full || x.snapshot.Time.Sub(time.UnixMicro(s.Until)) > quietTime {
			loose[s.asMember()] = s
		}
	}
	groups, err := readGroups(ctx, x.storage)
	if err != nil {
		return err
	}
	for name, listed := range groups {
		if !listed.isCurrent(loose) {
			if err := x.removeGroup(ctx, name); err != nil {
				return err
			}
			continue
		}
		for _, m := range listed.Members {
			delete(loose, m)
		}
	}

	ungrouped := slices.DeleteFunc(slices.Clone(x.segments), func(s *segment) bool { return loose[s.asMember()] == nil })
	slices.SortStableFunc(ungrouped, func(a, b *segment) int { return cmp.Compare(a.Until, b.Until) })
	for members := range slices.Chunk(ungrouped[:len(ungrouped)/size*size], size) {
		if err := x.saveGroup(ctx, members); err != nil {
			return err
		}
	}
	return nil
}

// isCurrent reports whether a group's members are all among these segments, and none has had
// its last unfinished call end since. The receiver is nil for a group that is damaged.
func (s *summary) isCurrent(segments map[member]*segment) bool {
	if s == nil {
		return false
	}
	for i, m := range s.Members {
		now := segments[m]
		if now == nil || s.Unfinished&(1<<i) != 0 && !now.HasUnfinished {
			return false
		}
	}
	return true
}

func (x *Index) removeGroup(ctx context.Context, name string) error {
	for _, f := range facets() {
		if err := x.storage.Remove(ctx, chain.IndexSummaryKind, summaryKey(f, name)); err != nil {
			return err
		}
	}
	return nil
}

// saveGroup stores the summaries of some segments, unless another process just has. The group is named after the first.
func (x *Index) saveGroup(ctx context.Context, members []*segment) error {
	group := newGroupBuilder()
	for _, s := range members {
		if err := x.load(ctx, s); err != nil {
			return err
		}
		group.add(s)
		s.unload()
	}
	for _, f := range facets() {
		encoded, err := group.encode(f)
		if err != nil {
			return err
		}
		key := summaryKey(f, members[0].key())
		left, err := x.storage.Store.Get(ctx, chain.IndexSummaryKind, key) // An attempt that was interrupted may have left one.
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		sealed := x.storage.Key.Seal(encoded, chain.IndexSummaryKind+" "+key)
		err = x.storage.Store.Put(ctx, chain.IndexSummaryKind, store.Record{Key: key, Value: sealed, Version: left.Version})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
