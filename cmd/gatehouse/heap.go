package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// minHeapGrowth is how far even a small heap may grow between collections, so that it is not collected a hundred times a second.
// Less would save about 4 MB and cost a seventh of the rate of small calls. Ten times as much costs 37 MB for 5% more calls.
const minHeapGrowth = 6 << 20

// heapGrowthPerAccount is how much further the heap may grow between collections for each account in use.
const heapGrowthPerAccount = 12 << 10

// limitHeap tells the garbage collector what size to stay under. An operator's own GOMEMLIMIT stands.
func limitHeap(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}

// paceCollector trades memory for speed until ctx ends. Each account in use leaves
// many small objects for every collection to trace, so the more there are, the
// rarer collections should be. An operator's own GOGC stands.
func paceCollector(ctx context.Context, accountsInUse func() int) {
	const usual, mostExtra = 100, 150
	if os.Getenv("GOGC") != "" {
		return
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	percent := usual
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		metrics.Read(live)
		size := max(live[0].Value.Uint64(), 1<<20)
		extra := 100 * (max(minHeapGrowth, size) - size + heapGrowthPerAccount*uint64(accountsInUse())) / size
		if now := usual + int(min(extra, mostExtra)); now != percent {
			percent = now
			debug.SetGCPercent(percent)
		}
	}
}
