package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/sqlite"
)

var errDown = errors.New("the store is down")

// rig is a real store with faults that a test can switch on.
type rig struct {
	store.Store
	t   testing.TB
	dir string
	key *seal.Key

	down, lostReply, syncFails atomic.Bool
	appends, syncs, blocksRead atomic.Int64
	failsAt                    atomic.Int64 // counts down the Puts and Trims, to one that fails
	onSync                     func()
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, dir: t.TempDir(), key: seal.NewRandom()}
	s, err := sqlite.Open(t.Context(), r.dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	r.Store = s
	return r
}

func (r *rig) Append(ctx context.Context, log string, b store.Block) error {
	if r.down.Load() {
		return errDown
	}
	r.appends.Add(1)
	err := r.Store.Append(ctx, log, b)
	if r.lostReply.Swap(false) {
		return errDown
	}
	return err
}

func (r *rig) Put(ctx context.Context, kind string, record store.Record) error {
	if r.down.Load() || r.failsAt.Add(-1) == 0 {
		return errDown
	}
	return r.Store.Put(ctx, kind, record)
}

func (r *rig) Trim(ctx context.Context, log string, through int64) error {
	if r.failsAt.Add(-1) == 0 {
		return errDown
	}
	return r.Store.Trim(ctx, log, through)
}

func (r *rig) Read(ctx context.Context, log string, from int64, limit int) ([]store.Block, error) {
	blocks, err := r.Store.Read(ctx, log, from, limit)
	r.blocksRead.Add(int64(len(blocks)))
	return blocks, err
}

func (r *rig) Sync(ctx context.Context) error {
	if r.syncFails.Load() {
		return errDown
	}
	r.syncs.Add(1)
	if r.onSync != nil {
		r.onSync()
	}
	return r.Store.Sync(ctx)
}

// open stands for a process that starts.
func (r *rig) open() *Log {
	l, err := Open(r.t.Context(), r, r.key, zerolog.Nop())
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, l.Close()) })
	return l
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func call(id string, status callstatus.Status) *Call {
	return &Call{
		ExecutionID: id, Project: "support", Caller: "user:ann@example.com", Client: "Claude Code", Action: "desk.get_ticket", Risk: "read",
		Account:  Account{"conn_1", "main", "project"},
		Decision: "always_run", Source: "project", Rule: "gatehouse.yaml:12", Manifest: "9f86d081884c7d65",
		Arguments: jsontext.Value(`{"id":7,"fields":["subject","status"],"query":"printer on the second floor"}`), Status: status,
	}
}

func entries(t testing.TB, l *Log, f Filter) (all []*Entry) {
	t.Helper()
	for e, err := range l.Export(t.Context(), f) {
		must(t, err)
		all = append(all, e)
	}
	return all
}

// story is an export as "id:status", or the kind of an event.
func story(t testing.TB, l *Log, f Filter) string {
	t.Helper()
	var words []string
	for _, e := range entries(t, l, f) {
		if e.Kind == KindCall {
			words = append(words, e.ExecutionID+":"+string(e.Status))
		} else {
			words = append(words, e.Kind)
		}
	}
	return strings.Join(words, " ")
}

func verified(t testing.TB, l *Log) Report {
	t.Helper()
	report, err := l.Verify(t.Context(), Verification{})
	if err != nil || !report.OK {
		t.Fatalf("Verify = %v, %v", report.Problems, err)
	}
	return report
}

func TestCallsAreJoinedWithTheirOutcomes(t *testing.T) {
	r := newRig(t)
	l := r.open()
	for _, c := range []*Call{call("a", ""), call("b", ""), call("c", "denied"), call("d", "pending_approval"), call("e", "")} {
		must(t, l.Record(c, false))
	}
	must(t, l.Event(Event{Kind: "sign_in", Actor: "user:ann@example.com"}))
	l.Finish(Outcome{ExecutionID: "b", Status: "error", Reason: "timeout", Duration: 1500 * time.Millisecond})
	l.Finish(Outcome{ExecutionID: "a", Status: "ok"})
	equal(t, story(t, l, Filter{}), "a:ok b:error c:denied d:pending_approval e:running sign_in")
	b := entries(t, l, Filter{ExecutionID: "b"})[0]
	equal(
		t,
		[]any{b.Reason, b.DurationMS, b.Account, b.Arguments},
		[]any{"timeout", int64(1500), call("", "").Account, call("", "").Arguments},
	)

	must(t, l.Close())
	equal(t, errors.Is(l.Record(call("f", ""), false), ErrClosed), true)
	equal(t, story(t, r.open(), Filter{}), "a:ok b:error c:denied d:pending_approval e:unknown sign_in")
}

func TestHeldCallEndsDaysLaterInAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		first := r.open()
		for _, id := range []string{"ran", "died", "refused"} {
			must(t, first.Record(call(id, "pending_approval"), true))
		}
		must(t, first.Close())
		time.Sleep(48 * time.Hour)

		second := r.open()
		for _, id := range []string{"ran", "died"} {
			must(t, second.FinishDurably(Outcome{ExecutionID: id, Status: "running", ApprovedBy: []string{"user:bo@example.com"}}))
		}
		equal(t, story(t, second, Filter{}), "ran:running died:running refused:pending_approval")
		second.Finish(Outcome{ExecutionID: "ran", Status: "ok"})
		second.Finish(Outcome{ExecutionID: "refused", Status: "denied", DeniedBy: "user:cy@example.com"})
		must(t, second.Close())

		third := r.open()
		equal(t, story(t, third, Filter{Until: time.Now().Add(-time.Hour)}), "ran:ok died:unknown refused:denied")
		all := entries(t, third, Filter{})
		equal(t, []any{all[0].ApprovedBy, all[2].DeniedBy}, []any{[]string{"user:bo@example.com"}, "user:cy@example.com"})
		verified(t, third)
	})
}

func TestOutcomesOnEitherSideOfTheReach(t *testing.T) {
	r := newRig(t)
	l := r.open()
	must(t, errors.Join(l.Record(call("far", ""), false), l.Record(call("near", ""), false)))
	_, err := l.commitAll(slices.Repeat([]record{{fields: []byte(`,"kind":"filler"`)}}, reach-1)...)
	must(t, err)
	l.Finish(Outcome{ExecutionID: "near", Status: "ok"})
	l.Finish(Outcome{ExecutionID: "far", Status: "error"})
	equal(t, story(t, l, Filter{Project: "support"}), "far:error near:ok")
	copies, err := r.List(t.Context(), lateKind, "")
	must(t, err)
	equal(t, len(copies), 1)
}

func TestFiltersAcrossInterleavedChains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		start := time.Now()
		logs := []*Log{r.open(), r.open()}
		for i, change := range []func(*Call){
			func(*Call) {},
			func(c *Call) { c.Project = "sales" },
			func(c *Call) {
				c.Caller = `agent:"t"`
				c.Client = "sales"
			},
			func(c *Call) { c.Action = "desk2.get" },
			func(c *Call) { c.Account = Account{"conn_2", "spare", "member"} },
			func(c *Call) { c.Status = "pending_approval" },
		} {
			c := call(fmt.Sprint(i), "denied")
			change(c)
			must(t, logs[i%2].Record(c, false))
			time.Sleep(time.Second)
		}
		for _, c := range []struct {
			filter Filter
			want   string
		}{
			{Filter{}, "012345"},
			{Filter{Project: "sales"}, "1"},
			{Filter{Caller: `agent:"t"`}, "2"},
			{Filter{Connector: "desk"}, "01245"},
			{Filter{Account: "spare"}, "4"},
			{Filter{Account: "conn_2"}, "4"},
			{Filter{Status: "pending_approval"}, "5"},
			{Filter{ExecutionID: "3"}, "3"},
			{Filter{Since: start.Add(2 * time.Second), Until: start.Add(5 * time.Second)}, "234"},
			{Filter{Since: start.Add(2*time.Second + 1)}, "345"},
			{Filter{Since: start.Add(time.Hour)}, ""},
			{Filter{Visible: func(project, caller string, _ time.Time) bool { return project == "support" && caller[0] == 'u' }}, "0345"},
		} {
			got := ""
			for _, e := range entries(t, logs[0], c.filter) {
				got += e.ExecutionID
			}
			if got != c.want {
				t.Errorf("%+v gave %q, want %q", c.filter, got, c.want)
			}
		}
		for _, err := range logs[0].Export(t.Context(), Filter{}) {
			must(t, err)
			break // the iterator panics if it goes on
		}
	})
}

