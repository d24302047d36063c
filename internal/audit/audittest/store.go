// Package audittest opens audit logs on a real store whose faults a test can switch on, and reads them back.
// Only tests may import it.
package audittest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/sqlite"
)

// ErrDown is the error of every fault.
var ErrDown = errors.New("the store is down")

// A Store is an SQLite store with a key of its own.
type Store struct {
	store.Store
	Dir string
	Key *seal.Key

	// Down fails every Append and Put, and SyncFails every Sync. LostReply fails the next Append after it is made.
	Down, SyncFails, LostReply atomic.Bool
	// FailsAt counts down the Puts and Trims, to one that fails.
	FailsAt atomic.Int64
	// OnSync, if set, runs before each Sync.
	OnSync func()
	// These count what the store was asked to do.
	Appends, Syncs, BlocksRead, SegmentsRead atomic.Int64

	t testing.TB
}

// NewStore returns an empty store that is closed when the test ends.
func NewStore(t testing.TB) *Store {
	dir := t.TempDir()
	s, err := sqlite.Open(t.Context(), dir)
	Must(t, err)
	wrapped := &Store{Store: s, Dir: dir, Key: seal.NewRandom(), t: t}
	t.Cleanup(func() { Must(t, wrapped.Close()) })
	return wrapped
}

// Sleep lets a long stretch of fake time pass. The database is closed meanwhile, since its upkeep would run for every second of it.
// No log may be writing.
func (s *Store) Sleep(d time.Duration) {
	time.Sleep(time.Minute) // The logs finish what they had put off.
	synctest.Wait()
	Must(s.t, s.Close())
	time.Sleep(d - time.Minute)
	synctest.Wait()
	reopened, err := sqlite.Open(s.t.Context(), s.Dir)
	Must(s.t, err)
	s.Store = reopened
}

func (s *Store) Append(ctx context.Context, log string, b store.Block) error {
	if s.Down.Load() {
		return ErrDown
	}
	s.Appends.Add(1)
	err := s.Store.Append(ctx, log, b)
	if s.LostReply.Swap(false) {
		return ErrDown
	}
	return err
}

func (s *Store) Get(ctx context.Context, kind, key string) (store.Record, error) {
	if kind == chain.IndexRowsKind {
		s.SegmentsRead.Add(1)
	}
	return s.Store.Get(ctx, kind, key)
}

func (s *Store) Put(ctx context.Context, kind string, record store.Record) error {
	if s.Down.Load() || s.FailsAt.Add(-1) == 0 {
		return ErrDown
	}
	return s.Store.Put(ctx, kind, record)
}

func (s *Store) Trim(ctx context.Context, log string, through int64) error {
	if s.FailsAt.Add(-1) == 0 {
		return ErrDown
	}
	return s.Store.Trim(ctx, log, through)
}

func (s *Store) Read(ctx context.Context, log string, from int64, limit int) ([]store.Block, error) {
	blocks, err := s.Store.Read(ctx, log, from, limit)
	s.BlocksRead.Add(int64(len(blocks)))
	return blocks, err
}

func (s *Store) Sync(ctx context.Context) error {
	if s.SyncFails.Load() {
		return ErrDown
	}
	s.Syncs.Add(1)
	if s.OnSync != nil {
		s.OnSync()
	}
	return s.Store.Sync(ctx)
}

// Open stands for a process that starts, and keeps no head outside the store.
func (s *Store) Open() *Log {
	return s.closeAtEnd(audit.Open(s.t.Context(), s, s.Key, zerolog.Nop()))
}

// OpenWithHead stands for a process that starts with these options.
func (s *Store) OpenWithHead(opts audit.Options) *Log {
	return s.closeAtEnd(audit.OpenWithHead(s.t.Context(), s, s.Key, zerolog.Nop(), opts))
}

func (s *Store) closeAtEnd(l *audit.Log, err error) *Log {
	Must(s.t, err)
	s.t.Cleanup(func() { Must(s.t, l.Close()) })
	return &Log{Log: l, Reader: query.NewReader(l), Followers: query.NewFollowers(l.Storage()), t: s.t}
}

// History returns a closed log whose records 2 to 9 are the refused calls c2 to c9.
func (s *Store) History() *Log {
	l := s.Open()
	for seq := 2; seq <= 9; seq++ {
		Must(s.t, l.Record(Call(fmt.Sprint("c", seq), callstatus.Denied), false))
	}
	Must(s.t, l.Close())
	return l
}

// SQL changes the database without the store's knowledge. A block's id is its log's number << 40, plus its position.
func (s *Store) SQL(statement string, args ...any) {
	db, err := sql.Open("sqlite", filepath.Join(s.Dir, sqlite.FileName))
	Must(s.t, err)
	_, err = db.ExecContext(s.t.Context(), statement, args...)
	Must(s.t, errors.Join(err, db.Close()))
}

// Rewrite replaces the store's first chain, which l wrote, by one block. The function sees record n at index n.
func (s *Store) Rewrite(l *Log, change func(lines []string) []string) {
	blocks, err := s.Read(s.t.Context(), chain.LogPrefix+l.Head().Chain, 1, 100)
	Must(s.t, err)
	lines := []string{""}
	for _, b := range blocks {
		lines = slices.AppendSeq(lines, strings.Lines(string(b.Data)))
	}
	block := []byte(strings.Join(change(lines), ""))
	s.SQL(`DELETE FROM blocks WHERE id >> 40 = 1; INSERT INTO blocks VALUES ((1 << 40) + 1, ?)`, block)
}

// Must ends the test after an error.
func Must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Equal fails the test, and shows the difference, unless the two are equal.
func Equal(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
