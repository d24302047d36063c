package query_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/query"
)

func TestAFollowerGetsEverythingOnceItCan(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.Open()
	must(t, l.Record(call("a", ""), false))
	_, err := l.Followers.Deliver(
		t.Context(),
		"hook",
		func(*audit.Entry) bool { return true },
		func([]*audit.Entry) error { return audittest.ErrDown },
	)
	equal(t, errors.Is(err, audittest.ErrDown), true)
	l.Finish(audit.Outcome{ExecutionID: "a", Status: "ok"})
	must(t, l.Close())
	l = s.Open()
	equal(t, audittest.Summarize(l.DeliverAll("hook")), "a:running a:ok")
	for range 2*query.BatchEntries + 1 {
		must(t, l.Record(call("b", "denied"), false))
	}
	equal(t, []int{len(l.DeliverAll("hook")), len(l.DeliverAll("hook"))}, []int{2*query.BatchEntries + 1, 0})
}

func TestTailShowsEachCallAsItStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := audittest.NewStore(t).Open()
		must(t, l.Record(call("earlier", "pending_approval"), false))
		tail, err := l.Reader.Tail(t.Context())
		must(t, err)
		next := func() string {
			time.Sleep(600 * time.Millisecond)
			got, _, err := tail.Next(t.Context(), query.Filter{Project: "support"})
			must(t, err)
			return audittest.Summarize(got)
		}
		hidden := call("hidden", "")
		hidden.Project = "sales"
		for _, c := range []*audit.Call{call("quick", ""), call("slow", ""), hidden, call("no", "denied")} {
			must(t, l.Record(c, false))
		}
		for _, id := range []string{"quick", "hidden", "earlier"} {
			l.Finish(audit.Outcome{ExecutionID: id, Status: "ok"})
		}
		equal(t, []string{next(), next(), next()}, []string{"no:denied quick:ok earlier:ok", "slow:running", ""})
		l.Finish(audit.Outcome{ExecutionID: "slow", Status: "error"})
		equal(t, []any{next(), tail.UnfinishedCount()}, []any{"slow:error", 0})
	})
}
