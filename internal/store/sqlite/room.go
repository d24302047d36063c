package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"gatehouse/internal/disk"
	"gatehouse/internal/store"
)

// This file keeps the store usable on a disk that is full, whoever filled it. Deleting rows takes room too, in the
// write-ahead log, so a file holds some in reserve. A full store refuses ordinary writes. For the others it releases
// a step of the reserve at a time, just before it writes, which leaves little for another program to take.

const (
	// The reserve is leastReserve and an eighth of the database, but at most mostReserve and an eighth of the disk.
	leastReserve = 4 << 20
	mostReserve  = 256 << 20
	reserveStep  = 128 << 10

	// The disk is measured every measureEvery, and for a write that a full store would refuse, after remeasureAfter.
	measureEvery   = time.Second
	remeasureAfter = 100 * time.Millisecond
	// largeValue is the size from which a record is first held against the free space.
	largeValue = 256 << 10
)

// room is what the store knows of its disk. The write lock guards it.
type room struct {
	path    string // of the database
	reserve disk.Reserve
	// keeping says that the reserve is to be made and restored. One that is there is used either way.
	keeping bool
	// full refuses ordinary writes. Failing only says that the last write met a fault of the disk.
	full, failing bool
	measured      time.Time
	// trimmed says that blocks were removed since the store became full.
	trimmed bool
}

// A measure is the disk at one moment.
type measure struct {
	disk.Usage
	// spare is the database's unused pages, less those that the write-ahead log has yet to add to its file.
	spare int64
	// wanted is the size of a whole reserve.
	wanted int64
}

func (m measure) room() int64 { return m.Free + m.spare }

// A store is full with less room than fullMark, and stays so until it has resumeMark.
func (m measure) fullMark() int64   { return m.wanted / 16 }
func (m measure) resumeMark() int64 { return m.wanted / 8 }

// leastToResume is the reserve that is enough to go on with after archiving. It still allows for archiving again.
func (m measure) leastToResume() int64 { return m.wanted / 4 }

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// measureDisk leaves spare at zero. A disk that cannot be measured has no Total, and is full only when a write fails.
func (r *room) measureDisk() measure {
	usage, _ := disk.Measure(filepath.Dir(r.path))
	m := measure{Usage: usage, wanted: min(leastReserve+fileSize(r.path)/8, mostReserve)}
	if m.Total > 0 {
		m.wanted = min(m.wanted, m.Total/8)
	}
	m.wanted -= m.wanted % reserveStep
	return m
}

// beforeOpen makes room for SQLite's side files, and for the few small files that a start writes beside them.
func (r *room) beforeOpen() {
	m := r.measureDisk()
	r.full = m.Total > 0 && m.Free < m.resumeMark()
	if r.full {
		r.reserve.Release(2*reserveStep-m.Free, 0)
	}
}

func (s *Store) measure(ctx context.Context) measure {
	m := s.room.measureDisk()
	m.spare = s.pragma(ctx, "freelist_count")*pageSize - s.unmovedGrowth(ctx)
	return m
}

// unmovedGrowth is how much the database's file grows when the write-ahead log is moved into it.
func (s *Store) unmovedGrowth(ctx context.Context) int64 {
	return max(s.pragma(ctx, "page_count")*pageSize-fileSize(s.room.path), 0)
}

// pragma returns a number that SQLite keeps, or zero if it cannot be read.
func (s *Store) pragma(ctx context.Context, name string) (n int64) {
	_ = s.writer.QueryRowContext(ctx, "PRAGMA "+name).Scan(&n)
	return n
}

// KeepReserve has the store hold disk space in reserve from now on, in a file that stays when it is closed.
func (s *Store) KeepReserve(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room.keeping = true
	if s.room.full {
		return // The rest of the start needs what beforeOpen has released.
	}
	ctx = context.WithoutCancel(ctx)
	s.rebuildIfSmall(ctx)
	s.review(ctx)
}

// Space implements store.Store.
func (s *Store) Space(ctx context.Context) (store.Space, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.review(context.WithoutCancel(ctx))
	return store.Space{Free: max(m.room(), 0), Total: m.Total, Reserve: s.room.reserve.Size(), Full: s.room.full || s.room.failing}, nil
}

// review settles whether the store is full, and brings the reserve to its size as far as there is room.
func (s *Store) review(ctx context.Context) measure {
	r := &s.room
	r.measured = time.Now()
	m := s.measure(ctx)
	s.noteIfFull(m)
	if s.sizeReserve(m) {
		m = s.measure(ctx)
	}
	if r.full && s.canResume(ctx, m) {
		r.full = false
	}
	if r.failing && !r.full {
		r.failing = !s.takesWrites(ctx)
	}
	r.trimmed = r.trimmed && r.full
	return m
}

