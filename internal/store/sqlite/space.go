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

// spaceState is what the store knows of its disk. The write lock guards it.
type spaceState struct {
	path    string // of the database
	reserve disk.Reserve
	// keepsReserve says that the reserve is to be made and restored. One that is there is used either way.
	keepsReserve bool
	// full refuses ordinary writes. Failing only says that the last write met a fault of the disk.
	full, failing bool
	// tight says that the disk has less room than the journal needs.
	tight    bool
	measured time.Time
	// trimmed says that blocks were removed since the store became full.
	trimmed bool
}

// allowsJournal reports whether blocks that are accepted now can be expected to fit in the database later.
func (state *spaceState) allowsJournal() bool { return !state.tight && !state.full && !state.failing }

// A measurement is the disk at one moment.
type measurement struct {
	disk.Usage
	// spare is the database's unused pages, less those that the write-ahead log has yet to add to its file.
	spare int64
	// wanted is the size of a whole reserve.
	wanted int64
}

// available is how much more the store can hold, without its reserve.
func (m measurement) available() int64 { return m.Free + m.spare }

// A store is full with less room than fullMark, and stays so until it has resumeMark.
func (m measurement) fullMark() int64   { return m.wanted / 16 }
func (m measurement) resumeMark() int64 { return m.wanted / 8 }

// leastToResume is the reserve that is enough to go on with after archiving. It still allows for archiving again.
func (m measurement) leastToResume() int64 { return m.wanted / 4 }

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// measureDisk measures without asking SQLite, so it leaves spare at zero.
// A disk that cannot be measured has no Total, and is full only when a write fails.
func (state *spaceState) measureDisk() measurement {
	usage, _ := disk.Measure(filepath.Dir(state.path))
	m := measurement{Usage: usage, wanted: min(leastReserve+fileSize(state.path)/8, mostReserve)}
	if m.Total > 0 {
		m.wanted = min(m.wanted, m.Total/8)
	}
	m.wanted -= m.wanted % reserveStep
	return m
}

// beforeOpen makes room for SQLite's side files, and for the few small files that a start writes beside them.
func (state *spaceState) beforeOpen() {
	m := state.measureDisk()
	state.full = m.Total > 0 && m.Free < m.resumeMark()
	if state.full {
		state.reserve.Release(2*reserveStep-m.Free, 0)
	}
}

func (s *Store) measure(ctx context.Context) measurement {
	m := s.space.measureDisk()
	m.spare = s.pragma(ctx, "freelist_count")*pageSize - s.unmovedGrowth(ctx)
	return m
}

// unmovedGrowth is how much the database's file grows when the write-ahead log is moved into it.
func (s *Store) unmovedGrowth(ctx context.Context) int64 {
	return max(s.pragma(ctx, "page_count")*pageSize-fileSize(s.space.path), 0)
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
	s.space.keepsReserve = true
	if s.space.full {
		return // The rest of the start needs what beforeOpen has released.
	}
	ctx = context.WithoutCancel(ctx)
	s.rebuildIfSmall(ctx)
	s.reviewSpace(ctx)
}

// Space implements store.Store.
func (s *Store) Space(ctx context.Context) (store.Space, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.reviewSpace(context.WithoutCancel(ctx))
	return store.Space{
		Free:    max(m.available(), 0),
		Total:   m.Total,
		Reserve: s.space.reserve.Size(),
		Full:    s.space.full || s.space.failing,
	}, nil
}

// reviewSpace decides whether the store is full, and brings the reserve to its size as far as there is room.
func (s *Store) reviewSpace(ctx context.Context) measurement {
	state := &s.space
	state.measured = time.Now()
	m := s.measure(ctx)
	s.noteRoom(m)
	resized := s.sizeReserve(m)
	if resized {
		m = s.measure(ctx)
	}
	if state.full && s.canResume(ctx, m) {
		state.full = false
	}
	if state.failing && !state.full {
		state.failing = !s.takesWrites(ctx)
	}
	state.trimmed = state.trimmed && state.full
	return m
}

// noteRoom notes whether the store has become full, and whether it has the room for its journal.
func (s *Store) noteRoom(m measurement) {
	s.space.tight = m.Total > 0 && m.available() < journalRoom
	if m.Total > 0 && m.available() < m.fullMark() {
		s.space.full = true
	}
}

