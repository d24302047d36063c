package audit_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/verify"
)

func keptSeq(t *testing.T, s *audittest.Store) int64 {
	heads, err := audit.ReadHeadFile(s.Key, filepath.Join(s.Dir, audit.HeadFile))
	must(t, err)
	return heads[0].Seq
}

func removeNewestBlock(s *audittest.Store, chainNumber int) {
	s.SQL(`DELETE FROM blocks WHERE id = (SELECT max(id) FROM blocks WHERE id >> 40 = ?)`, chainNumber)
}

func TestTheHeadFollowsWhatIsOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		l := s.OpenWithHead(audit.Options{Folder: s.Dir})
		must(t, l.Record(call("write", "denied"), true))
		equal(t, keptSeq(t, s), int64(2))

		s.SyncFails.Store(true)
		must(t, l.Record(call("read", "denied"), false))
		time.Sleep(10 * audit.HeadDelay)
		equal(t, keptSeq(t, s), int64(2))

		s.SyncFails.Store(false)
		time.Sleep(2 * audit.HeadDelay)
		equal(t, keptSeq(t, s), int64(3))

		syncs := s.Syncs.Load()
		time.Sleep(time.Minute)
		equal(t, s.Syncs.Load(), syncs)
	})
}

func TestWhatHappensBetweenTwoStartsIsReportedFromThenOn(t *testing.T) {
	const allChains = `DELETE FROM blocks; DELETE FROM records;
		INSERT INTO records (kind, key, expires) VALUES ('user', 'ann', 1 << 60)`
	removeFile := func(s *audittest.Store) { must(t, os.Remove(filepath.Join(s.Dir, audit.HeadFile))) }
	for name, c := range map[string]struct {
		change func(*audittest.Store)
		want   string
	}{
		"nothing":           {func(*audittest.Store) {}, ""},
		"the newest record": {func(s *audittest.Store) { removeNewestBlock(s, 1) }, "cut 2"},
		"every chain":       {func(s *audittest.Store) { s.SQL(allChains) }, "chain_removed"},
		"the file":          {removeFile, "head_lost"},
		"both":              {func(s *audittest.Store) { s.SQL(allChains); removeFile(s) }, "head_lost"},
		"a forged file": {func(s *audittest.Store) {
			must(t, os.WriteFile(filepath.Join(s.Dir, audit.HeadFile), audit.EmptyHeadFile(audittest.NewStore(t).Key), 0o600))
		}, "head_lost"},
	} {
		t.Run(name, func(t *testing.T) {
			s := audittest.NewStore(t)
			first := s.OpenWithHead(audit.Options{Folder: s.Dir})
			must(t, errors.Join(first.Record(call("read", "denied"), false), first.Close()))
			c.change(s)
			for range 2 {
				l := s.OpenWithHead(audit.Options{Folder: s.Dir})
				equal(t, l.Problems(verify.Options{}), c.want)
				must(t, l.Close())
			}
		})
	}
}

func TestAStoreWithNoHeadYetGetsOne(t *testing.T) {
	s := audittest.NewStore(t)
	s.History()
	equal(t, s.OpenWithHead(audit.Options{Folder: s.Dir}).Problems(verify.Options{}), "")
	equal(t, keptSeq(t, s), int64(1))
}

func TestARunningLogRepairsItsFile(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.OpenWithHead(audit.Options{Folder: s.Dir})
	must(t, os.WriteFile(filepath.Join(s.Dir, audit.HeadFile), make([]byte, 2*audit.SectorSize), 0o600))
	must(t, l.Close())
	equal(t, s.OpenWithHead(audit.Options{Folder: s.Dir}).Problems(verify.Options{}), "")
}

func TestAReplicaKeepsTheOthersHeadsUntilARestore(t *testing.T) {
	s := audittest.NewStore(t)
	folder := audit.Options{Folder: t.TempDir(), Shared: true}
	gone := s.OpenWithHead(audit.Options{Folder: t.TempDir(), Shared: true})
	stays := s.OpenWithHead(folder)
	must(t, errors.Join(gone.Record(call("read", "denied"), false), gone.Close()))
	removeNewestBlock(s, 1)
	equal(t, stays.Problems(verify.Options{}), "cut 2")
	must(t, stays.Close())

	again := s.OpenWithHead(folder)
	equal(t, again.Problems(verify.Options{}), "cut 2")
	must(t, again.Close())

	must(t, s.OpenWithHead(audit.Options{Shared: true, Restored: true}).Close())
	equal(t, s.OpenWithHead(folder).Problems(verify.Options{}), "")
}
