package audit

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/callstatus"
)

// paged is a filter's entries through every page, oldest first.
func paged(t *testing.T, l *Log, f Filter, limit int) (all []*Entry) {
	t.Helper()
	for cursor := ""; ; {
		page, err := l.Page(t.Context(), f, cursor, limit)
		must(t, err)
		equal(t, page.Damaged, false)
		all = append(all, page.Entries...)
		cursor = page.Next
		if cursor == "" {
			slices.Reverse(all)
			return all
		}
		equal(t, len(page.Entries), limit)
	}
}

// pad writes enough events, of a project that no filter names, to fill a segment.
func pad(t *testing.T, l *Log) {
	_, err := l.commitAll(slices.Repeat([]record{{fields: []byte(`,"kind":"filler","project":"padding"`)}}, segmentRows)...)
	must(t, err)
}

func TestPagesAgreeWithTheExport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		random := rand.New(rand.NewPCG(1, 2))
		start := time.Now()
		logs := []*Log{r.open(), r.open()}
		l := logs[0]
		pick := func(words ...string) string { return words[random.IntN(len(words))] }
		var ends []func()
		traffic := func() {
			for range 60 {
				time.Sleep(time.Second)
				c := call(NewID(), callstatus.Status(pick("", "", "", "denied", "pending_approval")))
				writer := logs[random.IntN(2)]
				c.Project = pick("support", "sales")
				c.Caller = pick("user:ann", "agent:\"é\\\n")
				c.Action = pick("desk.get", "desk2.get")
				c.Account = Account{pick("conn_1", "conn_2"), pick("main", "conn_2", ""), "project"}
				c.Arguments = []byte(
					`{"a":1,"status":"ok","agent":"x","arguments_digest":"y","status ":{"a":1,"status":"error","label":"main"}}`,
				)
				must(t, writer.Record(c, false))
				if c.Status != "denied" {
					o := Outcome{ExecutionID: c.ExecutionID, Status: callstatus.Status(pick("ok", "error"))}
					ends = append(ends, func() { must(t, writer.FinishDurably(o)) })
				}
				if i := random.IntN(len(ends) + 1); i < len(ends) && random.IntN(3) > 0 {
					ends[i]()
					ends = slices.Delete(ends, i, i+1)
				}
			}
			must(
				t,
				l.Event(
					Event{
						Kind:    "odd",
						Project: "sales",
						Detail:  map[string]string{"a": "", "caller": "user:ann", "status": "ok", "action": "desk.get"},
					},
				),
			)
		}
		agree := func(when string, filters, limit int) {
			all := append(entries(t, l, Filter{Project: "support"}), entries(t, l, Filter{Project: "sales"})...)
			for _, f := range []Filter{
				{}, {Project: "sales"}, {Caller: "agent:\"é\\\n"}, {Caller: "user:ann", Connector: "desk", Account: "main", Status: "ok"}, {Account: "conn_2"},
				{Status: "error"}, {Status: "pending_approval"}, {Status: "running"}, {Status: "unknown"}, {Caller: "user:nobody"},
				{Since: start.Add(30 * time.Second), Until: start.Add(90 * time.Second)},
			}[:filters] {
				f.Visible = func(project, _ string, _ time.Time) bool { return project != "padding" }
				want := slices.DeleteFunc(slices.Clone(all), func(e *Entry) bool { return !f.matches(e) })
				slices.SortFunc(want, func(a, b *Entry) int {
					return newestFirst(
						hit{time: b.Time.UnixMicro(), chain: b.Chain, seq: b.Seq},
						hit{time: a.Time.UnixMicro(), chain: a.Chain, seq: a.Seq},
					)
				})
				if got := paged(t, l, f, limit); text(got) != text(want) {
					t.Fatalf("%s, %+v: the pages have %d entries and the export %d, or they differ", when, f, len(got), len(want))
				}
			}
		}
		traffic()
		pad(t, l)
		traffic()
		must(t, l.index(t.Context(), true))
		for _, end := range ends[:len(ends)/2] {
			end()
		}
		ends = ends[len(ends)/2:]
		traffic()
		agree("with a stale index", 11, 67)
		r.sql(`UPDATE records SET value = x'00' WHERE kind = 'audit_rows'`)
		agree("with a damaged index", 2, 200)
		r.sql(`DELETE FROM records WHERE kind IN ('audit_rows', 'audit_span')`)
		r.down.Store(true)
		agree("with no index, and a store that takes no writes", 1, 100)
		r.down.Store(false)
	})
}

func text(entries []*Entry) string {
	var b []byte
	for _, e := range entries {
		b = e.appendJSON(b)
	}
	return string(b)
}

