package sqlite

import (
	"errors"
	"path/filepath"
	"testing"

	"gatehouse/internal/store"
	"gatehouse/internal/testenv"
)

func openOnVolume(t *testing.T) (*Store, *testenv.Volume) {
	t.Helper()
	volume := testenv.NewVolume(t, 8)
	s := open(t, filepath.Join(volume.Dir, "data"))
	s.KeepReserve(t.Context())
	return s, volume
}

// appendUntilFull returns the position of the last block that fitted.
func appendUntilFull(t *testing.T, s *Store, after int64, size int) int64 {
	t.Helper()
	last := after
	for range 100_000 {
		err := s.Append(t.Context(), "log", store.Block{Position: last + 1, Data: make([]byte, size)})
		if !errors.Is(err, store.ErrFull) {
			must(t, err)
			last++
			continue
		}
		// Moving the write-ahead log may give a little room back.
		s.moveWAL(t.Context())
		space, err := s.Space(t.Context())
		must(t, err)
		if space.Full {
			return last
		}
	}
	t.Fatal("the store never became full")
	return 0
}

func wantFull(t *testing.T, s *Store, full bool) store.Space {
	t.Helper()
	space, err := s.Space(t.Context())
	must(t, err)
	if space.Full != full {
		t.Fatalf("the space is %+v", space)
	}
	return space
}

func TestAStoreFillsItsDiskAndIsTrimmedAgainAndAgain(t *testing.T) {
	s, volume := openOnVolume(t)
	var last int64
	for _, size := range []int{3000, 40_000, 9000} {
		last = appendUntilFull(t, s, last, size)
		wantFull(t, s, true)
		must(t, s.Trim(t.Context(), "log", last))
		if space := wantFull(t, s, false); space.Reserve != 1<<20 || volume.Free() < 6<<20 {
			t.Fatalf("with %d bytes free, the space is %+v", volume.Free(), space)
		}
	}
}

func TestAStoreOfAnEarlierVersionGivesItsPagesBackToo(t *testing.T) {
	s, volume := openOnVolume(t)
	_, err := s.exec(t.Context(), `PRAGMA auto_vacuum = NONE; VACUUM`)
	must(t, err)
	must(t, s.Put(t.Context(), "k", store.Record{Key: "a", Value: []byte("v")}))
	before, err := s.Get(t.Context(), "k", "a")
	must(t, err)
	last := appendUntilFull(t, s, 0, 9000)
	must(t, s.Trim(t.Context(), "log", last-1))
	wantFull(t, s, false)
	if volume.Free() < 6<<20 {
		t.Errorf("only %d bytes are free", volume.Free())
	}
	must(t, s.Put(t.Context(), "k", before))
	must(t, s.Append(t.Context(), "log", store.Block{Position: last + 1}))
}

func TestUrgentWritesLeaveEnoughOfTheReserveToTrim(t *testing.T) {
	s, volume := openOnVolume(t)
	for position := range int64(300) {
		must(t, s.Append(t.Context(), "log", store.Block{Position: position + 1, Data: make([]byte, 3000)}))
	}
	volume.Fill(0)
	urgent := store.WithNeed(t.Context(), store.Urgent)
	last := int64(300)
	for s.Append(urgent, "log", store.Block{Position: last + 1, Data: make([]byte, 3000)}) == nil {
		last++
		volume.Fill(0) // The other program takes whatever is released.
	}
	if last == 300 {
		t.Error("no urgent write was taken")
	}
	must(t, s.Trim(t.Context(), "log", last))
	wantFull(t, s, false)
}

func TestARecordThatWouldFillTheDiskIsRefusedAlone(t *testing.T) {
	s, _ := openOnVolume(t)
	if err := s.Put(t.Context(), "k", store.Record{Key: "a", Value: make([]byte, 5<<20)}); !errors.Is(err, store.ErrFull) {
		t.Errorf("Put = %v", err)
	}
	wantFull(t, s, false)
}

func TestALogThatCannotBeMovedForAWhileLeavesTheRoomToMoveIt(t *testing.T) {
	s, _ := openOnVolume(t)
	s.stop() // as if the upkeep were stalled
	s.upkeep.Wait()
	reader, err := s.db.BeginTx(t.Context(), nil)
	must(t, err)
	var records int
	must(t, reader.QueryRowContext(t.Context(), `SELECT count(*) FROM records`).Scan(&records))
	last := appendUntilFull(t, s, 0, 40_000)
	must(t, reader.Rollback())
	must(t, s.Trim(t.Context(), "log", last))
	wantFull(t, s, false)
}
