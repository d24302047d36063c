package query_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
)

// pad writes enough calls, of a project that no filter names, to fill a segment.
func pad(t *testing.T, l *audittest.Log) {
	filler := &audit.Call{Project: "padding", Status: callstatus.Denied}
	for range query.SegmentRows {
		must(t, l.Record(filler, false))
	}
}

func TestPagesAgreeWithTheExport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		random := rand.New(rand.NewPCG(1, 2))
		start := time.Now()
		logs := []*audittest.Log{s.Open(), s.Open()}
		l := logs[0]
		pick := func(words ...string) string { return words[random.IntN(len(words))] }
		var ends []func()
		traffic := func() {
			for range 60 {
				time.Sleep(time.Second)
				c := call(audit.NewID(), callstatus.Status(pick("", "", "", "denied", "pending_approval")))
				writer := logs[random.IntN(2)]
				c.Project = pick("support", "sales")
				c.Caller = pick("user:ann", "agent:\"é\\\n")
				c.Action = pick("desk.get", "desk2.get")
				c.Account = audit.Account{ConnectionID: pick("conn_1", "conn_2"), Label: pick("main", "conn_2", ""), OwnerType: "project"}
				c.Arguments = []byte(
					`{"a":1,"status":"ok","agent":"x","arguments_digest":"y","status ":{"a":1,"status":"error","label":"main"}}`,
				)
				c.Client = pick("Codex", "Cursor")
				c.Arguments = slices.Concat([]byte(`{"to":"`+pick("Ben", "Di")+`",`), c.Arguments[1:])
				if c.Status == "" && random.IntN(3) == 0 {
					c.ApprovedBy = []string{"user:cy"} // as under a pass
				}
				must(t, writer.Record(c, false))
				if c.Status != "denied" {
					o := audit.Outcome{ExecutionID: c.ExecutionID, Status: callstatus.Status(pick("ok", "error"))}
					if c.Status == "pending_approval" {
						o.ApprovedBy = []string{"user:al", pick("user:bo", "user:cy")}
						o.DeniedBy = pick("", "user:bo")
					}
					ends = append(ends, func() { must(t, writer.FinishDurably(o)) })
				}
				if i := random.IntN(len(ends) + 1); i < len(ends) && random.IntN(3) > 0 {
					ends[i]()
					ends = slices.Delete(ends, i, i+1)
				}
			}
			detail := map[string]string{"a": "", "caller": "user:ann", "status": "ok", "action": "desk.get"}
			must(t, l.Event(audit.Event{Kind: "odd", Project: "sales", Detail: detail}))
		}
		agree := func(when string, filters, limit int) {
			all := append(l.Entries(query.Filter{Project: "support"}), l.Entries(query.Filter{Project: "sales"})...)
			for _, f := range []query.Filter{
				{}, {Project: "sales"}, {Caller: "agent:\"é\\\n"},
				{Caller: "user:ann", Actions: atDesk, Account: "main", Status: "ok"}, {Account: "conn_2"},
				{Status: "error"}, {Status: "pending_approval"}, {Status: "running"}, {Status: "unknown"}, {Caller: "user:nobody"},
				{Client: "CODEX", Caller: "Ann"}, {Approver: "bo"}, {Approver: "user:cy", Status: "ok"}, {Text: "to: ben"},
				{Since: start.Add(30 * time.Second), Until: start.Add(90 * time.Second)},
			}[:filters] {
				f.Visible = func(project, _ string, _ time.Time) bool { return project != "padding" }
				want := slices.DeleteFunc(slices.Clone(all), func(e *audit.Entry) bool { return !f.Matches(e) })
				slices.SortFunc(want, func(a, b *audit.Entry) int {
					return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Chain, b.Chain), cmp.Compare(a.Seq, b.Seq))
				})
				equal(t, len(l.Entries(f)), len(want))
				if got := l.Paged(f, limit); text(got) != text(want) {
					t.Fatalf("%s, %+v: the pages have %d entries and the export %d, or they differ", when, f, len(got), len(want))
				}
			}
		}
		traffic()
		pad(t, l)
		traffic()
		must(t, query.UpdateIndex(t.Context(), l.Log, true))
		equal(t, query.Summarize(t, l.Log, 1), 1)
		for _, end := range ends[:len(ends)/2] {
			end()
		}
		ends = ends[len(ends)/2:]
		traffic()
		agree("with a stale index", 15, 67)
		s.SQL(`UPDATE records SET value = x'00' WHERE kind = 'audit_rows'`)
		agree("with a damaged index", 2, 200)
		s.SQL(`DELETE FROM records WHERE kind IN ('audit_rows', 'audit_span')`)
		s.Down.Store(true)
		agree("with no index, and a store that takes no writes", 1, 100)
		s.Down.Store(false)
	})
}