func TestAnIndexedPageReadsOnlyItsOwnBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.open()
		defer l.KeepIndex()()
		must(t, l.Record(call("slow", ""), false))
		for range 300 {
			must(t, l.Record(call(NewID(), "denied"), false))
		}
		l.Finish(Outcome{ExecutionID: "slow", Status: "error"})
		pad(t, l)
		time.Sleep(2 * indexTick)
		r.blocksRead.Store(0)
		equal(t, paged(t, l, Filter{Status: "error"}, 50)[0].ExecutionID, "slow")
		equal(t, r.blocksRead.Load(), int64(2))
	})
}

func TestAPageSaysWhenARecordIsGone(t *testing.T) {
	r := newRig(t)
	l := r.history()
	must(t, l.index(t.Context(), true))
	r.sql(`DELETE FROM blocks WHERE id = (1 << 40) + 4`)
	page, err := l.Page(t.Context(), Filter{}, "", 50)
	equal(t, []any{len(page.Entries), page.Damaged, err}, []any{7, true, nil})
	_, err = l.Page(t.Context(), Filter{}, "nonsense", 50)
	equal(t, errors.Is(err, ErrBadCursor), true)
}

func TestStoriesAndHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newRig(t).open()
		must(t, errors.Join(l.Record(call("held", "pending_approval"), true), l.Event(Event{Kind: "sign_in"})))
		time.Sleep(2 * time.Hour)
		must(t, l.FinishDurably(Outcome{ExecutionID: "held", Status: "running", ApprovedBy: []string{"user:bo"}}))
		l.Finish(Outcome{ExecutionID: "held", Status: "ok"})
		must(t, errors.Join(l.Record(call("a", "denied"), false), l.Record(call("b", ""), false)))

		s, err := l.Story(t.Context(), Filter{ExecutionID: "held"})
		must(t, err)
		equal(
			t,
			[]any{s.Call.Status, s.Call.ApprovedBy, statuses(s.Steps)},
			[]any{callstatus.OK, []string{"user:bo"}, "held:pending_approval held:running held:ok"},
		)
		_, err = l.Story(t.Context(), Filter{ExecutionID: "held", Visible: func(string, string, time.Time) bool { return false }})
		equal(t, errors.Is(err, ErrNoCall), true)

		hours, err := l.Hours(t.Context(), Filter{}, 3)
		must(t, err)
		equal(
			t,
			[]map[callstatus.Status]int{hours[0].ByStatus, hours[1].ByStatus, hours[2].ByStatus},
			[]map[callstatus.Status]int{{"ok": 1}, {}, {"denied": 1, "running": 1}},
		)
	})
}

func statuses(entries []*Entry) string {
	var words []string
	for _, e := range entries {
		words = append(words, e.ExecutionID+":"+string(e.Status))
	}
	return strings.Join(words, " ")
}

func TestTailShowsEachCallAsItStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newRig(t).open()
		must(t, l.Record(call("earlier", "pending_approval"), false))
		tail, err := l.Tail(t.Context())
		must(t, err)
		next := func() string {
			time.Sleep(600 * time.Millisecond)
			got, _, err := tail.Next(t.Context(), Filter{Project: "support"})
			must(t, err)
			return statuses(got)
		}
		hidden := call("hidden", "")
		hidden.Project = "sales"
		for _, c := range []*Call{call("quick", ""), call("slow", ""), hidden, call("no", "denied")} {
			must(t, l.Record(c, false))
		}
		for _, id := range []string{"quick", "hidden", "earlier"} {
			l.Finish(Outcome{ExecutionID: id, Status: "ok"})
		}
		equal(t, []string{next(), next(), next()}, []string{"no:denied quick:ok earlier:ok", "slow:running", ""})
		l.Finish(Outcome{ExecutionID: "slow", Status: "error"})
		equal(t, []any{next(), len(tail.open)}, []any{"slow:error", 0})
	})
}

// follow delivers all that the follower "hook" has yet to get.
func follow(t *testing.T, l *Log) (got []*Entry) {
	for more := true; more; {
		var err error
		more, err = l.Follow(t.Context(), "hook", func(e *Entry) bool { return e.Project != "padding" }, func(batch []*Entry) error {
			got = append(got, batch...)
			return nil
		})
		must(t, err)
	}
	return got
}

func TestAFollowerGetsEverythingOnceItCan(t *testing.T) {
	r := newRig(t)
	l := r.open()
	must(t, l.Record(call("a", ""), false))
	_, err := l.Follow(t.Context(), "hook", func(*Entry) bool { return true }, func([]*Entry) error { return errDown })
	equal(t, errors.Is(err, errDown), true)
	l.Finish(Outcome{ExecutionID: "a", Status: "ok"})
	must(t, l.Close())
	l = r.open()
	equal(t, statuses(follow(t, l)), "a:running a:ok")
	for range 2*followBatch + 1 {
		must(t, l.Record(call("b", "denied"), false))
	}
	equal(t, []int{len(follow(t, l)), len(follow(t, l))}, []int{2*followBatch + 1, 0})
}
