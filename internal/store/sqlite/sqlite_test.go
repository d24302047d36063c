package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestReopensPrivatelyUnderAnyPath(t *testing.T) {
	name := "my data #1 100%25 é"
	if runtime.GOOS != "windows" {
		name += "?mode=memory"
	}
	ctx := t.Context()
	dir := filepath.Join(t.TempDir(), name)
	s := open(t, dir)
	must(t, s.Put(ctx, "k", store.Record{Key: "a", Value: []byte("v")}))
	must(t, s.Append(ctx, "log", store.Block{Position: 1, Data: []byte("one")}))
	must(t, s.Close())

	s = open(t, dir)
	if r, err := s.Get(ctx, "k", "a"); err != nil || string(r.Value) != "v" {
		t.Errorf("Get = %v, %v", r, err)
	}
	must(t, s.Append(ctx, "log", store.Block{Position: 2, Data: []byte("two")}))
	for name, want := range map[string]os.FileMode{"": 0o700, FileName: 0o600, FileName + "-wal": 0o600, FileName + "-shm": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%q has mode %v", name, info.Mode())
		}
	}
}

func TestRefusesUntouched(t *testing.T) {
	for want, spoil := range map[string]func(dir string){
		"newer version of Gatehouse": func(dir string) {
			s := open(t, dir)
			_, err := s.exec(t.Context(), fmt.Sprint("PRAGMA user_version = ", store.Format+1))
			must(t, errors.Join(err, s.Close()))
		},
		"restore it from a backup": func(dir string) {
			must(t, os.WriteFile(filepath.Join(dir, FileName), bytes.Repeat([]byte("not a database "), 99), 0o600))
		},
	} {
		dir := t.TempDir()
		spoil(dir)
		before, _ := os.ReadFile(filepath.Join(dir, FileName))
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open = %v, want %q", err, want)
		}
		after, _ := os.ReadFile(filepath.Join(dir, FileName))
		if files, _ := os.ReadDir(dir); !bytes.Equal(before, after) || len(files) != 1 {
			t.Errorf("%s: the folder changed: %v", want, files)
		}
	}
}

func TestOpeningAnEarlierFormatRaisesIt(t *testing.T) {
	dir := t.TempDir()
	earlier := open(t, dir)
	_, err := earlier.exec(t.Context(), "PRAGMA user_version = 1")
	must(t, errors.Join(err, earlier.Close()))

	var format int
	must(t, open(t, dir).writer.QueryRowContext(t.Context(), "PRAGMA user_version").Scan(&format))
	if format != store.Format {
		t.Errorf("the format is %d, so an earlier version could still open the store", format)
	}
}

func TestExpiredRowsAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		s := open(t, t.TempDir())
		must(t, s.Put(ctx, "k", store.Record{Key: "kept"}))
		must(t, s.Put(ctx, "k", store.Record{Key: "brief", Expires: time.Now().Add(time.Second)}))
		for i := range sweepBatch + 1 {
			_, err := s.Add(ctx, fmt.Sprint(i), 1, time.Second)
			must(t, err)
		}
		time.Sleep(sweepEvery + time.Second)
		var left string
		must(
			t,
			s.db.QueryRowContext(
				ctx,
				`SELECT group_concat(key) FROM (SELECT key FROM records UNION SELECT name FROM counters)`,
			).Scan(
				&left,
			),
		)
		if left != "kept" {
			t.Errorf("left %q", left)
		}
	})
}

func TestRecoversFromAFullDisk(t *testing.T) {
	ctx := t.Context()
	s := open(t, t.TempDir())
	block := store.Block{Position: 1, Data: make([]byte, 1<<20)}
	_, err := s.exec(ctx, `PRAGMA max_page_count = 32`)
	must(t, err)
	if err := s.Append(ctx, "log", block); err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("Append = %v", err)
	}
	_, err = s.exec(ctx, `PRAGMA max_page_count = 100000`)
	must(t, errors.Join(err, s.Append(ctx, "log", block)))
}

func TestAfterAFailedSyncTheDatabaseItselfIsSynced(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	must(t, s.Append(t.Context(), "log", store.Block{Position: 1, Data: []byte("needle")}))
	must(t, s.wal.file.Close())
	if err := s.Sync(t.Context()); err == nil {
		t.Fatal("a failed sync was not reported")
	}
	must(t, s.Sync(t.Context()))
	if content, _ := os.ReadFile(filepath.Join(dir, FileName)); !bytes.Contains(content, []byte("needle")) {
		t.Error("the block is still only in the write-ahead log")
	}
	var err error
	s.wal.file, err = os.OpenFile(s.wal.file.Name(), os.O_RDWR, 0) // Closing the store syncs it.
	must(t, err)
}

// BenchmarkBatch is the reason that a log is made of blocks: it commits batches
// of 400-byte entries as a row each, and as one row.
func BenchmarkBatch(b *testing.B) {
	const entry = 400
	for _, entries := range []int{2, 8, 32} {
		data := make([]byte, entries*entry)
		b.Run(fmt.Sprint("row per entry/", entries), func(b *testing.B) {
			s := open(b, b.TempDir())
			insert, err := s.writer.PrepareContext(b.Context(), `INSERT INTO blocks (data) VALUES (?)`+strings.Repeat(`, (?)`, entries-1))
			must(b, err)
			defer func() { must(b, insert.Close()) }()
			rows := make([]any, entries)
			for i := range rows {
				rows[i] = data[:entry]
			}
			for b.Loop() {
				if _, err := insert.Exec(rows...); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("row per batch/", entries), func(b *testing.B) {
			s := open(b, b.TempDir())
			for b.Loop() {
				if _, err := s.writes.exec(b.Context(), insertBlock, nil, data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAppendsReachTheDatabaseInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, dir)
		must(t, s.Append(t.Context(), "log", store.Block{Position: 1, Data: make([]byte, moveEvery)}))
		synctest.Wait()
		info, err := os.Stat(filepath.Join(dir, FileName))
		must(t, err)
		if info.Size() < moveEvery {
			t.Errorf("the database has %d bytes", info.Size())
		}
	})
}