func text(entries []*audit.Entry) string {
	var b []byte
	for _, e := range entries {
		e.RuleNotKept = false // Pages leave out the rule.
		b = e.AppendJSON(b)
	}
	return string(b)
}

func TestAnIndexedPageReadsOnlyItsOwnBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		l := s.Open()
		defer query.KeepIndex(l.Log, zerolog.Nop())()
		must(t, l.Record(call("slow", ""), false))
		for range 300 {
			must(t, l.Record(call(audit.NewID(), "denied"), false))
		}
		l.Finish(audit.Outcome{ExecutionID: "slow", Status: "error"})
		pad(t, l)
		time.Sleep(2 * query.IndexTick)
		s.BlocksRead.Store(0)
		equal(t, l.Paged(query.Filter{Status: "error"}, 50)[0].ExecutionID, "slow")
		equal(t, s.BlocksRead.Load(), int64(2))
	})
}

func TestASearchLoadsOnlyTheSegmentsThatMayMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		// Each process leaves a segment. One has a rare call, and another a call that is decided after it was summarised.
		for i := range 8 {
			l := s.Open()
			c := call(fmt.Sprint("call", i), "denied")
			switch i {
			case 2:
				c.Caller = "user:rare"
				c.Client = "Once"
				c.Action = "rare.get"
				c.Account = audit.Account{ConnectionID: "conn_9", Label: "seldom", OwnerType: "project"}
			case 5:
				c.Status = "pending_approval"
			}
			must(t, errors.Join(l.Record(c, true), l.Close()))
		}
		s.Sleep(2 * time.Hour)
		l := s.Open()
		must(t, query.UpdateIndex(t.Context(), l.Log, true))
		equal(t, query.Summarize(t, l.Log, 4) >= 2, true)
		must(t, l.FinishDurably(audit.Outcome{ExecutionID: "call5", Status: "ok", ApprovedBy: []string{"user:bo"}}))

		isRare := func(_, action string) []query.Period { return map[string][]query.Period{"rare.get": {{}}}[action] }
		find := func() (mostLoads int64) {
			for want, filters := range map[string][]query.Filter{
				"call2": {
					{Caller: "RARE"}, {Client: "once"}, {Account: "seldom"}, {Account: "conn_9"}, {Actions: isRare}, {ExecutionID: "call2"},
					{Visible: func(_, caller string, _ time.Time) bool { return caller == "user:rare" }},
				},
				"call5": {{Status: "ok"}, {Approver: "bo"}},
			} {
				for _, f := range filters {
					s.SegmentsRead.Store(0)
					found := l.Paged(f, 50)
					equal(t, []any{len(found), found[0].ExecutionID}, []any{1, want})
					mostLoads = max(mostLoads, s.SegmentsRead.Load())
				}
			}
			return mostLoads
		}
		equal(t, find() <= 3, true)
		must(t, query.UpdateIndex(t.Context(), l.Log, true))
		query.Summarize(t, l.Log, 4)
		equal(t, find() <= 3, true)
		s.SQL(`UPDATE records SET value = x'00' WHERE kind = 'audit_summary'`)
		equal(t, find() >= 8, true)
	})
}

func TestAPageSaysWhenARecordIsGone(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.History()
	must(t, query.UpdateIndex(t.Context(), l.Log, true))
	s.SQL(`DELETE FROM blocks WHERE id = (1 << 40) + 4`)
	page, err := l.Reader.Page(t.Context(), query.Filter{}, "", 50)
	equal(t, []any{len(page.Entries), page.Damaged, err}, []any{7, true, nil})
	_, err = l.Reader.Page(t.Context(), query.Filter{}, "nonsense", 50)
	equal(t, errors.Is(err, query.ErrBadCursor), true)
}

func TestStoriesAndHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := audittest.NewStore(t).Open()
		must(t, errors.Join(l.Record(call("held", "pending_approval"), true), l.Event(audit.Event{Kind: "sign_in"})))
		time.Sleep(2 * time.Hour)
		must(t, l.FinishDurably(audit.Outcome{ExecutionID: "held", Status: "running", ApprovedBy: []string{"user:bo"}}))
		l.Finish(audit.Outcome{ExecutionID: "held", Status: "ok"})
		must(t, errors.Join(l.Record(call("a", "denied"), false), l.Record(call("b", ""), false)))

		story, err := l.Reader.Story(t.Context(), query.Filter{ExecutionID: "held"})
		must(t, err)
		equal(t, []any{story.Call.Status, story.Call.ApprovedBy, audittest.Summarize(story.Steps)},
			[]any{callstatus.OK, []string{"user:bo"}, "held:pending_approval held:running held:ok"})
		_, err = l.Reader.Story(
			t.Context(),
			query.Filter{ExecutionID: "held", Visible: func(string, string, time.Time) bool { return false }},
		)
		equal(t, errors.Is(err, query.ErrNoCall), true)

		hours, err := l.Reader.Hours(t.Context(), query.Filter{}, 3)
		must(t, err)
		equal(t, []map[callstatus.Status]int{hours[0].ByStatus, hours[1].ByStatus, hours[2].ByStatus},
			[]map[callstatus.Status]int{{"ok": 1}, {}, {"denied": 1, "running": 1}})
	})
}

func TestAPageOfALogWithNoIndexReadsOnlyAsFarBackAsItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		logs := []*audittest.Log{s.Open(), s.Open()}
		const steps, perBlock = 3, 64
		for block := range steps * query.StepRecords / perBlock {
			time.Sleep(time.Millisecond)
			// Both chains are written all along, so their gaps overlap in time.
			must(t, logs[1].Record(call(fmt.Sprint("other", block), callstatus.Denied), false))
			var recording sync.WaitGroup
			for range perBlock {
				recording.Go(func() { must(t, logs[0].Record(&audit.Call{Project: "padding", Status: callstatus.Denied}, false)) })
			}
			recording.Wait()
			if block%500 == 0 {
				must(t, logs[0].Record(call(fmt.Sprint("rare", block), callstatus.Denied), false))
			}
		}
		l := logs[0]
		extents, err := l.Storage().Extents(t.Context())
		must(t, err)
		blocks := extents[0].Last + extents[1].Last

		s.BlocksRead.Store(0)
		page, err := l.Reader.Page(t.Context(), query.Filter{}, "", 50)
		must(t, err)
		if read := s.BlocksRead.Load(); len(page.Entries) != 50 || read > 2*blocks/steps {
			t.Errorf("a page of %d entries read %d of %d blocks", len(page.Entries), read, blocks)
		}

		sparse := query.Filter{Project: call("", "").Project}
		want := l.Entries(sparse)
		got := l.Paged(sparse, 400)
		slices.SortFunc(want, func(a, b *audit.Entry) int {
			return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Chain, b.Chain), cmp.Compare(a.Seq, b.Seq))
		})
		if text(got) != text(want) {
			t.Errorf("the pages have %d entries and the export %d, or they differ", len(got), len(want))
		}
	})
}

func TestSearchesThatIndexAGrowingLogAtOnceMissNothing(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	const steps = query.StepRecords / query.SegmentRows
	record := func(n int) {
		for range n {
			must(t, l.Record(call(audit.NewID(), callstatus.Denied), false))
		}
	}
	for range steps {
		pad(t, l)
	}
	record(100)
	earlier := query.OpenWithGaps(t, l.Log)
	record(50)
	later := query.OpenWithGaps(t, l.Log)
	equal(t, later(), query.StepRecords+150)
	// It is as if the other had stored its segments first. Its oldest begins at the same block, and is shorter.
	s.SQL(`DELETE FROM records WHERE kind IN ('audit_rows', 'audit_span')`)
	equal(t, earlier(), query.StepRecords+100)
	equal(t, later(), query.StepRecords+150)
	equal(t, earlier(), query.StepRecords+100)
}

func TestAGapThatIsArchivedMeanwhileIsPassedOver(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	for range query.StepRecords/query.SegmentRows + 1 {
		pad(t, l)
	}
	count := query.OpenWithGaps(t, l.Log)
	extents, err := l.Storage().Extents(t.Context())
	must(t, err)
	must(t, s.Trim(t.Context(), extents[0].Log, extents[0].Last-10))
	equal(t, count(), 10)
	stored, err := s.List(t.Context(), chain.IndexSpanKind, "")
	must(t, err)
	if len(stored) > 2 {
		t.Errorf("%d segments were stored for 10 records", len(stored))
	}
}
