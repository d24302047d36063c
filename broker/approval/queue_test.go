package approval_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy"
)

// queues returns two queues on one store, as two processes would have, and counts the requests that end.
func queues(t *testing.T) (both [2]*approval.Queue, ended *atomic.Int32) {
	s, err := sqlite.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	key := seal.NewRandom()
	ended = new(atomic.Int32)
	for i := range both {
		if both[i], err = approval.Open(
			t.Context(),
			s,
			key,
			approval.Options{MaxPending: 100, Ended: func(*approval.Request) error { ended.Add(1); return nil }},
		); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(both[i].Close)
	}
	return both, ended
}

func hold(t *testing.T, q *approval.Queue, id string, demands ...approval.Demand) *approval.Request {
	r, err := q.Hold(t.Context(), &approval.Request{
		ID: id, Caller: policy.Caller{User: "ana"}, Fingerprint: "same", Status: callstatus.Pending, Expires: time.Now().Add(time.Hour),
		Demands: append(demands, approval.Demand{Needed: 1}),
	}, []byte("call"), false, func() error { return nil })
	if err != nil {
		t.Error(err)
	}
	return r
}

func TestRacingProcessesMakeOneRequestAndRunItOnce(t *testing.T) {
	q, _ := queues(t)
	var ids sync.Map
	var runs atomic.Int32
	var holding, voting sync.WaitGroup
	for i := range 20 {
		holding.Go(func() { ids.Store(hold(t, q[i%2], fmt.Sprint(i)).ID, true) })
	}
	holding.Wait()
	for id := range ids.Range {
		for i := range 20 {
			voting.Go(func() {
				_, run, err := q[i%2].Approve(
					t.Context(),
					id.(string),
					approval.Ballot{Vote: approval.Vote{User: fmt.Sprint(i % 3), Meets: []int{0}}, Deadline: time.Now().Add(time.Hour)},
				)
				if run {
					runs.Add(1)
				} else if !errors.Is(err, approval.ErrMoved) {
					t.Errorf("a losing vote gave %v", err)
				}
			})
		}
	}
	voting.Wait()
	if runs.Load() != 1 {
		t.Errorf("ran %d times", runs.Load())
	}
}

func TestEachDemandNeedsItsOwnPeople(t *testing.T) {
	q, _ := queues(t)
	r := hold(t, q[0], "a", approval.Demand{Approvers: policy.People{"group:finance"}, Needed: 2})
	for _, step := range []struct {
		user       string
		admin, run bool
	}{{"ana", false, false}, {"bo", false, false}, {"bo", false, false}, {"cy", false, true}} {
		person := &policy.Caller{User: step.user, Email: step.user + "@example.com", Groups: []string{"finance"}}
		_, run, err := q[0].Approve(
			t.Context(),
			r.ID,
			approval.Ballot{Vote: approval.Vote{User: step.user, Meets: r.Meets(person, step.admin)}, Deadline: time.Now().Add(time.Hour)},
		)
		if err != nil || run != step.run {
			t.Fatalf("after %s: run is %v, %v", step.user, run, err)
		}
	}
}

func TestTimeEndsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ended := queues(t)
		vote := approval.Vote{User: "ana", Meets: []int{0}}
		hold(t, q[0], "expires")
		time.Sleep(time.Hour)
		if r, run, err := q[0].Approve(
			t.Context(),
			"expires",
			approval.Ballot{Vote: vote, Deadline: time.Now().Add(time.Minute)},
		); run ||
			r.Status != callstatus.Expired {
			t.Fatalf("a late vote left it %s: %v", r.Status, err)
		}
		time.Sleep(approval.ReplayWindow - time.Second)
		if r := hold(t, q[1], "early"); r.ID != "expires" {
			t.Fatalf("within the replay window the call made request %s", r.ID)
		}
		time.Sleep(time.Second)
		r := hold(t, q[1], "hangs")
		if _, run, err := q[0].Approve(t.Context(), "hangs", approval.Ballot{Vote: vote, Deadline: time.Now().Add(time.Minute)}); !run {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if err := errors.Join(q[0].Sweep(t.Context()), q[1].Sweep(t.Context())); err != nil {
			t.Fatal(err)
		}
		if err := q[0].Finish(t.Context(), r, callstatus.OK, "", nil); !errors.Is(err, approval.ErrMoved) {
			t.Errorf("a late outcome gave %v", err)
		}
		r, _ = q[1].Get(t.Context(), "hangs")
		if r.Status != callstatus.Unknown || ended.Load() != 2 {
			t.Errorf("it is %s, and %d requests were reported ended", r.Status, ended.Load())
		}
	})
}
