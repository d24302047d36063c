package audit_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
)

var (
	must  = audittest.Must
	equal = audittest.Equal
	call  = audittest.Call
)

func TestCallsAreJoinedWithTheirOutcomes(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	for _, c := range []*audit.Call{call("a", ""), call("b", ""), call("c", "denied"), call("d", "pending_approval"), call("e", "")} {
		must(t, l.Record(c, false))
	}
	must(t, l.Event(audit.Event{Kind: "sign_in", Actor: "user:ann@example.com"}))
	l.Finish(audit.Outcome{ExecutionID: "b", Status: "error", Reason: "timeout", Duration: 1500 * time.Millisecond})
	l.Finish(audit.Outcome{ExecutionID: "a", Status: "ok"})
	equal(t, l.Summary(query.Filter{}), "a:ok b:error c:denied d:pending_approval e:running sign_in")
	b := l.Entries(query.Filter{ExecutionID: "b"})[0]
	equal(t, []any{b.Reason, b.DurationMS, b.Account, b.Arguments},
		[]any{"timeout", int64(1500), call("", "").Account, call("", "").Arguments})

	must(t, l.Close())
	equal(t, errors.Is(l.Record(call("f", ""), false), audit.ErrClosed), true)
	equal(t, s.Open().Summary(query.Filter{}), "a:ok b:error c:denied d:pending_approval e:unknown sign_in")
}

func TestHeldCallEndsDaysLaterInAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		first := s.Open()
		for _, id := range []string{"ran", "died", "refused"} {
			must(t, first.Record(call(id, "pending_approval"), true))
		}
		must(t, first.Close())
		s.Sleep(48 * time.Hour)

		second := s.Open()
		for _, id := range []string{"ran", "died"} {
			must(t, second.FinishDurably(audit.Outcome{ExecutionID: id, Status: "running", ApprovedBy: []string{"user:bo@example.com"}}))
		}
		equal(t, second.Summary(query.Filter{}), "ran:running died:running refused:pending_approval")
		second.Finish(audit.Outcome{ExecutionID: "ran", Status: "ok"})
		second.Finish(audit.Outcome{ExecutionID: "refused", Status: "denied", DeniedBy: "user:cy@example.com"})
		must(t, second.Close())

		third := s.Open()
		equal(t, third.Summary(query.Filter{Until: time.Now().Add(-time.Hour)}), "ran:ok died:unknown refused:denied")
		all := third.Entries(query.Filter{})
		equal(t, []any{all[0].ApprovedBy, all[2].DeniedBy}, []any{[]string{"user:bo@example.com"}, "user:cy@example.com"})
		third.Verified()
	})
}

func TestOutcomesOnEitherSideOfTheReach(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	must(t, errors.Join(l.Record(call("far", ""), false), l.Record(call("near", ""), false)))
	must(t, l.CommitFillers(chain.OutcomeReach-1))
	l.Finish(audit.Outcome{ExecutionID: "near", Status: "ok"})
	l.Finish(audit.Outcome{ExecutionID: "far", Status: "error"})
	equal(t, l.Summary(query.Filter{Project: "support"}), "far:error near:ok")
	copies, err := s.List(t.Context(), chain.LateOutcomeKind, "")
	must(t, err)
	equal(t, len(copies), 1)
}

func TestExportAndVerifyWhileCallsFlow(t *testing.T) {
	l := audittest.NewStore(t).Open()
	const callers, each = 8, 100
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for range each {
				id := audit.NewID()
				if err := l.Record(call(id, ""), i == 0); err != nil {
					t.Error(err)
				}
				l.Finish(audit.Outcome{ExecutionID: id, Status: "ok"})
			}
		})
	}
	for range 5 {
		equal(t, l.Summary(query.Filter{Status: "unknown"}), "")
		l.Verified()
	}
	wg.Wait()
	equal(t, len(l.Entries(query.Filter{Status: "ok"})), callers*each)
	equal(t, l.Verified().Records, int64(1+2*callers*each))
}

func TestOnlyDurableCallsWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		l := s.Open()
		disk := make(chan struct{})
		s.OnSync = func() { <-disk }
		s.Syncs.Store(0)
		s.Appends.Store(0)
		write := make(chan error, 1)
		go func() { write <- l.Record(call("write", ""), true) }()
		synctest.Wait()
		must(t, l.Record(call("read", ""), false))
		l.Finish(audit.Outcome{ExecutionID: "read", Status: "ok"})
		must(t, l.Record(call("next", ""), false))
		equal(t, []int64{int64(len(write)), s.Syncs.Load(), s.Appends.Load()}, []int64{0, 1, 3})
		close(disk)
		must(t, <-write)

		l.Finish(audit.Outcome{ExecutionID: "next", Status: "ok"})
		time.Sleep(time.Second)
		equal(t, s.Open().Summary(query.Filter{Status: "ok"}), "read:ok next:ok")
	})
}

func TestRecoversWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		l := s.Open()
		must(t, errors.Join(l.Record(call("before", ""), false), l.Record(call("held", "pending_approval"), true)))
		s.Down.Store(true)
		l.Finish(audit.Outcome{ExecutionID: "before", Status: "ok"})
		l.RateLimited(call("flood", ""))
		equal(t, errors.Is(l.Record(call("during", ""), false), audittest.ErrDown), true)
		equal(t, errors.Is(l.FinishDurably(audit.Outcome{ExecutionID: "held", Status: "running"}), audittest.ErrDown), true)
		l.Finish(audit.Outcome{ExecutionID: "held", Status: "error"})
		time.Sleep(90 * time.Second)
		s.Down.Store(false)
		time.Sleep(time.Minute)
		equal(t, s.Open().Summary(query.Filter{}), "before:ok held:error flood:denied")
		must(t, l.Record(call("after", ""), true))
		equal(t, len(l.Verified().Heads), 2)
	})
}

func TestFailuresThatLeftARecord(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	must(t, l.Record(call("before", ""), false))
	s.LostReply.Store(true)
	equal(t, errors.Is(l.Record(call("landed", ""), false), audittest.ErrDown), true)
	must(t, l.Record(call("after", ""), false))
	l.Finish(audit.Outcome{ExecutionID: "before", Status: "ok"})
	s.SyncFails.Store(true)
	equal(t, errors.Is(l.Record(call("unsynced", ""), true), audittest.ErrDown), true)
	s.SyncFails.Store(false)
	equal(t, l.Summary(query.Filter{}), "before:ok landed:unknown after:running unsynced:error")
	l.Verified()
}

func TestClockSetBackBeginsANewChain(t *testing.T) {
	l := audittest.NewStore(t).Open()
	l.SetLastBlockTime(time.Now().Add(time.Hour))
	must(t, l.Record(call("a", "denied"), false))
	equal(t, len(l.Verified().Heads), 2)
}

func TestRateLimitedCallsAreOneRecordAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := audittest.NewStore(t).Open()
		other := call("other", "")
		other.Caller = "agent:triage"
		l.RateLimited(other)
		time.Sleep(time.Millisecond)
		for range 900 {
			l.RateLimited(call(audit.NewID(), ""))
			time.Sleep(100 * time.Millisecond)
		}
		var got []string
		for _, e := range l.Entries(query.Filter{}) {
			got = append(got, fmt.Sprint(e.Caller, " ", e.Status, " ", e.Reason, " ", e.Count))
		}
		slices.Sort(got)
		equal(t, got, []string{
			"agent:triage denied rate_limited 1",
			"user:ann@example.com denied rate_limited 300",
			"user:ann@example.com denied rate_limited 600",
		})
	})
}

func TestTextIsBoundedAndStaysText(t *testing.T) {
	l := audittest.NewStore(t).Open()
	odd := "\"}\n{\"seq\":9\xff" + strings.Repeat("é", 1<<20)
	c := call(odd, "")
	c.Client = odd
	c.ApprovedBy = slices.Repeat([]string{odd}, 100)
	must(t, errors.Join(l.Record(c, false), l.Event(audit.Event{Kind: "odd", Detail: map[string]string{odd: odd, odd + "2": ""}})))
	l.Finish(audit.Outcome{ExecutionID: odd, Status: "ok", Reason: odd})
	all := l.Entries(query.Filter{})
	e := all[0]
	equal(t, []any{len(all), e.Status, len(e.ApprovedBy), len(e.Client) <= chain.MaxText, e.Client[:11]},
		[]any{2, callstatus.OK, audit.MaxItems, true, odd[:11]})
	equal(t, l.Event(audit.Event{Kind: audit.KindOutcome}) != nil, true)
	l.Verified()
}
