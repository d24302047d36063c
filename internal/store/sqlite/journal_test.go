package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/store"
	"gatehouse/internal/testenv"
)

// blockAt returns a block whose bytes and length depend on its position.
func blockAt(position int64) store.Block {
	return store.Block{Position: position, Data: bytes.Repeat(fmt.Appendf(nil, "block %d;", position), 100+int(position%200))}
}

func appendBlocks(t *testing.T, s *Store, log string, first, last int64) {
	t.Helper()
	for position := first; position <= last; position++ {
		must(t, s.Append(t.Context(), log, blockAt(position)))
	}
}

// wantBlocks checks that a log has exactly the blocks from 1 to last.
func wantBlocks(t *testing.T, s *Store, log string, last int64) {
	t.Helper()
	var seen int64
	for {
		blocks, err := s.Read(t.Context(), log, seen+1, 1000)
		must(t, err)
		if len(blocks) == 0 {
			break
		}
		for _, b := range blocks {
			seen++
			if b.Position != seen || !bytes.Equal(b.Data, blockAt(seen).Data) {
				t.Fatalf("block %d of %s is at %d, and has %.40q", seen, log, b.Position, b.Data)
			}
		}
	}
	if seen != last {
		t.Fatalf("%s has %d blocks, want %d", log, seen, last)
	}
}

// openWithoutUpkeep returns a store that folds only when it is made to.
func openWithoutUpkeep(t *testing.T, dir string) *Store {
	t.Helper()
	s := open(t, dir)
	s.stop()
	s.upkeep.Wait()
	return s
}

func rowsInDatabase(t *testing.T, s *Store) (rows int64) {
	t.Helper()
	must(t, s.db.QueryRowContext(t.Context(), `SELECT count(*) FROM blocks`).Scan(&rows))
	return rows
}

// afterCrash returns a copy of an open store's folder, as killing its process would leave it.
func afterCrash(t *testing.T, s *Store) (dir string) {
	t.Helper()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(s.space.path))))
	return dir
}

func TestBlocksInTheJournalOutlastACrash(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	appendBlocks(t, s, "a", 1, 1)
	appendBlocks(t, s, "b", 1, 5)
	must(t, s.lockAndFold(t.Context()))
	appendBlocks(t, s, "a", 2, 9)
	appendBlocks(t, s, "b", 6, 7)
	if rows := rowsInDatabase(t, s); rows != 6 {
		t.Fatalf("the database has %d blocks, so the journal is not being tested", rows)
	}

	recovered := openWithoutUpkeep(t, afterCrash(t, s))
	appendBlocks(t, recovered, "a", 10, 11)
	again := open(t, afterCrash(t, recovered))
	wantBlocks(t, again, "a", 11)
	wantBlocks(t, again, "b", 7)
}

func TestAJournalIsReadUpToItsFirstDamage(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	appendBlocks(t, s, "log", 1, 3)
	fourth := s.journal.end
	appendBlocks(t, s, "log", 4, 5)
	for name, damage := range map[string]func([]byte) []byte{
		"cut in a header":    func(content []byte) []byte { return content[:fourth+5] },
		"cut in a block":     func(content []byte) []byte { return content[:fourth+100] },
		"a sector is missed": func(content []byte) []byte { clear(content[fourth:][:512]); return content },
		"a length is wrong":  func(content []byte) []byte { content[fourth+atDataLength+3] = 0xff; return content },
		"a byte is wrong":    func(content []byte) []byte { content[fourth+100]++; return content },
	} {
		t.Run(name, func(t *testing.T) {
			dir := afterCrash(t, s)
			content, err := os.ReadFile(filepath.Join(dir, JournalName))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, JournalName), damage(content), 0o600))
			recovered := open(t, dir)
			wantBlocks(t, recovered, "log", 3)
			appendBlocks(t, recovered, "log", 4, 4)
		})
	}
}

func TestAJournalIsUsedAgainAndBringsNothingTrimmedBack(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	var last int64
	for range 2 {
		for !s.journal.paused {
			last++
			appendBlocks(t, s, "log", last, last)
			if len(s.journal.entries) > mostUnfolded+100 {
				t.Fatalf("%d bytes are not folded", len(s.journal.entries))
			}
		}
		s.tendJournal(t.Context())
		appendBlocks(t, s, "log", last+1, last+3)
		last += 3
		if size := fileSize(s.journal.file.Name()); len(s.journal.unfolded) != 3 || size > journalSize {
			t.Fatalf("the journal has %d bytes, and %d blocks that are not folded", size, len(s.journal.unfolded))
		}
		wantBlocks(t, open(t, afterCrash(t, s)), "log", last)
	}
	must(t, s.Trim(t.Context(), "log", last))
	wantBlocks(t, open(t, afterCrash(t, s)), "log", 0)
}

func TestAJournalAddsNothingToAnotherDatabase(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	appendBlocks(t, s, "log", 1, 3)
	dir := afterCrash(t, s)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		must(t, os.Remove(filepath.Join(dir, FileName+suffix)))
	}
	wantBlocks(t, open(t, dir), "log", 0)
}

func TestARecordIsNeverStoredWithoutTheAppendsBeforeIt(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	appendBlocks(t, s, "log", 1, 3)
	must(t, s.Put(t.Context(), "k", store.Record{Key: "a"}))
	dir := afterCrash(t, s)
	must(t, os.Remove(filepath.Join(dir, JournalName))) // It was never synced.
	wantBlocks(t, open(t, dir), "log", 3)
}

