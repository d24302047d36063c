package archive_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/callstatus"
)

var (
	must  = audittest.Must
	equal = audittest.Equal
	call  = audittest.Call
)

// archived returns an archive of all that can go, and removes nothing.
func archived(t *testing.T, l *audittest.Log) (file string, held string) {
	t.Helper()
	plan, err := archive.New(l.Log).Plan(t.Context(), time.Now().Add(time.Second))
	must(t, err)
	var out strings.Builder
	must(t, archive.New(l.Log).Write(t.Context(), &out, plan))
	return out.String(), strings.Join(plan.Held, "\n")
}

func trim(t *testing.T, l *audittest.Log, file string) error {
	_, err := archive.New(l.Log).Trim(t.Context(), strings.NewReader(file), "user:owner")
	return err
}

func TestArchivesVerifyAloneAndTogether(t *testing.T) {
	s := audittest.NewStore(t)
	old := s.History()
	l := s.Open()
	heads := l.Verified().Heads
	must(t, l.Record(call("a", "denied"), false))
	must(t, query.UpdateIndex(t.Context(), l.Log, true))
	first, _ := archived(t, l)
	must(t, trim(t, l, first))
	must(t, l.Record(call("b", "denied"), false))
	equal(t, []any{l.Summary(query.Filter{}), len(l.Paged(query.Filter{}, 5))}, []any{"audit_archived b:denied", 2})
	left, err := s.Read(t.Context(), chain.LogPrefix+old.Head().Chain, 1, 100)
	equal(t, []any{len(left), err, l.Verified().Archived}, []any{0, nil, int64(11)})
	second, _ := archived(t, l)
	must(t, errors.Join(trim(t, l, second), trim(t, l, first), l.Close()))

	l = s.Open()
	equal(t, l.Problems(verify.Options{Heads: heads}), "")
	equal(t, l.Problems(verify.Options{Alone: true}, second), "")
	equal(t, l.Problems(verify.Options{Heads: heads}, second, first, first), "")
	equal(t, l.Problems(verify.Options{}, first), "not_given 3-4")
	equal(t, l.Problems(verify.Options{}, second), "not_given 1-9, not_given 1-2")
	equal(
		t,
		l.Problems(verify.Options{Heads: []chain.Head{{Chain: heads[0].Chain, Seq: 5, MAC: strings.Repeat("0", 32)}}}, first, second),
		"edited 5 c5",
	)

	s.SQL(`UPDATE records SET value = x'00' WHERE kind = 'audit_chain' AND key < ?`, l.Head().Chain)
	equal(t, l.Problems(verify.Options{}), "chain_removed, removed 1-4")
}

func TestAChangedArchiveFailsAndRemovesNothing(t *testing.T) {
	s := audittest.NewStore(t)
	s.History()
	l := s.Open()
	file, _ := archived(t, l)
	lines := slices.Collect(strings.Lines(file)) // record n of the first chain is at n+1
	for want, changed := range map[string][]string{
		"edited 4 c4":            {strings.Replace(file, `"c4","project":"support"`, `"c4","project":"sales"`, 1)},
		"removed 4":              slices.Delete(slices.Clone(lines), 5, 6),
		"moved 5 c5, moved 4 c4": slices.Replace(slices.Clone(lines), 5, 7, lines[6], lines[5]),
		"cut 8-9, cut 1":         lines[:9],
	} {
		equal(t, l.Problems(verify.Options{Alone: true}, changed...), want)
		equal(t, errors.Is(trim(t, l, strings.Join(changed, "")), archive.ErrKept), true)
	}
	foreign, _ := archived(t, audittest.NewStore(t).Open())
	for _, file := range []string{"", "hello\n", foreign, strings.Replace(file, `"seq":9`, `"seq":7`, 1)} {
		equal(t, errors.Is(trim(t, l, file), chain.ErrNotArchive), true)
	}
	equal(t, l.Verified().Archived, int64(0))
}

func TestAnInterruptedArchiveLosesNothing(t *testing.T) {
	for writes, err := int64(1), audittest.ErrDown; err != nil; writes++ {
		s := audittest.NewStore(t)
		s.History()
		s.History()
		l := s.Open()
		must(t, query.UpdateIndex(t.Context(), l.Log, true))
		file, _ := archived(t, l)
		s.FailsAt.Store(writes)
		err = trim(t, l, file)
		s.FailsAt.Store(0)
		equal(t, l.Problems(verify.Options{})+l.Problems(verify.Options{}, file), "")
		equal(t, len(l.Paged(query.Filter{}, 50)), len(l.Entries(query.Filter{})))
		must(t, trim(t, l, file))
		extents, _ := s.Logs(t.Context(), chain.LogPrefix)
		equal(t, []any{l.Summary(query.Filter{Project: "support"}), len(extents), l.Problems(verify.Options{}, file)}, []any{"", 1, ""})
		if err == nil && writes < 6 {
			t.Fatalf("only %d writes were interrupted", writes)
		}
	}
}

func TestArchiveLeavesWhatIsStillAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		crashed := s.Open()
		l := s.Open()
		must(t, crashed.Record(call("lost", ""), false))
		time.Sleep(time.Second)
		for i, status := range []callstatus.Status{"denied", "pending_approval", "denied", "", "denied"} {
			must(t, l.Record(call(fmt.Sprint(i), status), false))
		}
		leaves := func(want, why string) {
			t.Helper()
			file, held := archived(t, l)
			must(t, trim(t, l, file))
			equal(t, []any{l.Summary(query.Filter{Project: "support"}), strings.Contains(held, why)}, []any{want, true})
			l.Verified()
		}
		leaves("lost:unknown 1:pending_approval 2:denied 3:running 4:denied", `the call "1" has no outcome`)
		s.Sleep(48 * time.Hour) // By then a call that was sent is taken never to get an outcome.
		l.Finish(audit.Outcome{ExecutionID: "1", Status: "denied"})
		leaves("3:running 4:denied", `the call "3" has no outcome`)

		must(t, l.FinishDurably(audit.Outcome{ExecutionID: "3", Status: "ok"}))
		early, _ := archived(t, l)
		_, _ = l.Followers.Deliver(
			t.Context(),
			"hook",
			func(*audit.Entry) bool { return true },
			func([]*audit.Entry) error { return audittest.ErrDown },
		)
		equal(t, errors.Is(trim(t, l, early), archive.ErrKept), true)
		leaves("3:ok 4:denied", `"hook" has yet to get`)
		l.DeliverAll("hook")
		must(t, l.Record(call("5", "denied"), false))
		leaves("5:denied", `"hook" has yet to get`)
		must(t, l.Followers.Remove(t.Context(), "hook"))
		leaves("", "")
	})
}
