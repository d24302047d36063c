package sqlite

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"gatehouse/internal/store"
)

// This file folds the journal's blocks into the database, many to a commit. These rules keep the journal out of sight:
//
//   - Every other write, and every read of a log, folds first. So the database never has a write without the appends before it.
//   - The journal is rewound or removed only once its blocks are on disk in the database.
//   - A journal that is full or has met a fault is paused, as it is on a disk with little room. Appends are then
//     committed one by one, and so meet any fault of the database themselves. The upkeep resumes the journal.
//   - Opening the store folds whatever a crash has left.

const (
	// foldAt is how many bytes of unfolded blocks wake the upkeep. It also folds whenever it measures the disk.
	foldAt = 128 << 10
	// mostUnfolded bounds those bytes if the upkeep falls behind, so that folding them takes a small part of the reserve.
	mostUnfolded = 4 * foldAt
	// journalRoom is the free space that the journal needs. A disk that has this much keeps a whole leastReserve.
	journalRoom = 8 * leastReserve
)

// appendToJournal reports whether it has appended the block. Otherwise nothing was changed.
func (s *Store) appendToJournal(log string, b store.Block) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A log's first block goes to the database, so a journal can add nothing to a database that it does not belong to.
	last, known := s.lastBlockIDs[log]
	if !known || b.Position != last&positionMask+1 || !s.space.allowsJournal() {
		return false
	}
	if len(s.journal.entries)+len(b.Data) > mostUnfolded {
		return false
	}
	added := s.journal.add(log, b, last+1)
	if added {
		s.lastBlockIDs[log] = last + 1
	}
	if !added || len(s.journal.entries) >= foldAt {
		wake(s.journalDue)
	}
	return added
}

// fold commits the journal's blocks. The caller holds s.mu.
func (s *Store) fold(ctx context.Context) error {
	j := s.journal
	if len(j.unfolded) == 0 {
		return nil
	}
	// The blocks have been accepted, so a full store takes them too.
	ctx = store.WithNeed(context.WithoutCancel(ctx), max(store.NeedOf(ctx), store.Urgent))
	if err := s.writeWithRoom(ctx, s.insertUnfolded); err != nil {
		j.paused = true
		return err
	}
	s.noteGrowth(ctx, len(j.entries))
	j.markFolded()
	return nil
}

// insertUnfolded is one transaction. It may be run again after any failure.
func (s *Store) insertUnfolded(ctx context.Context) error {
	if _, err := s.writer.ExecContext(ctx, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	// This fails harmlessly after the commit, and after those errors on which SQLite rolls back by itself.
	defer func() { _, _ = s.writer.ExecContext(ctx, `ROLLBACK`) }()
	for _, row := range s.journal.unfolded {
		if _, err := s.writes.exec(ctx, insertBlock, row.id, row.data); err != nil {
			return err
		}
	}
	_, err := s.writer.ExecContext(ctx, `COMMIT`)
	return err
}

// lockAndFold makes every earlier append visible in the database.
func (s *Store) lockAndFold(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fold(ctx)
}

// foldForReading folds the journal. Logs can still be read while the database takes
// no writes, so after a failure it returns a copy of the blocks that the database lacks.
func (s *Store) foldForReading(ctx context.Context) (unfolded []blockRow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fold(ctx); err == nil {
		return nil
	}
	for _, row := range s.journal.unfolded {
		row.data = bytes.Clone(row.data)
		unfolded = append(unfolded, row)
	}
	return unfolded
}

// tendJournal folds the journal, and resumes it if it is paused. Only one goroutine may call it.
// What fails here is tried again, and is reported to those who write meanwhile.
func (s *Store) tendJournal(ctx context.Context) {
	s.mu.Lock()
	resumable := s.journal.paused && s.space.allowsJournal()
	err := s.fold(ctx)
	s.mu.Unlock()
	if err != nil || !resumable {
		return
	}
	// Appends go on meanwhile, but none enters a paused journal.
	if err := s.syncDatabase(ctx); err != nil {
		return
	}
	s.journal.syncs.forgetFailure()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal.rewind()
}

// recoverJournal opens the journal, moves what a crash has left there into the database, and empties it.
func (s *Store) recoverJournal(ctx context.Context, dir string) error {
	j, left, err := openJournal(dir)
	if err != nil {
		return err
	}
	s.journal = j
	ctx = store.WithNeed(ctx, store.Recovery)
	err = s.write(ctx, func(ctx context.Context) error { return s.adopt(ctx, left) })
	if err == nil {
		err = s.syncDatabase(ctx)
	}
	if err != nil {
		return fmt.Errorf("move the latest records from %s into it: %w", JournalName, err)
	}
	if err := j.file.Truncate(0); err != nil {
		return err
	}
	clear(s.lastBlockIDs) // The database may not have every log that the journal named.
	j.rewind()
	return nil
}

// adopt takes, as unfolded, each block in a journal's content that is the next of its log. Any other was
// folded already, or follows one that a power cut took before either was synced. The caller holds s.mu.
func (s *Store) adopt(ctx context.Context, content []byte) error {
	for log, b := range entriesIn(content) {
		last, err := s.lastBlockID(ctx, log)
		if err != nil {
			return err
		}
		s.lastBlockIDs[log] = last
		if b.Position == last&positionMask+1 {
			s.journal.unfolded = append(s.journal.unfolded, blockRow{log: log, id: last + 1, data: b.Data})
			s.lastBlockIDs[log] = last + 1
		}
	}
	return nil
}

// closeJournal folds the journal and removes it. After an error the file stays, for the next opening.
func (s *Store) closeJournal() error {
	s.mu.Lock()
	s.journal.paused = true
	s.mu.Unlock()
	err := s.syncDatabase(context.Background())
	_ = s.journal.file.Close()
	if err != nil {
		return err
	}
	return os.Remove(s.journal.file.Name())
}