func TestTheJournalIsFoldedSoonAndRemovedOnClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, dir)
		appendBlocks(t, s, "log", 1, 3)
		time.Sleep(measureEvery)
		synctest.Wait()
		if rows := rowsInDatabase(t, s); rows != 3 {
			t.Errorf("the database has %d blocks", rows)
		}
		appendBlocks(t, s, "log", 4, 5)
		must(t, s.Close())
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("the folder has %v", files)
		}
		wantBlocks(t, open(t, dir), "log", 5)
	})
}

func TestABrokenJournalIsPassedOver(t *testing.T) {
	for name, next := range map[string]func(*Store) error{
		"by a sync": func(s *Store) error {
			return errors.Join(s.Sync(t.Context()), s.Append(t.Context(), "log", blockAt(3)))
		},
		"by an append": func(s *Store) error { return s.Append(t.Context(), "log", blockAt(3)) },
	} {
		s := openWithoutUpkeep(t, t.TempDir())
		appendBlocks(t, s, "log", 1, 1)
		must(t, s.Sync(t.Context()))
		appendBlocks(t, s, "log", 2, 2)
		must(t, s.journal.file.Close())
		must(t, next(s))
		must(t, s.Sync(t.Context()))
		if rows := rowsInDatabase(t, s); rows != 3 || !s.wal.syncs.isUpToDate() {
			t.Errorf("found %s: the database has %d blocks, or is not on disk", name, rows)
		}
	}
}

func TestSyncCoversTheJournalAndTheDatabase(t *testing.T) {
	s := openWithoutUpkeep(t, t.TempDir())
	appendBlocks(t, s, "log", 1, 2)
	must(t, s.Sync(t.Context()))
	if rows := rowsInDatabase(t, s); rows != 2 || !s.wal.syncs.isUpToDate() {
		t.Errorf("the database has %d blocks, or is not on disk", rows)
	}
	appendBlocks(t, s, "log", 3, 3)
	must(t, s.Sync(t.Context()))
	if rows := rowsInDatabase(t, s); rows != 2 || !s.journal.syncs.isUpToDate() {
		t.Errorf("the database has %d blocks, or the journal is not on disk", rows)
	}
}

func TestBlocksThatCannotBeFoldedAreKeptAndReadAndStopFurtherAppends(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(t.Context(), dir)
	must(t, err)
	_, err = s.exec(t.Context(), `PRAGMA max_page_count = 16`)
	must(t, err)
	s.stop()
	s.upkeep.Wait()
	appendBlocks(t, s, "emptied", 1, 1)
	must(t, s.Trim(t.Context(), "emptied", 1))
	appendBlocks(t, s, "log", 1, 100)
	appendBlocks(t, s, "emptied", 2, 3)
	s.tendJournal(t.Context())
	wantBlocks(t, s, "log", 100)
	extents, err := s.Logs(t.Context(), "")
	if want := "[{emptied 2 3} {log 1 100}]"; fmt.Sprint(extents) != want || err != nil {
		t.Errorf("Logs = %v, %v, want %s", extents, err, want)
	}
	if err := s.Append(t.Context(), "log", blockAt(101)); !errors.Is(err, store.ErrFull) {
		t.Errorf("Append = %v", err)
	}
	if err := s.Close(); err == nil {
		t.Error("Close did not report the blocks that it left in the journal")
	}

	s = open(t, dir)
	wantBlocks(t, s, "log", 100)
	must(t, s.Close())
	if _, err := os.Stat(filepath.Join(dir, JournalName)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the journal is still there: %v", err)
	}
}

func TestUnfoldedBlocksFitInTheReserveWhenAnotherProgramFillsTheDisk(t *testing.T) {
	volume := testenv.NewVolume(t, journalRoom>>20+8)
	s := openWithoutUpkeep(t, filepath.Join(volume.Dir, "data"))
	s.KeepReserve(t.Context())
	var last int64
	for len(s.journal.entries) < mostUnfolded-10_000 && last < 10_000 {
		last++
		appendBlocks(t, s, "log", last, last)
	}
	if rows := rowsInDatabase(t, s); rows != 1 {
		t.Fatalf("the database has %d blocks, so the journal is not being tested", rows)
	}
	volume.Fill(0)
	wantBlocks(t, s, "log", last)
	if err := s.Append(t.Context(), "log", blockAt(last+1)); !errors.Is(err, store.ErrFull) {
		t.Errorf("Append = %v", err)
	}
	must(t, s.Trim(t.Context(), "log", last))
}

func TestLogsAreAppendedSyncedAndReadAtOnce(t *testing.T) {
	const blocks = 600 // enough to fill the journal twice over
	s := open(t, t.TempDir())
	logs := []string{"a", "b", "c", "d"}
	var running sync.WaitGroup
	for _, log := range logs {
		running.Go(func() {
			for position := int64(1); position <= blocks; position++ {
				err := s.Append(t.Context(), log, blockAt(position))
				if position%50 == 0 {
					read, readErr := s.Read(t.Context(), log, position, 2)
					err = errors.Join(err, readErr, s.Sync(t.Context()))
					if len(read) != 1 {
						t.Errorf("read %d blocks of %s from %d", len(read), log, position)
					}
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	for _, log := range logs {
		wantBlocks(t, s, log, blocks)
	}
}
