package gateway

import (
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"gatehouse/broker/limit"
	"gatehouse/internal/memory"
	"gatehouse/server/flow"
	"gatehouse/tools"
)

const (
	defaultMaxMemory = 1_000_000_000
	// minMemory leaves calls a few megabytes beside the program itself.
	minMemory = 96 << 20
	// outsideHeap is the resident memory that Go's limit does not cover: the program's own pages, and SQLite's cache.
	outsideHeap = 64 << 20
)

// A memoryPlan is the most bytes that the process may keep resident, and says how they are divided.
type memoryPlan int64

// planMemory returns --max-memory or, without the flag, a default that fits the largest call and the container.
func planMemory(s Settings, containerLimit func() (uint64, error)) (memoryPlan, error) {
	if s.MaxMemory > 0 && s.MaxMemory < minMemory {
		return 0, fmt.Errorf("--max-memory must be at least %s", humanize.IBytes(minMemory))
	}
	if s.MaxMemory > 0 {
		return memoryPlan(s.MaxMemory), nil
	}
	plan := memoryPlan(defaultMaxMemory)
	for !plan.fitsLargestCall(s) {
		plan += defaultMaxMemory
	}
	// An error means that there is no limit, or no way to read it.
	if limit, err := containerLimit(); err == nil && limit < uint64(plan) {
		plan = memoryPlan(max(limit, minMemory))
	}
	return plan, nil
}

// heap is what Go's collector aims to stay under. It may overshoot a little.
func (p memoryPlan) heap() int64 { return (int64(p) - outsideHeap) * 7 / 8 }

// budget returns what calls may hold. The rest of the heap is for catalogues, accounts and garbage.
func (p memoryPlan) budget() *memory.Budget { return memory.NewBudget(p.heap() * 3 / 4) }

// connections returns the limit on the memory of connections that no lease counts.
// Its minimum has room for a browser and a few clients.
func (p memoryPlan) connections() *flow.Connections {
	return flow.NewConnections(max(p.heap()/8, 8<<20))
}

// fitsLargestCall reports whether one call can have both the largest request and the largest result.
func (p memoryPlan) fitsLargestCall(s Settings) bool {
	return s.MaxRequest*limit.RequestWeight+s.MaxResult*tools.ResultWeight < p.budget().LargestLease()
}

// HeapLimit is the size that the heap should stay under. A program that runs one gateway gives it to the garbage collector.
func (g *Gateway) HeapLimit() int64 { return g.memory.heap() }

// applyMemoryPlan sets the gateway's plan, and warns if that refuses calls which the other limits allow.
func (g *Gateway) applyMemoryPlan() error {
	plan, err := planMemory(g.settings, memlimit.FromCgroup)
	if err != nil {
		return err
	}
	g.memory = plan
	g.connections = plan.connections()
	if !plan.fitsLargestCall(g.settings) {
		largest := plan.budget().LargestLease()
		g.settings.Log.Warn().Msgf(
			"with %s of memory, a request can have about %s at most, or a result %s; give the server more for larger ones",
			humanize.Bytes(uint64(plan)), humanize.Bytes(uint64(min(largest/limit.RequestWeight, g.settings.MaxRequest))),
			humanize.Bytes(uint64(min(largest/tools.ResultWeight, g.settings.MaxResult))))
	}
	return nil
}
