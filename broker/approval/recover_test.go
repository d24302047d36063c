package approval_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
)

func open(t *testing.T, s store.Store, ended func(*approval.Request) error) *approval.Queue {
	q, err := approval.Open(t.Context(), s, seal.NewRandom(), approval.Options{MaxPending: 100, Ended: ended})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(q.Close)
	return q
}

func TestAnEndThatWasNotRecordedIsTakenOverOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Open(t)
		dying := open(t, s, func(*approval.Request) error { return errors.New("killed") })
		if _, err := dying.Deny(t.Context(), hold(t, dying, "a").ID, "bo", ""); err != nil {
			t.Fatal(err)
		}
		var recorded []string
		heir := open(t, s, func(r *approval.Request) error { recorded = append(recorded, r.DeniedBy); return nil })
		for range 3 {
			time.Sleep(time.Minute)
			if err := heir.Sweep(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if len(recorded) != 1 || recorded[0] != "bo" {
			t.Errorf("recorded denials by %q", recorded)
		}
	})
}

func TestAHalfMadeRequestCannotRunBesideItsRetry(t *testing.T) {
	s := storetest.Open(t)
	q := open(t, s, func(*approval.Request) error { return nil })
	hold(t, q, "stray")
	// Hold's last write is undone, as if the process had died before it.
	if err := store.NewTable[string](s, "approval_latest").Delete(t.Context(), "same"); err != nil {
		t.Fatal(err)
	}
	hold(t, q, "retry")
	for id, want := range map[string]callstatus.Status{"stray": callstatus.Cancelled, "retry": callstatus.Running} {
		r, run, err := q.Approve(
			t.Context(),
			id,
			approval.Ballot{Vote: approval.Vote{User: "ana", Meets: []int{0}}, Deadline: time.Now().Add(time.Hour)},
		)
		if r.Status != want || run != (want == callstatus.Running) {
			t.Errorf("%s is %s and run is %v: %v", id, r.Status, run, err)
		}
	}
}
