package sqlite

import (
	"context"
	"errors"
	"os"
	"sync"
)

// wal puts commits on disk by syncing SQLite's write-ahead log from outside.
// That is all that synchronous=FULL adds to NORMAL, but SQLite would hold the
// write lock meanwhile, and appends that need no sync would wait. SQLite takes
// no locks on this file, so a second descriptor does not disturb it.
type wal struct {
	file  *os.File
	syncs sharedSync

	moving sync.Mutex // held for a checkpoint, because SQLite refuses a second one at once

	// unmoved is about how many bytes were appended since due was last signalled. The write lock guards it.
	unmoved int
	// moveAt is moveEvery, or less where the log must stay short.
	moveAt int
	// limit is the length at which SQLite moves the log, unless a move is under way.
	limit int64
	due   chan struct{}
}

// SQLite moves the write-ahead log into the database in the commit that makes it
// walLimit long, and every call waits. Moving each moveEvery bytes in the
// background leaves little for that commit to do.
const (
	longestWAL = 4000 * pageSize
	moveEvery  = 2 << 20
	pageSize   = 4096 // SQLite's default. Pages of 16 KB make recording a call slower.
)

// walLimit is the length that the write-ahead log may reach on a disk of that size, which is zero if it is not known.
func walLimit(diskSize int64) int64 {
	if diskSize == 0 {
		return longestWAL
	}
	return min(longestWAL, diskSize/16)
}

// noteGrowth notes a commit, which rewrites about two pages beside its own bytes. The caller holds s.mu.
//
// Moving the log takes as much room again as the log has, so one that outgrew its disk could never be moved.
// The writer therefore checks for itself, and waits for the move where that has fallen far behind.
func (s *Store) noteGrowth(ctx context.Context, bytes int) {
	w := s.wal
	w.unmoved += bytes + 2*pageSize
	if w.unmoved < w.moveAt {
		return
	}
	w.unmoved = 0
	wake(w.due)
	if fileSize(w.file.Name()) > 2*w.limit {
		s.moveWAL(ctx)
	}
	s.noteRoom(s.measure(ctx))
}

// moveWAL moves the write-ahead log into the database, without the write lock. What it fails to move is left for SQLite.
func (s *Store) moveWAL(ctx context.Context) {
	s.wal.moving.Lock()
	defer s.wal.moving.Unlock()
	_, _ = s.db.ExecContext(context.WithoutCancel(ctx), `PRAGMA wal_checkpoint(PASSIVE)`)
}

func openWAL(path string, limit int64) (*wal, error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &wal{file: f, limit: limit, moveAt: int(min(moveEvery, limit/2)), due: make(chan struct{}, 1)}, nil
}

// emptyWAL moves every commit into the database file and syncs that.
func (s *Store) emptyWAL(ctx context.Context) error { return s.checkpoint(ctx, "TRUNCATE") }

// restartWAL is emptyWAL, but the log keeps its room on the disk for the next commits. It reports whether it succeeded.
func (s *Store) restartWAL(ctx context.Context) bool { return s.checkpoint(ctx, "RESTART") == nil }

// checkpoint runs a checkpoint of the given mode on the writing connection. The caller holds s.mu.
func (s *Store) checkpoint(ctx context.Context, mode string) error {
	s.wal.moving.Lock()
	defer s.wal.moving.Unlock()
	var busy, frames, moved int
	err := s.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint("+mode+")").Scan(&busy, &frames, &moved)
	if err == nil && busy != 0 {
		return errors.New("another program is using the database")
	}
	return err
}
