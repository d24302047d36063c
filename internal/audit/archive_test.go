package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/callstatus"
)

// archived returns an archive of all that can go, and removes nothing.
func archived(t *testing.T, l *Log) (file string, held string) {
	t.Helper()
	plan, err := l.PlanArchive(t.Context(), time.Now().Add(time.Second))
	must(t, err)
	var out strings.Builder
	must(t, l.WriteArchive(t.Context(), &out, plan))
	return out.String(), strings.Join(plan.Held, "\n")
}

func trim(t *testing.T, l *Log, file string) error {
	_, err := l.Trim(t.Context(), strings.NewReader(file), "user:owner")
	return err
}

func faults(t *testing.T, l *Log, v Verification, files ...string) string {
	t.Helper()
	if len(files) > 0 {
		v.Archives = strings.NewReader(strings.Join(files, ""))
	}
	report, err := l.Verify(t.Context(), v)
	must(t, err)
	return brief(report)
}

func TestArchivesVerifyAloneAndTogether(t *testing.T) {
	r := newRig(t)
	old := r.history()
	l := r.open()
	heads := verified(t, l).Heads
	must(t, l.Record(call("a", "denied"), false))
	must(t, l.index(t.Context(), true))
	first, _ := archived(t, l)
	must(t, trim(t, l, first))
	must(t, l.Record(call("b", "denied"), false))
	equal(t, []any{story(t, l, Filter{}), len(paged(t, l, Filter{}, 5))}, []any{"audit_archived b:denied", 2})
	left, err := r.Read(t.Context(), old.chain.log, 1, 100)
	equal(t, []any{len(left), err, verified(t, l).Archived}, []any{0, nil, int64(11)})
	second, _ := archived(t, l)
	must(t, errors.Join(trim(t, l, second), trim(t, l, first), l.Close()))

	l = r.open()
	equal(t, faults(t, l, Verification{Heads: heads}), "")
	equal(t, faults(t, l, Verification{Alone: true}, second), "")
	equal(t, faults(t, l, Verification{Heads: heads}, second, first, first), "")
	equal(t, faults(t, l, Verification{}, first), "not_given 3-4")
	equal(t, faults(t, l, Verification{}, second), "not_given 1-9, not_given 1-2")
	equal(t, faults(t, l, Verification{Heads: []Head{{heads[0].Chain, 5, noMAC}}}, first, second), "edited 5 c5")

	r.sql(`UPDATE records SET value = x'00' WHERE kind = 'audit_chain' AND key < ?`, l.chain.id)
	equal(t, problems(t, l, nil), "chain_removed, removed 1-4")
}

func TestAChangedArchiveFailsAndRemovesNothing(t *testing.T) {
	r := newRig(t)
	r.history()
	l := r.open()
	file, _ := archived(t, l)
	lines := slices.Collect(strings.Lines(file)) // record n of the first chain is at n+1
	for want, changed := range map[string][]string{
		"edited 4 c4":            {strings.Replace(file, `"c4","project":"support"`, `"c4","project":"sales"`, 1)},
		"removed 4":              slices.Delete(slices.Clone(lines), 5, 6),
		"moved 5 c5, moved 4 c4": slices.Replace(slices.Clone(lines), 5, 7, lines[6], lines[5]),
		"cut 8-9, cut 1":         lines[:9],
	} {
		equal(t, faults(t, l, Verification{Alone: true}, changed...), want)
		equal(t, errors.Is(trim(t, l, strings.Join(changed, "")), ErrKept), true)
	}
	foreign, _ := archived(t, newRig(t).open())
	for _, file := range []string{"", "hello\n", foreign, strings.Replace(file, `"seq":9`, `"seq":7`, 1)} {
		equal(t, errors.Is(trim(t, l, file), ErrNotArchive), true)
	}
	equal(t, verified(t, l).Archived, int64(0))
}

func TestAnInterruptedArchiveLosesNothing(t *testing.T) {
	for writes, err := int64(1), errDown; err != nil; writes++ {
		r := newRig(t)
		r.history()
		r.history()
		l := r.open()
		must(t, l.index(t.Context(), true))
		file, _ := archived(t, l)
		r.failsAt.Store(writes)
		err = trim(t, l, file)
		r.failsAt.Store(0)
		equal(t, faults(t, l, Verification{})+faults(t, l, Verification{}, file), "")
		equal(t, len(paged(t, l, Filter{}, 50)), len(entries(t, l, Filter{})))
		must(t, trim(t, l, file))
		extents, _ := r.Logs(t.Context(), logPrefix)
		equal(t, []any{story(t, l, Filter{Project: "support"}), len(extents), faults(t, l, Verification{}, file)}, []any{"", 1, ""})
		if err == nil && writes < 6 {
			t.Fatalf("only %d writes were interrupted", writes)
		}
	}
}

func TestArchiveLeavesWhatIsStillAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		crashed := r.open()
		l := r.open()
		must(t, crashed.Record(call("lost", ""), false))
		time.Sleep(time.Second)
		for i, status := range []callstatus.Status{"denied", "pending_approval", "denied", "", "denied"} {
			must(t, l.Record(call(fmt.Sprint(i), status), false))
		}
		leaves := func(want, why string) {
			t.Helper()
			file, held := archived(t, l)
			must(t, trim(t, l, file))
			equal(t, []any{story(t, l, Filter{Project: "support"}), strings.Contains(held, why)}, []any{want, true})
			verified(t, l)
		}
		leaves("lost:unknown 1:pending_approval 2:denied 3:running 4:denied", `the call "1" has no outcome`)
		time.Sleep(2 * flightHorizon)
		l.Finish(Outcome{ExecutionID: "1", Status: "denied"})
		leaves("3:running 4:denied", `the call "3" has no outcome`)

		must(t, l.FinishDurably(Outcome{ExecutionID: "3", Status: "ok"}))
		early, _ := archived(t, l)
		_, _ = l.Follow(t.Context(), "hook", func(*Entry) bool { return true }, func([]*Entry) error { return errDown })
		equal(t, errors.Is(trim(t, l, early), ErrKept), true)
		leaves("3:ok 4:denied", `"hook" has yet to get`)
		follow(t, l)
		must(t, l.Record(call("5", "denied"), false))
		leaves("5:denied", `"hook" has yet to get`)
		must(t, l.Unfollow(t.Context(), "hook"))
		leaves("", "")
	})
}
