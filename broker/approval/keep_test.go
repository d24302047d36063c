package approval_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/policy"
)

// A shelf is a queue on a real store, in which a request's id is also its fingerprint.
type shelf struct {
	*approval.Queue
	t     *testing.T
	store store.Store
	key   *seal.Key
	opts  approval.Options
}

func newShelf(t *testing.T, opts approval.Options) *shelf {
	opts.MaxPending = 100
	opts.Ended = func(*approval.Request) error { return nil }
	return shelf{t: t, store: storetest.Open(t), key: seal.NewRandom(), opts: opts}.again()
}

// again opens the store once more, as a restart or another replica does.
func (s shelf) again() *shelf {
	q, err := approval.Open(s.t.Context(), s.store, s.key, s.opts)
	s.check(err)
	s.t.Cleanup(q.Close)
	s.Queue = q
	return &s
}

func (s *shelf) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// tryHold makes each call with a token and in a project of its own.
func (s *shelf) tryHold(user, id string, size int) (*approval.Request, error) {
	return s.Hold(s.t.Context(), &approval.Request{
		ID: id, Fingerprint: id, Project: id, Caller: policy.Caller{User: user, TokenID: id}, Status: callstatus.Pending,
		Created: time.Now(), Expires: time.Now().Add(30 * 24 * time.Hour), Demands: []approval.Demand{{Needed: 1}},
	}, make([]byte, size), false, func() error { return nil })
}

func (s *shelf) hold(id string, size int) *approval.Request {
	s.t.Helper()
	r, err := s.tryHold("ana", id, size)
	s.check(err)
	return r
}

func (s *shelf) cancel(r *approval.Request) {
	s.t.Helper()
	_, err := s.Cancel(s.t.Context(), r.ID, callstatus.Pending, "")
	s.check(err)
}

func (s *shelf) approve(r *approval.Request) *approval.Request {
	s.t.Helper()
	_, _, err := s.Approve(
		s.t.Context(),
		r.ID,
		approval.Ballot{Vote: approval.Vote{User: "ana", Meets: []int{0}}, Deadline: time.Now().Add(time.Minute)},
	)
	s.check(err)
	return r
}

func (s *shelf) run(r *approval.Request, resultSize int) {
	s.t.Helper()
	s.check(s.Finish(s.t.Context(), s.approve(r), callstatus.OK, "", make([]byte, resultSize)))
}

// has checks the keys of the records of one kind that are in the store.
func (s *shelf) has(kind string, want ...string) {
	s.t.Helper()
	records, err := s.store.List(s.t.Context(), kind, "")
	s.check(err)
	var got []string
	for _, r := range records {
		got = append(got, r.Key)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the store has the %s records %q, want %q", kind, got, want)
	}
}

func TestTheRequestsThatEndedFirstMakeRoomAndOpenOnesNever(t *testing.T) {
	s := newShelf(t, approval.Options{MaxBytes: 1000})
	s.hold("pending", 200)
	s.approve(s.hold("running", 200))
	endsLast := s.hold("ends-last", 200)
	s.run(s.hold("ran", 100), 200)
	s.cancel(endsLast)

	s = s.again()
	_, err := s.tryHold("ana", "too-large", 601)
	if !errors.Is(err, approval.ErrTooLarge) {
		t.Errorf("a call that does not fit beside the open ones gave %v", err)
	}
	_, err = s.tryHold("bo", "bos", 1000)
	s.check(err)
	s.has("approval_call", "bos", "ends-last", "pending", "ran", "running")

	s.hold("new", 200)
	s.has("approval_call", "bos", "ends-last", "new", "pending", "running")
	s.has("approval_result")
	repeat := s.hold("ran", 100)
	if repeat.Status != callstatus.OK || !repeat.Dropped {
		t.Errorf("a repeat of the dropped call got %+v", repeat)
	}
}

func TestResultsCountAndTheNewestIsKept(t *testing.T) {
	s := newShelf(t, approval.Options{MaxBytes: 1000})
	s.hold("pending", 700)
	first := s.hold("first", 10)
	second := s.hold("second", 10)
	s.run(first, 500)
	s.has("approval_result", "first")
	s.run(second, 500)
	s.has("approval_result", "second")
	s.hold("next", 10)
	s.has("approval_result")
}