// sizeReserve grows or shrinks the reserve towards its wanted size, and reports whether it changed it.
func (s *Store) sizeReserve(m measurement) bool {
	state := &s.space
	if !state.keepsReserve {
		return false
	}
	missing := m.wanted - state.reserve.Size()
	// A full store takes back nearly all that is free, and one that is not leaves what it needs to stay so.
	takeable := min(m.Free, m.available()) - 2*m.resumeMark()
	switch {
	case m.Total == 0:
		takeable = missing
	case state.full && state.trimmed && takeable < 0:
		// Another program has filled the disk, and archiving gave back little. A part of the reserve will do for now.
		return state.reserve.Release(-takeable, m.leastToResume())
	case state.full && !state.trimmed:
		takeable = min(m.Free, m.available()) - m.fullMark()
	}
	switch {
	case missing < 0:
		return state.reserve.Release(-missing, 0)
	case min(missing, takeable) > 0:
		return state.reserve.Grow(min(missing, takeable)) == nil // After a failure, the next review tries again.
	}
	return false
}

// canResume reports whether a full store has its reserve back, and enough room beside it to take ordinary writes again.
func (s *Store) canResume(ctx context.Context, m measurement) bool {
	state := &s.space
	enough := m.wanted
	if state.trimmed {
		enough = m.leastToResume()
	}
	walRoom := m.Free + fileSize(state.path+"-wal")
	if m.Total > 0 && min(m.available(), walRoom) < m.resumeMark() {
		return false
	}
	if state.keepsReserve && (state.reserve.Size() < enough || state.reserve.Lent()) {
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
		if !moved && s.reserveCoversMove(ctx) {
			released := s.releaseFor(need)
			if released {
				continue
			}
		}
		err = f(ctx)
		if !isDiskFault(err) {
			return err
		}
		released := s.releaseFor(need)
		if !released {
			break
		}
	}
	s.space.failing = true
	s.noteRoom(s.measure(ctx))
	if codeOf(err) == codes.SQLITE_FULL {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}

// reserveCoversMove reports whether moving the write-ahead log needs room, and less than half of the reserve.
func (s *Store) reserveCoversMove(ctx context.Context) bool {
	growth := s.unmovedGrowth(ctx)
	return growth > 0 && growth < s.space.reserve.Size()/2
}

// refuses reports whether a write of that need must not even be tried.
func (s *Store) refuses(ctx context.Context, need store.Need) bool {
	if !s.space.full || need == store.Recovery {
		return false
	}
	if need == store.Urgent {
		// A write that fits in the write-ahead log still takes room later, when it is moved.
		m := s.measure(ctx)
		return m.Total > 0 && m.available()+s.space.reserve.Size() < m.leastToResume()
	}
	if time.Since(s.space.measured) > remeasureAfter {
		s.reviewSpace(ctx)
	}
	return s.space.full
}

// releaseFor gives a step of the reserve to the file system, if a write of that need may have it.
func (s *Store) releaseFor(need store.Need) bool {
	var keep int64
	switch need {
	case store.Ordinary:
		return false
	case store.Urgent:
		keep = s.space.measureDisk().wanted / 8
	}
	released := s.space.reserve.Release(reserveStep, keep)
	s.space.full = s.space.full || released // No ordinary write may have what was released.
	return released
}

// admitLargeValue refuses a large record that would fill the disk, which would stop the small writes of everyone else.
// It takes its size twice: in the write-ahead log, and in the database.
func (s *Store) admitLargeValue(ctx context.Context, size int) error {
	if size < largeValue {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.measure(context.WithoutCancel(ctx))
	if m.Total > 0 && m.available() < 2*int64(size)+m.resumeMark() {
		return store.ErrFull
	}
	return nil
}

// codeOf returns SQLite's primary result code, or zero.
func codeOf(err error) int {
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return 0
	}
	return failure.Code() & 0xff
}

// isDiskFault reports whether more room may fix an error. SQLite reports a quota, and a full disk under its
// shared memory, as failures of I/O.
func isDiskFault(err error) bool {
	return err != nil && (codeOf(err) == codes.SQLITE_FULL || codeOf(err) == codes.SQLITE_IOERR)
}
