package sqlite

import (
	"context"
	"fmt"

	"gatehouse/internal/store"
)

// This file gives the pages of trimmed blocks back to the file system, so that the reserve can be restored and an
// archive can go to the same disk. That moves other pages, so it is done only where the disk has less than ample room.

const (
	// ample is the free space from which the files are left at their size.
	ample = 5 << 30
	// shrinkBatch is how many pages are given back for each hold of the write lock.
	shrinkBatch = 32
	// incremental is the auto_vacuum of a database that can give pages back. Earlier versions made theirs without it.
	incremental = 2
	// largestRebuilt bounds the content of such a database that is rebuilt, which takes memory and holds up all writes.
	largestRebuilt = 32 << 20
)

// shrink gives back the unused pages. What it fails to give is still there for SQLite to use again.
func (s *Store) shrink(ctx context.Context) {
	for more := true; more; {
		more = false
		_ = s.write(ctx, func(ctx context.Context) error {
			unused := s.pragma(ctx, "freelist_count")
			if unused == 0 || s.space.measureDisk().Free >= ample || s.pragma(ctx, "auto_vacuum") != incremental {
				return nil
			}
			err := s.runToEnd(ctx, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, shrinkBatch))
			more = err == nil && s.pragma(ctx, "freelist_count") < unused
			return err
		})
	}
}

// runToEnd runs a statement that does a part of its work for each row.
func (s *Store) runToEnd(ctx context.Context, statement string) error {
	rows, err := s.writer.QueryContext(ctx, statement)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		continue
	}
	return rows.Err()
}

// afterTrim makes the files as short as their content, and lets a full store go on if that gave it room.
func (s *Store) afterTrim(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.space.measureDisk().Free < ample {
		_ = s.emptyWAL(ctx)
	}
	s.rebuildIfSmall(ctx)
	s.space.trimmed = true
	s.reviewSpace(ctx)
}

// rebuildIfSmall turns a database that cannot give pages back into one that can, where the disk may need that.
func (s *Store) rebuildIfSmall(ctx context.Context) {
	content := (s.pragma(ctx, "page_count") - s.pragma(ctx, "freelist_count")) * pageSize
	if s.pragma(ctx, "auto_vacuum") == incremental || content > largestRebuilt {
		return
	}
	free := s.space.measureDisk().Free
	if free >= ample || content > free+s.space.reserve.Size()/2 {
		return
	}
	_ = s.writeWithRoom(store.WithNeed(ctx, store.Urgent), func(ctx context.Context) error {
		// The copy is made in memory, so that nothing of the store is written outside the data folder.
		_, err := s.writer.ExecContext(ctx, `PRAGMA temp_store = MEMORY; PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
		return err
	})
	_ = s.emptyWAL(ctx)
}
