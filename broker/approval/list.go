package approval

import (
	"maps"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/callstatus"
)

// An audience is all that settles who may see a request. A list asks once about
// each audience, so the requests that a viewer may not see cost them nothing.
type audience struct {
	project, user, agent, epoch string
	unattended                  bool
	// approvers has a line for each demand.
	approvers string
}

func (r *Request) audience() audience {
	var approvers strings.Builder
	for _, d := range r.Demands {
		approvers.WriteString(strings.Join(d.Approvers, "\x00"))
		approvers.WriteString("\n")
	}
	return audience{
		project: r.Project, user: r.Caller.User, agent: r.Caller.Agent, epoch: r.Epoch,
		unattended: r.Caller.Unattended(), approvers: approvers.String(),
	}
}

// A Visibility says whether a request is to be listed. It may go only by the request's project, its
// requester and its approvers, since one answer stands for all that agree in those. It must not use the queue.
type Visibility func(*Request) bool

// ListOpen returns, without I/O and in no order, the visible requests that are pending or running.
func (q *Queue) ListOpen(visible Visibility) (list []*Request) {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	for _, requests := range q.index.open {
		if visible(requests.entries[0].request) {
			list = slices.AppendSeq(list, requests.newestFirst())
		}
	}
	return list
}

// ListEnded returns, without I/O, the visible requests that ended after since, the latest
// first and no more than most. Total counts all the visible ones, whenever they ended.
func (q *Queue) ListEnded(visible Visibility, since time.Time, most int) (list []*Request, total int) {
	list, total = q.index.latestEnded(visible, since, most)
	slices.SortFunc(list, func(a, b *Request) int { return b.Ended.Compare(a.Ended) })
	return list[:min(len(list), most)], total
}

// latestEnded takes up to most requests from each audience.
func (x *index) latestEnded(visible Visibility, since time.Time, most int) (list []*Request, total int) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, requests := range x.ended {
		if !visible(requests.entries[0].request) {
			continue
		}
		total += requests.len()
		start := len(list)
		for r := range requests.newestFirst() {
			if len(list)-start == most || !r.Ended.After(since) {
				break
			}
			list = append(list, r)
		}
	}
	return list, total
}

// Pending returns, without I/O and in no order, every pending request.
func (q *Queue) Pending() []*Request {
	return slices.DeleteFunc(q.index.allUnsettled(), func(r *Request) bool { return r.Status != callstatus.Pending })
}

// allUnsettled returns the requests that are open, or whose end is not on record yet.
func (x *index) allUnsettled() []*Request {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(x.unsettled))
}