func (s *Store) noteIfFull(m measure) {
	if m.Total > 0 && m.room() < m.fullMark() {
		s.room.full = true
	}
}

// sizeReserve reports whether it has changed the reserve.
func (s *Store) sizeReserve(m measure) bool {
	r := &s.room
	if !r.keeping {
		return false
	}
	missing := m.wanted - r.reserve.Size()
	// A full store takes back nearly all that is free, and one that is not leaves what it needs to stay so.
	available := min(m.Free, m.room()) - 2*m.resumeMark()
	switch {
	case m.Total == 0:
		available = missing
	case r.full && r.trimmed && available < 0:
		// Another program has filled the disk, and archiving gave back little. A part of the reserve will do for now.
		return r.reserve.Release(-available, m.leastToResume())
	case r.full && !r.trimmed:
		available = min(m.Free, m.room()) - m.fullMark()
	}
	switch {
	case missing < 0:
		return r.reserve.Release(-missing, 0)
	case min(missing, available) > 0:
		return r.reserve.Grow(min(missing, available)) == nil // After a failure, the next review tries again.
	}
	return false
}

func (s *Store) canResume(ctx context.Context, m measure) bool {
	r := &s.room
	enough := m.wanted
	if r.trimmed {
		enough = m.leastToResume()
	}
	walRoom := m.Free + fileSize(r.path+"-wal")
	if m.Total > 0 && min(m.room(), walRoom) < m.resumeMark() {
		return false
	}
	if r.keeping && (r.reserve.Size() < enough || r.reserve.Lent()) {
		return false
	}
	return s.takesWrites(ctx)
}

// takesWrites makes a write that changes nothing. A quota or a failing disk shows in no other way.
func (s *Store) takesWrites(ctx context.Context) bool {
	s.restartWAL(ctx)
	_, err := s.writer.ExecContext(ctx, fmt.Sprintf(`PRAGMA user_version = %d`, store.Format))
	return err == nil
}

// writeWithRoom runs f, which is one transaction, and runs it again for as long as room can be made for it.
func (s *Store) writeWithRoom(ctx context.Context, f func(context.Context) error) error {
	need := store.NeedOf(ctx)
	if s.refuses(ctx, need) {
		return store.ErrFull
	}
	err := f(ctx)
	if !isDiskFault(err) {
		return err
	}
	for {
		moved := s.restartWAL(ctx)
		// The log is written from its start only once all of it is moved. Growing it is the last resort.
		if !moved && s.unmovedGrowth(ctx) > 0 && s.unmovedGrowth(ctx) < s.room.reserve.Size()/2 && s.releaseFor(need) {
			continue
		}
		err = f(ctx)
		if !isDiskFault(err) {
			return err
		}
		if !s.releaseFor(need) {
			break
		}
	}
	s.room.failing = true
	s.noteIfFull(s.measure(ctx))
	if codeOf(err) == codes.SQLITE_FULL {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}

// refuses reports whether a write of that need must not even be tried.
func (s *Store) refuses(ctx context.Context, need store.Need) bool {
	if !s.room.full || need == store.Recovery {
		return false
	}
	if need == store.Urgent {
		// A write that fits in the write-ahead log still takes room later, when it is moved.
		m := s.measure(ctx)
		return m.Total > 0 && m.room()+s.room.reserve.Size() < m.leastToResume()
	}
	if time.Since(s.room.measured) > remeasureAfter {
		s.review(ctx)
	}
	return s.room.full
}

// releaseFor gives a step of the reserve to the file system, if a write of that need may have it.
func (s *Store) releaseFor(need store.Need) bool {
	var keep int64
	switch need {
	case store.Ordinary:
		return false
	case store.Urgent:
		keep = s.room.measureDisk().wanted / 8
	}
	released := s.room.reserve.Release(reserveStep, keep)
	s.room.full = s.room.full || released // No ordinary write may have what was released.
	return released
}

// admit refuses a large record that would fill the disk, which would stop the small writes of everyone else.
// It takes its size twice: in the write-ahead log, and in the database.
func (s *Store) admit(ctx context.Context, size int) error {
	if size < largeValue {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.measure(context.WithoutCancel(ctx))
	if m.Total > 0 && m.room() < 2*int64(size)+m.resumeMark() {
		return store.ErrFull
	}
	return nil
}

// codeOf returns SQLite's primary result code, or zero.
func codeOf(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// isDiskFault reports whether room may mend an error. SQLite reports a quota, and a full disk under its
// shared memory, as failures of I/O.
func isDiskFault(err error) bool {
	return err != nil && (codeOf(err) == codes.SQLITE_FULL || codeOf(err) == codes.SQLITE_IOERR)
}