func TestAResultThatComesAfterItsRequestWasDroppedCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, approval.Options{MaxBytes: 1000})
		late := s.approve(s.hold("late", 600))
		time.Sleep(time.Minute)
		s.check(s.Sweep(t.Context()))
		s.cancel(s.hold("second", 600))
		err := s.Finish(t.Context(), late, callstatus.OK, "", make([]byte, 300))
		if !errors.Is(err, approval.ErrMoved) {
			t.Fatalf("a late result gave %v", err)
		}
		s.has("approval_result", "late")
		s.hold("third", 900)
		s.has("approval_result")
	})
}

func TestRacingProcessesKeepToOneCallersBytes(t *testing.T) {
	first := newShelf(t, approval.Options{MaxBytes: 1000})
	processes := []*shelf{first, first.again(), first.again(), first.again()}
	var holding sync.WaitGroup
	for i := range 24 {
		holding.Go(func() {
			_, err := processes[i%len(processes)].tryHold("ana", fmt.Sprint(i), 300)
			if err != nil && !errors.Is(err, approval.ErrTooLarge) {
				t.Error(err)
			}
		})
	}
	holding.Wait()
	calls, err := first.store.List(t.Context(), "approval_call", "")
	first.check(err)
	if len(calls) > 3 || len(calls) != len(first.Pending()) {
		t.Errorf("%d calls are stored and %d are pending, and there is room for 3", len(calls), len(first.Pending()))
	}
}

func TestOnlySoManyEndedRequestsAreKeptButAllThatJustRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, approval.Options{MaxSent: 1, MaxUnsent: 2})
		for _, id := range []string{"ran1", "ran2"} {
			s.run(s.hold(id, 1), 1)
			time.Sleep(time.Second)
		}
		for _, id := range []string{"c1", "c2", "c3", "c4"} {
			s.cancel(s.hold(id, 1))
			time.Sleep(time.Second)
		}
		s.hold("open1", 1)
		s.has("approval", "c3", "c4", "open1", "ran1", "ran2")
		time.Sleep(approval.ReplayWindow)
		s.hold("open2", 1)
		for _, kind := range []string{"approval", "approval_latest", "approval_call"} {
			s.has(kind, "c3", "c4", "open1", "open2", "ran2")
		}
		s.has("approval_result", "ran2")
	})
}

func TestRequestsOfAnEarlierVersionCount(t *testing.T) {
	s := newShelf(t, approval.Options{MaxBytes: 1000})
	old := approval.Request{ID: "old", Caller: policy.Caller{User: "ana"}, Status: callstatus.OK, Ended: time.Now()}
	s.check(store.NewTable[approval.Request](s.store, "approval").Create(t.Context(), "old", old, time.Time{}))
	for _, kind := range []string{"approval_call", "approval_result"} {
		s.check(store.NewTable[[]byte](s.store, kind).Create(t.Context(), "old", make([]byte, 300), time.Time{}))
	}
	s.hold("fits", 100)
	s.has("approval_result", "old")
	s.hold("needs-room", 200)
	s.has("approval_result")
	s.has("approval_call", "fits", "needs-room")
}

func TestACallDoesNotOutlastItsRequest(t *testing.T) {
	s := newShelf(t, approval.Options{})
	s.cancel(s.hold("old", 1))
	s.cancel(s.hold("recent", 1))
	requests := store.NewTable[approval.Request](s.store, "approval")
	_, err := requests.Update(t.Context(), "old", func(row *store.Row[approval.Request]) error {
		row.Value.Ended = time.Now().Add(-7 * 24 * time.Hour)
		return nil
	})
	s.check(err)
	s.check(s.Sweep(t.Context()))
	s.has("approval_call", "recent")
}

func TestWaitsAreBoundedAndWokenOnlyByTheirOwnRequest(t *testing.T) {
	s := newShelf(t, approval.Options{MaxWaits: 2})
	watch := func(user, id string) (<-chan struct{}, func()) {
		ended, stop, err := s.Watch(&policy.Caller{User: user, TokenID: id}, id)
		s.check(err)
		return ended, stop
	}
	woken := func(ended <-chan struct{}) bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	}
	first := s.hold("first", 1)
	firstEnded, stop := watch("ana", "first")
	otherEnded, _ := watch("ana", s.hold("other", 1).ID)
	_, _, err := s.Watch(&policy.Caller{User: "ana"}, "first")
	if !errors.Is(err, approval.ErrTooManyWaits) {
		t.Errorf("a third wait gave %v", err)
	}
	watch("bo", "first")

	s.again().cancel(first)
	stop()
	lateEnded, _ := watch("ana", "first")
	if !woken(firstEnded) || woken(otherEnded) || !woken(lateEnded) {
		t.Errorf("woken: the first %v, the other %v, a late one %v", woken(firstEnded), woken(otherEnded), woken(lateEnded))
	}
}
