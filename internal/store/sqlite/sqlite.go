// Package sqlite is the embedded store: one SQLite file in the data folder, used by one
// process. Appends reach it through a small journal (fold.go). It must not know what the records and logs mean.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"gatehouse/internal/disk"
	"gatehouse/internal/store"
)

// FileName is the database's name inside the data folder.
const FileName = "gatehouse.db"

// AUTOINCREMENT never hands out a number twice, so versions do not repeat. A
// block's id is its log's id and its position in one integer: an append then
// touches only the last page of one tree.
const schema = `
CREATE TABLE records (
	version INTEGER PRIMARY KEY AUTOINCREMENT,
	kind TEXT NOT NULL, key TEXT NOT NULL, expires INTEGER NOT NULL, value BLOB,
	UNIQUE (kind, key));
CREATE INDEX records_by_expiry ON records (expires);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE logs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB);`

// connections is one writer and two readers. Each has a page cache of its own.
const connections = 3

// Store implements store.Store.
type Store struct {
	db     *sql.DB
	reads  statements // on any connection but the writer
	topics store.Topics
	wal    *wal

	// mu guards the one connection that writes, so writers queue here and never
	// in SQLite's sleeping busy handler.
	mu           sync.Mutex
	writer       *sql.Conn
	writes       statements       // on the writer
	lastBlockIDs map[string]int64 // by log, the id of its last block, which may be in the journal
	space        spaceState
	journal      *journal

	// journalDue wakes the upkeep to fold or resume the journal.
	journalDue chan struct{}
	// closeOnce does the work of Close.
	closeOnce func() error
	stop      context.CancelFunc
	upkeep    sync.WaitGroup
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, creating both if need be. ctx covers only the
// opening.
func Open(ctx context.Context, dir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, FileName))
	if err != nil {
		return nil, fmt.Errorf("find the store in %s: %w", dir, err)
	}
	s := &Store{
		lastBlockIDs: map[string]int64{},
		space:        spaceState{path: path, reserve: disk.ReserveIn(filepath.Dir(path))},
		journalDue:   make(chan struct{}, 1),
	}
	if err := s.open(ctx, path); err != nil {
		_ = s.closeFiles()
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.closeOnce = sync.OnceValue(s.close)
	s.upkeep.Go(func() { s.maintain(life) })
	return s, nil
}

func (s *Store) open(ctx context.Context, path string) (err error) {
	if err := createPrivately(path); err != nil {
		return err
	}
	s.space.beforeOpen()
	diskSize := s.space.measureDisk().Total
	if s.db, err = sql.Open("sqlite", address(path, walLimit(diskSize))); err != nil {
		return err
	}
	s.db.SetMaxOpenConns(connections)
	s.db.SetMaxIdleConns(connections)
	if s.writer, err = s.db.Conn(ctx); err != nil {
		return fmt.Errorf("%w; if the file is damaged, restore it from a backup", err)
	}
	if err := s.prepareSchema(ctx); err != nil {
		return err
	}
	s.reads.on = s.db
	s.writes.on = s.writer
	if s.wal, err = openWAL(path+"-wal", walLimit(diskSize)); err != nil {
		return err
	}
	s.noteRoom(s.measure(ctx))
	return s.recoverJournal(ctx, filepath.Dir(path))
}

// createPrivately makes the file before SQLite does, which gives its side files
// the same mode.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return os.Chmod(path, 0o600)
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// address is the file's URI, with settings that change nothing in the file.
// Exclusive locking is left off, because it makes no measurable difference to the rate of calls.
func address(path string, walLimit int64) string {
	settings := url.Values{"_pragma": {
		"busy_timeout(5000)",
		"synchronous(NORMAL)", // commits are put on disk by Store.Sync
		"checkpoint_fullfsync(ON)",
		"cache_size(-128)", // in KiB; the system caches the file too
		fmt.Sprintf("wal_autocheckpoint(%d)", walLimit/pageSize),
		fmt.Sprintf("journal_size_limit(%d)", 2*walLimit),
	}}
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // C:/x is /C:/x in a URI
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: settings.Encode()}).String()
}

// prepareSchema refuses a newer format, makes the tables of a new store, and raises the format of an older one.
func (s *Store) prepareSchema(ctx context.Context) error {
	var format int
	if err := s.writer.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&format); err != nil {
		return err
	}
	if err := store.CheckFormat(format); err != nil {
		return err
	}
	script := `PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_schema;` // the read opens the WAL
	if format == 0 {
		script = `PRAGMA auto_vacuum = INCREMENTAL;` + script // It can be chosen only before the first table.
	}
	if format < store.Format {
		var tables string // They are the same in every format, so only a new store needs them.
		if format == 0 {
			tables = schema
		}
		//nolint:gosec // Both parts are constants.
		script += fmt.Sprintf(`BEGIN IMMEDIATE; %s PRAGMA user_version = %d; COMMIT;`, tables, store.Format)
	}
	_, err := s.writer.ExecContext(ctx, script)
	return err
}

// write runs f alone on the writing connection, after the appends so far. Once begun it is not
// interrupted, so a cancelled request never leaves its outcome in doubt.
func (s *Store) write(ctx context.Context, f func(ctx context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.fold(ctx); err != nil {
		return err
	}
	defer s.wal.syncs.noteWrite()
	return s.writeWithRoom(context.WithoutCancel(ctx), f)
}

// Publish implements store.Store. Subscribers have run when it returns.
func (s *Store) Publish(_ context.Context, topic string, payload []byte) error {
	s.topics.Deliver(topic, payload)
	return nil
}

// Subscribe implements store.Store.
func (s *Store) Subscribe(topic string, f func(payload []byte)) (cancel func()) {
	return s.topics.Subscribe(topic, f)
}

// Ping implements store.Store.
func (s *Store) Ping(ctx context.Context) error {
	var found bool
	if err := s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM records)`).Scan(&found); err != nil {
		return fmt.Errorf("reach the store: %w", err)
	}
	return nil
}

// Close implements store.Store. It may be called more than once.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) close() error {
	s.stop()
	s.upkeep.Wait()
	return errors.Join(s.closeJournal(), s.closeFiles())
}

// closeFiles closes whatever has been opened.
func (s *Store) closeFiles() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only closing the database itself writes anything.
	if s.journal != nil {
		_ = s.journal.file.Close()
	}
	if s.wal != nil {
		_ = s.wal.file.Close()
	}
	s.reads.close()
	s.writes.close()
	if s.writer != nil {
		_ = s.writer.Close()
	}
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
