package limit

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/policy"
)

// A watchedStore counts its writes and can fail them. Like a replica that has missed a notice, it tells nobody of them.
type watchedStore struct {
	store.Store
	writes atomic.Int64
	broken atomic.Bool
}

func (s *watchedStore) Put(ctx context.Context, kind string, r store.Record) error {
	s.writes.Add(1)
	if s.broken.Load() {
		return errors.New("the disk is full")
	}
	return s.Store.Put(ctx, kind, r)
}

func (*watchedStore) Publish(context.Context, string, []byte) error { return nil }

func open(t *testing.T, s store.Store) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

// waitFor counts a call, and returns how long it was told to wait, which is zero if it fitted.
func waitFor(t *testing.T, l *Ledger, rates ...Rate) time.Duration {
	t.Helper()
	_, err := l.Count(t.Context(), rates)
	if full, ok := errors.AsType[*FullError](err); ok {
		return full.Wait
	}
	if err != nil {
		t.Fatal(err)
	}
	return 0
}

func TestACallFitsAgainExactlyWhenItWasToldItWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, storetest.Open(t))
		hourly := Rate{Key: "k", Count: 2, Period: time.Hour}
		longer := Rate{Key: "k", Count: 3, Period: 2 * time.Hour}
		for i, step := range []struct{ after, wait time.Duration }{
			{0, 0}, {10 * time.Minute, 0}, {30 * time.Minute, 20 * time.Minute}, {21 * time.Minute, 0},
			{time.Minute, 58 * time.Minute}, {58*time.Minute + time.Second, 0},
		} {
			time.Sleep(step.after)
			wait := waitFor(t, l, hourly, longer)
			if wait.Round(time.Second) != step.wait {
				t.Errorf("call %d must wait %s, want %s", i+1, wait, step.wait)
			}
		}
	})
}

func TestAFloodWritesNothingAndAFailedWriteIsNoCall(t *testing.T) {
	s := &watchedStore{Store: storetest.Open(t)}
	l := open(t, s)
	rates := []Rate{{Key: "wide", Count: 9, Period: time.Hour}, {Key: "narrow", Count: 1, Period: time.Hour}}
	s.broken.Store(true)
	if _, err := l.Count(t.Context(), rates); err == nil {
		t.Fatal("a call was let through uncounted")
	}
	s.broken.Store(false)
	waitFor(t, l, rates...)
	before := s.writes.Load()
	for range 50 {
		if waitFor(t, l, rates...) == 0 {
			t.Fatal("a second call fitted")
		}
	}
	if n := s.writes.Load() - before; n != 0 {
		t.Errorf("the flood wrote %d times", n)
	}
}

func TestALoserOfARaceUsesUpNothing(t *testing.T) {
	s := &watchedStore{Store: storetest.Open(t)}
	here := open(t, s)
	there := open(t, s)
	mine := Rate{Key: "mine", Count: 1, Period: time.Hour}
	shared := Rate{Key: "shared", Count: 2, Period: time.Hour}
	waitFor(t, there, shared)
	waitFor(t, there, shared)
	if waitFor(t, here, mine, shared) == 0 {
		t.Error("a third call fitted")
	}
	if waitFor(t, here, mine) != 0 {
		t.Error("the refused call stayed counted")
	}
}

func TestGroupedCallsNeverPassTheLimitAndStaySmall(t *testing.T) {
	rate := Rate{Count: 2000, Period: 24 * time.Hour}
	u := usage{Keep: rate.Period}
	random := rand.New(rand.NewPCG(1, 2))
	var made []time.Time
	now := time.Unix(1_800_000_000, 0)
	for range 20_000 {
		now = now.Add(time.Duration(random.Int64N(int64(time.Minute))))
		left, _ := u.room(rate, now)
		age := 2 * rate.Period
		if len(made) >= rate.Count {
			age = now.Sub(made[len(made)-rate.Count])
		}
		if left > 0 && age < rate.Period || left == 0 && age > rate.Period+rate.Period/groupsPerAge {
			t.Fatalf("%d calls are left, although the oldest that could count is %s old", left, age)
		}
		if left > 0 {
			u.add(now, policy.Amount{})
			made = append(made, now)
		}
	}
	if len(u.Groups) > 400 {
		t.Errorf("the record has %d groups", len(u.Groups))
	}
}