func TestExportAndVerifyWhileCallsFlow(t *testing.T) {
	l := newRig(t).open()
	const callers, each = 8, 100
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for range each {
				id := NewID()
				if err := l.Record(call(id, ""), i == 0); err != nil {
					t.Error(err)
				}
				l.Finish(Outcome{ExecutionID: id, Status: "ok"})
			}
		})
	}
	for range 5 {
		equal(t, story(t, l, Filter{Status: "unknown"}), "")
		verified(t, l)
	}
	wg.Wait()
	equal(t, len(entries(t, l, Filter{Status: "ok"})), callers*each)
	equal(t, verified(t, l).Records, int64(1+2*callers*each))
}

func TestOnlyDurableCallsWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.open()
		disk := make(chan struct{})
		r.onSync = func() { <-disk }
		r.syncs.Store(0)
		r.appends.Store(0)
		write := make(chan error, 1)
		go func() { write <- l.Record(call("write", ""), true) }()
		synctest.Wait()
		must(t, l.Record(call("read", ""), false))
		l.Finish(Outcome{ExecutionID: "read", Status: "ok"})
		must(t, l.Record(call("next", ""), false))
		equal(t, []int64{int64(len(write)), r.syncs.Load(), r.appends.Load()}, []int64{0, 1, 3})
		close(disk)
		must(t, <-write)

		l.Finish(Outcome{ExecutionID: "next", Status: "ok"})
		time.Sleep(time.Second)
		equal(t, story(t, r.open(), Filter{Status: "ok"}), "read:ok next:ok")
	})
}

func TestRecoversWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.open()
		must(t, errors.Join(l.Record(call("before", ""), false), l.Record(call("held", "pending_approval"), true)))
		r.down.Store(true)
		l.Finish(Outcome{ExecutionID: "before", Status: "ok"})
		l.RateLimited(call("flood", ""))
		equal(t, errors.Is(l.Record(call("during", ""), false), errDown), true)
		equal(t, errors.Is(l.FinishDurably(Outcome{ExecutionID: "held", Status: "running"}), errDown), true)
		l.Finish(Outcome{ExecutionID: "held", Status: "error"})
		time.Sleep(90 * time.Second)
		r.down.Store(false)
		time.Sleep(time.Minute)
		equal(t, story(t, r.open(), Filter{}), "before:ok held:error flood:denied")
		must(t, l.Record(call("after", ""), true))
		equal(t, len(verified(t, l).Heads), 2)
	})
}

func TestFailuresThatLeftARecord(t *testing.T) {
	r := newRig(t)
	l := r.open()
	must(t, l.Record(call("before", ""), false))
	r.lostReply.Store(true)
	equal(t, errors.Is(l.Record(call("landed", ""), false), errDown), true)
	must(t, l.Record(call("after", ""), false))
	l.Finish(Outcome{ExecutionID: "before", Status: "ok"})
	r.syncFails.Store(true)
	equal(t, errors.Is(l.Record(call("unsynced", ""), true), errDown), true)
	r.syncFails.Store(false)
	equal(t, story(t, l, Filter{}), "before:ok landed:unknown after:running unsynced:error")
	verified(t, l)
}

func TestClockSetBackBeginsANewChain(t *testing.T) {
	l := newRig(t).open()
	l.chain.time = time.Now().Add(time.Hour)
	must(t, l.Record(call("a", "denied"), false))
	equal(t, len(verified(t, l).Heads), 2)
}

func TestAFloodIsOneRecordAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newRig(t).open()
		other := call("other", "")
		other.Caller = "agent:triage"
		l.RateLimited(other)
		time.Sleep(time.Millisecond)
		for range 900 {
			l.RateLimited(call(NewID(), ""))
			time.Sleep(100 * time.Millisecond)
		}
		var got []string
		for _, e := range entries(t, l, Filter{}) {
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
	l := newRig(t).open()
	odd := "\"}\n{\"seq\":9\xff" + strings.Repeat("é", 1<<20)
	c := call(odd, "")
	c.Client = odd
	c.ApprovedBy = slices.Repeat([]string{odd}, 100)
	must(t, errors.Join(l.Record(c, false), l.Event(Event{Kind: "odd", Detail: map[string]string{odd: odd, odd + "2": ""}})))
	l.Finish(Outcome{ExecutionID: odd, Status: "ok", Reason: odd})
	all := entries(t, l, Filter{})
	e := all[0]
	equal(
		t,
		[]any{len(all), e.Status, len(e.ApprovedBy), len(e.Client) <= maxText, e.Client[:11]},
		[]any{2, callstatus.OK, maxItems, true, odd[:11]},
	)
	equal(t, l.Event(Event{Kind: KindOutcome}) != nil, true)
	verified(t, l)
}
