package pass

import (
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/store/storetest"
)

func TestAProcessThatHasNotHeardOfAnEndCountsNoCallAfterIt(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		s := storetest.Open(t)
		ender := &counter{store: s, log: "pass/1"}
		stale := &counter{store: s, log: "pass/1"}
		if covered, err := stale.spend(t.Context()); !covered || err != nil {
			t.Fatalf("the first call: %t, %v", covered, err)
		}
		if err := ender.end(t.Context()); err != nil {
			t.Fatal(err)
		}
		if trimmed {
			if err := s.Trim(t.Context(), ender.log, ender.last.Load()); err != nil {
				t.Fatal(err)
			}
		}
		for name, c := range map[string]*counter{"a stale process": stale, "a new process": {store: s, log: "pass/1"}} {
			if covered, err := c.spend(t.Context()); covered || err != nil {
				t.Errorf("%s, with the log trimmed: %t, counted a call: %t, %v", name, trimmed, covered, err)
			}
		}
	}
}

func TestAPassCoversNoCallOnceItsTimeIsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Live{Pass: &Pass{Expires: time.Now().Add(time.Minute)}, counter: counter{store: storetest.Open(t), log: "pass/1"}}
		for _, want := range []bool{true, false} {
			if covered, err := p.Spend(t.Context()); covered != want || err != nil {
				t.Errorf("covered = %t, %v, want %t", covered, err, want)
			}
			time.Sleep(time.Minute)
		}
	})
}
