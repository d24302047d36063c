package broker_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"gatehouse/policy"
)

// openWaits opens n waits for a pending request, which last until the test ends.
func (r *rig) openWaits(caller *policy.Caller, id string, n int) {
	var waiting sync.WaitGroup
	r.t.Cleanup(waiting.Wait)
	want := r.store.requestReads.Load() + int64(n)
	for range n {
		waiting.Go(func() { _, _ = r.Broker.Await(r.t.Context(), caller, id, time.Hour) })
	}
	for r.store.requestReads.Load() < want {
		time.Sleep(time.Millisecond)
	}
}

func TestAHoldReadsNoMoreWithWaitsOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	readsOfHolds := func() int64 {
		before := r.store.requestReads.Load()
		r.hold(r.member("ana"), 10, "")
		return r.store.requestReads.Load() - before
	}
	alone := readsOfHolds()
	r.openWaits(r.member("ana"), r.hold(r.member("ana"), 1, "")[0], 50)
	if got := readsOfHolds(); got != alone {
		t.Errorf("ten holds led to %d reads of requests with waits open, and %d without", got, alone)
	}
}

func TestAPendingCallIsReadAgainOnlyWhenItsArgumentsMayMatter(t *testing.T) {
	t.Parallel()
	const conditional = "policies: [{match: desk.send, action: block, conditions: [{arg: text, match: %s}]}]"
	r := newRig(t)
	r.hold(r.member("ana"), 2, "good")
	r.hold(r.member("ana"), 1, "bad")
	r.hold(r.member("bo"), 1, "good")
	for _, step := range []struct {
		name           string
		change         func()
		reads, pending int
	}{
		{"nothing", func() {}, 0, 4},
		{"a revoked token", func() { r.revoke(r.member("bo")) }, 0, 3},
		{"a rule for another action", func() { r.load("policies: [{match: desk.other, action: block}]") }, 0, 3},
		{"a rule on the arguments", func() { r.load(fmt.Sprintf(conditional, "bad")) }, 3, 2},
		{"another revoked token", func() { r.revoke(r.member("cy")) }, 0, 2},
		{"a change to that rule", func() { r.load(fmt.Sprintf(conditional, "good")) }, 2, 0},
	} {
		before := r.store.callReads.Load()
		step.change()
		r.Broker.CancelVoidNow()
		reads := int(r.store.callReads.Load() - before)
		if reads != step.reads || r.Inbox.PendingCount() != step.pending {
			t.Errorf("after %s, %d calls were read and %d are pending, want %d and %d",
				step.name, reads, r.Inbox.PendingCount(), step.reads, step.pending)
		}
	}
}

// atTwoSizes runs a benchmark at a size and at ten times that.
func atTwoSizes(b *testing.B, unit string, size int, run func(b *testing.B, r *rig, n int)) {
	for _, n := range []int{size, 10 * size} {
		b.Run(fmt.Sprintf("%s=%d", unit, n), func(b *testing.B) {
			b.ReportAllocs()
			run(b, newRig(b), n)
		})
	}
}

func BenchmarkHoldWithWaitsOpen(b *testing.B) {
	atTwoSizes(b, "waits", 200, func(b *testing.B, r *rig, n int) {
		r.openWaits(r.member("ana"), r.hold(r.member("ana"), 1, "")[0], n)
		for b.Loop() {
			r.hold(r.member("bo"), 1, "")
		}
	})
}

func BenchmarkRevocationWithCallsPending(b *testing.B) {
	atTwoSizes(b, "calls", 100, func(b *testing.B, r *rig, n int) {
		r.hold(r.member("ana"), n, strings.Repeat("x", 100_000))
		for b.Loop() {
			r.Broker.CancelVoidNow()
		}
	})
}

func BenchmarkListBesideAnotherCallersRequests(b *testing.B) {
	atTwoSizes(b, "requests", 200, func(b *testing.B, r *rig, n int) {
		r.hold(r.member("ana"), n, "")
		r.hold(r.member("bo"), 5, "")
		for b.Loop() {
			r.Inbox.Approvals(r.member("bo"))
		}
	})
}
