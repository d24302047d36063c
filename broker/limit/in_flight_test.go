package limit

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/memory"
	"gatehouse/policy"
)

func TestFreedRoomGoesToThoseWhoWaitInTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inFlight := NewInFlight(PairShares, 0)
		ana := &policy.Caller{User: "ana"}
		slot := ConnectorSlot(ana, "p/desk", 10)
		if err := inFlight.Take(slot); err != nil {
			t.Fatal(err)
		}
		granted := make(chan int, 3)
		for i := range 3 {
			go func() {
				if inFlight.Wait(t.Context(), CallerSlot(ana), slot) == nil {
					granted <- i
				}
			}()
			synctest.Wait()
		}
		// The caller's share has room for two calls, and waiting takes none of it.
		if err := inFlight.Take(CallerSlot(ana)); err != nil {
			t.Fatalf("a call to another connector was refused: %v", err)
		}

		for want := range 3 {
			inFlight.Free(slot)
			if err := inFlight.Take(slot); !errors.Is(err, memory.ErrCallerBusy) {
				t.Fatalf("a new call overtook one that waits: %v", err)
			}
			if got := <-granted; got != want {
				t.Fatalf("the room went to waiter %d, want %d", got, want)
			}
			inFlight.Free(CallerSlot(ana))
		}
	})
}

func TestAWaitThatEndsTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inFlight := NewInFlight(PairShares, 0)
		slot := ConnectorSlot(&policy.Caller{User: "ana"}, "p/desk", 10)
		if err := inFlight.Take(slot); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := inFlight.Wait(ctx, slot); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the wait ended with %v", err)
		}
		inFlight.Free(slot)
		if len(inFlight.taken) != 0 {
			t.Errorf("with nothing in flight, %v is taken", inFlight.taken)
		}
	})
}
