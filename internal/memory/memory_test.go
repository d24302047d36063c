package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const mib = 1 << 20

var ana, ben, cleo = Owner{"", "ana"}, Owner{"", "ben"}, Owner{"", "cleo"}

// fill opens leases of one size until the owner is refused, and returns the refusal.
func fill(b *Budget, owner Owner, size int64) error {
	for {
		if err := b.Open(owner).TakeNow(size); err != nil {
			return err
		}
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func wantHeld(t *testing.T, b *Budget, want int64) {
	t.Helper()
	if got := b.Held(); got != want {
		t.Errorf("%d bytes are held, want %d", got, want)
	}
}

func TestOneOwnerLeavesHalfToTheOthers(t *testing.T) {
	b := NewBudget(640 * mib)
	wantError(t, fill(b, ana, 10*mib), ErrCallerBusy)
	wantError(t, b.Open(ana).TakeNow(smallLease), nil)
	wantError(t, fill(b, ana, smallLease), ErrCallerBusy)
	if b.Held() > b.Size()/2 {
		t.Errorf("one owner holds %d bytes of %d", b.Held(), b.Size())
	}
	wantError(t, b.Open(ben).TakeNow(b.LargestLease()), nil)
}

func TestManyOwnersTogetherLeaveRoomForSmallCalls(t *testing.T) {
	b := NewBudget(640 * mib)
	for i := range 1000 {
		_ = fill(b, Owner{"large", fmt.Sprint(i)}, mib)
	}
	for i := range 4 {
		_ = fill(b, Owner{"small", fmt.Sprint(i)}, smallLease)
	}
	wantError(t, b.Open(cleo).TakeNow(mib), ErrOverloaded)
	wantError(t, b.Open(cleo).TakeNow(smallLease), nil)
}

func TestWhatIsCountedPastTheBudgetKeepsNoSmallCallOut(t *testing.T) {
	b := NewBudget(640 * mib)
	reply := b.Open(ana)
	wantError(t, reply.TakeNow(100*mib), nil)
	reply.CountUpTo(30 * mib)
	wantHeld(t, b, 100*mib)
	reply.CountUpTo(700 * mib)
	wantHeld(t, b, 700*mib)
	wantError(t, b.Open(ana).TakeNow(1), ErrCallerBusy)
	wantError(t, b.Open(ben).TakeNow(mib), ErrOverloaded)
	wantError(t, b.Open(ben).TakeNow(smallLease), nil)
	for i := range 100 {
		_ = fill(b, Owner{"small", fmt.Sprint(i)}, smallLease)
	}
	wantHeld(t, b, 740*mib)
}

func TestClaimWaitsBrieflyUnlessItsLeaseInsists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(640 * mib)
		first := b.Open(ana)
		wantError(t, first.TakeNow(200*mib), nil)

		began := time.Now()
		wantError(t, b.Open(ana).Take(t.Context(), 200*mib, 0), ErrCallerBusy)
		wantError(t, b.Open(ana).Take(t.Context(), 300*mib, 0), ErrTooLarge)
		if waited := time.Since(began); waited != Patience {
			t.Errorf("the two waited for %v, want %v", waited, Patience)
		}

		patient := b.Open(ana)
		patient.Insist()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantError(t, patient.Take(ctx, 200*mib, 0), ErrCallerBusy)
		time.AfterFunc(time.Hour, first.Close)
		wantError(t, patient.Take(t.Context(), 200*mib, 0), nil)
		wantHeld(t, b, 200*mib)
	})
}

// trickle gives n bytes in pieces, and lets other goroutines run between them.
type trickle struct{ n int }

func (r *trickle) Read(p []byte) (int, error) {
	if r.n == 0 {
		return 0, io.EOF
	}
	time.Sleep(time.Millisecond)
	size := min(len(p), r.n, 8<<10)
	r.n -= size
	return size, nil
}

func TestHalfReadMessagesNeverWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(64 * mib)
		cost := Cost{Limit: 3 * mib, Weight: 3}
		var readers sync.WaitGroup
		for i := range 48 {
			readers.Go(func() {
				lease := b.Open(Owner{"", fmt.Sprint(i % 4)})
				defer lease.Close()
				lease.Insist() // A deadlock is then not hidden by a refusal.
				data, err := cost.ReadAll(With(t.Context(), lease), &trickle{3 * mib}, -1)
				if err != nil || len(data) != 3*mib || b.Held() > b.Size() {
					t.Errorf("read %d bytes with %d held: %v", len(data), b.Held(), err)
				}
			})
		}
		readers.Wait()
		wantHeld(t, b, 0)
	})
}

func TestMessageOfKnownSizeIsRefusedUnread(t *testing.T) {
	b := NewBudget(mib)
	source := strings.NewReader(strings.Repeat("x", mib))
	_, err := Cost{Limit: mib, Weight: 3}.ReadAll(With(t.Context(), b.Open(ana)), source, mib)
	wantError(t, err, ErrTooLarge)
	if source.Len() != mib {
		t.Errorf("%d bytes were read", mib-source.Len())
	}
}

func TestMeterCountsOneMessageAtATime(t *testing.T) {
	b := NewBudget(640 * mib)
	meter := &Meter{Context: t.Context(), Lease: b.Open(ana), Cost: Cost{Limit: mib, Weight: 3}}
	read := func() {
		meter.Source = bytes.NewReader(make([]byte, mib))
		if _, err := meter.Read(make([]byte, mib)); err != nil {
			t.Fatal(err)
		}
	}
	read()
	wantHeld(t, b, 3*mib)
	meter.Discard()
	wantHeld(t, b, 0)

	read()
	call := b.Open(ben)
	wantError(t, meter.HandOver(call), nil)
	meter.Lease.Close()
	wantHeld(t, b, 3*mib)
	call.Close()
	wantHeld(t, b, 0)
}

func TestOwnerTakesFewTurnsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(640 * mib)
		var taking atomic.Int32
		var pages sync.WaitGroup
		for range 40 {
			pages.Go(func() {
				end, err := b.Open(ana).Turn(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				defer end()
				taking.Add(1)
				time.Sleep(100 * time.Millisecond)
			})
		}
		synctest.Wait()
		if got := taking.Load(); got != turnsPerOwner {
			t.Errorf("%d took a turn at once, want %d", got, turnsPerOwner)
		}
		_, err := b.Open(ben).Turn(t.Context())
		wantError(t, err, nil)
		pages.Wait()
	})
}

func TestBudgetIsNeverExceededAndAllComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := NewBudget(64 * mib)
		leases := []*Lease{b.Open(ana)}
		closes := 1
		anyLease := rapid.Custom(func(t *rapid.T) *Lease { return rapid.SampledFrom(leases).Draw(t, "lease") })
		size := rapid.Int64Range(0, 32*mib)
		t.Repeat(map[string]func(*rapid.T){
			"open": func(t *rapid.T) {
				leases = append(leases, b.Open(rapid.SampledFrom([]Owner{ana, ben, cleo}).Draw(t, "owner")))
			},
			"take":      func(t *rapid.T) { _ = anyLease.Draw(t, "taker").TakeNow(size.Draw(t, "size")) },
			"give back": func(t *rapid.T) { anyLease.Draw(t, "giver").GiveBack(size.Draw(t, "size")) },
			"hand over": func(t *rapid.T) { _ = anyLease.Draw(t, "from").HandOver(size.Draw(t, "size"), anyLease.Draw(t, "to")) },
			"keep":      func(t *rapid.T) { anyLease.Draw(t, "kept").Keep(); closes++ },
			"close":     func(t *rapid.T) { anyLease.Draw(t, "closed").Close() },
			"": func(t *rapid.T) {
				for owner, share := range b.shares {
					if share.held > b.size/2 || b.held > b.size {
						t.Fatalf("%v holds %d bytes, and all hold %d", owner, share.held, b.held)
					}
				}
			},
		})
		for _, l := range leases {
			for range closes {
				l.Close()
			}
		}
		if b.held != 0 || len(b.shares) != 0 {
			t.Fatalf("%d bytes and %d shares are left", b.held, len(b.shares))
		}
	})
}
