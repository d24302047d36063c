package limit

import (
	"context"

	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/tools"
)

// RequestWeight is how many bytes a call holds, at worst, for each byte of its request.
// That covers the request itself, and the copies that checking, recording, holding or sending it may make.
const RequestWeight = 6

// Memory says what calls cost of the memory budget. Each way in opens a lease for its request and puts
// it in the context. Whatever then reads a body, a reply or a stored call takes room on that lease.
type Memory struct {
	// Budget is what the leases draw on. If it is nil, nothing is counted.
	Budget *memory.Budget
	// MaxResult bounds a downstream's reply, in bytes.
	MaxResult int64
}

// Lease opens a lease on the caller's share of the budget. It must be closed.
func (m Memory) Lease(caller *policy.Caller) *memory.Lease {
	return m.Budget.Open(memory.Owner(HolderOf(caller)))
}

// BackgroundLease returns a context with a lease for a call that no request of its caller's is open for, such as
// an approved one. The lease waits for room for as long as the context lasts, and must be closed.
func (m Memory) BackgroundLease(ctx context.Context, caller *policy.Caller) (context.Context, *memory.Lease) {
	lease := m.Lease(caller)
	lease.Insist()
	return memory.With(ctx, lease), lease
}

// RequestCost is what a request of up to size bytes takes of a lease. It leaves room
// for a result, so that requests can never fill the memory that they need in order to end.
func (m Memory) RequestCost(size int64) memory.Cost {
	return memory.Cost{Limit: size, Weight: RequestWeight, Further: m.MaxResult * tools.ResultWeight}
}

// HolderOf returns whose share of calls, memory, processes and sessions a caller draws on.
// A person has one share in all projects, also through a client that is narrowed to an agent.
func HolderOf(caller *policy.Caller) tools.Holder {
	if caller.User != "" {
		return HolderOfPerson(caller.User)
	}
	return tools.Holder{caller.Project, caller.Agent}
}

// HolderOfPerson returns the holder for a person's id. For "" it returns the project's.
func HolderOfPerson(user string) tools.Holder { return tools.Holder{"", user} }
