package sqlite

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"gatehouse/internal/disk"
	"gatehouse/internal/store"
)

// Sync implements store.Store. Concurrent callers share one sync.
func (s *Store) Sync(ctx context.Context) error {
	// Where the database has writes to put on disk too, folding the journal into it saves a second sync.
	if s.wal.syncs.isUpToDate() {
		if err := s.syncJournal(); err == nil {
			return nil
		}
	}
	return s.syncDatabase(ctx)
}

// syncJournal puts the journal on disk. After an error it is paused, and only the database can make its blocks safe.
func (s *Store) syncJournal() error {
	err := s.journal.syncs.await(func(earlier error) error {
		if earlier != nil {
			return earlier
		}
		return disk.SyncData(s.journal.file)
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.journal.paused = true
	}
	return err
}

// syncDatabase folds the journal, and puts the database on disk with all that has been written or appended.
func (s *Store) syncDatabase(ctx context.Context) error {
	if err := s.lockAndFold(ctx); err != nil {
		return fmt.Errorf("put the store on disk: %w", err)
	}
	s.wal.syncs.noteWrite() // A fold does not count as one by itself, since the journal still has its blocks.
	return s.syncWAL(ctx)
}

// syncWAL puts the writes that have been committed on disk.
func (s *Store) syncWAL(ctx context.Context) error {
	err := s.wal.syncs.await(func(earlier error) error {
		if earlier != nil {
			return s.write(store.WithNeed(context.WithoutCancel(ctx), store.Urgent), s.emptyWAL)
		}
		return disk.SyncData(s.wal.file)
	})
	if err != nil {
		return fmt.Errorf("put the store on disk: %w", err)
	}
	return nil
}

// A sharedSync lets those who wait for one file to be on disk share a sync.
type sharedSync struct {
	// These count the writes that were made, and those that are on disk.
	written, synced atomic.Int64

	mu sync.Mutex // held for a sync
	// failure is the error of the last sync.
	failure error
}

// noteWrite is called after each write.
func (s *sharedSync) noteWrite() { s.written.Add(1) }

// isUpToDate reports whether every write that has been noted is on disk.
func (s *sharedSync) isUpToDate() bool { return s.written.Load() <= s.synced.Load() }

// await calls syncFile, unless another caller's sync covers the writes so far. It is told if the sync
// before it failed. That one may have dropped pages which no later sync of the file will try again.
func (s *sharedSync) await(syncFile func(earlier error) error) error {
	needed := s.written.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.synced.Load() >= needed {
		return nil
	}
	covered := s.written.Load()
	s.failure = syncFile(s.failure)
	if s.failure == nil {
		s.synced.Store(covered)
	}
	return s.failure
}

// forgetFailure is called once all that was written to the file is safe elsewhere.
func (s *sharedSync) forgetFailure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = nil
}
