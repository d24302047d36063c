package inbox

import (
	"math"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// This file lists requests for a viewer. No list reads a call or a result from the store.

func (in *Inbox) visibleTo(viewer *policy.Caller) approval.Visibility {
	return func(r *approval.Request) bool { return in.maySee(viewer, r) }
}

// Approvals lists the requests that the viewer made, may decide or administers, newest first.
func (in *Inbox) Approvals(viewer *policy.Caller) []*Approval {
	return in.viewAll(viewer, in.requestsSince(in.visibleTo(viewer), time.Time{}))
}

// OpenApprovals is Approvals with only those that are pending or running.
func (in *Inbox) OpenApprovals(viewer *policy.Caller) []*Approval {
	open := in.Queue.ListOpen(in.visibleTo(viewer))
	sortNewestFirst(open)
	return in.viewAll(viewer, open)
}

// Pending is Approvals with only those that are pending.
func (in *Inbox) Pending(viewer *policy.Caller) []*Approval {
	return slices.DeleteFunc(in.OpenApprovals(viewer), func(a *Approval) bool { return a.Status != callstatus.Pending })
}

// EndedApprovals returns up to most of the viewer's Approvals that have ended, the latest first, and how many there are in all.
func (in *Inbox) EndedApprovals(viewer *policy.Caller, most int) (latest []*Approval, total int) {
	requests, total := in.Queue.ListEnded(in.visibleTo(viewer), time.Time{}, most)
	return in.viewAll(viewer, requests), total
}

// OwnApprovals returns up to most of the requests that the caller made, newest first. The project may be "" for all.
func (in *Inbox) OwnApprovals(caller *policy.Caller, projectName string, most int) []*Approval {
	isOwn := func(r *approval.Request) bool {
		inProject := projectName == "" || r.Project == projectName
		return inProject && in.IsRequester(caller, r)
	}
	requests := in.requestsSince(isOwn, time.Time{})
	return in.viewAll(caller, requests[:min(len(requests), most)])
}

// requestsSince returns the visible requests that are open or that ended after a time, newest first.
func (in *Inbox) requestsSince(visible approval.Visibility, since time.Time) []*approval.Request {
	// In this order, a request that ends meanwhile is in both lists rather than in neither.
	open := in.Queue.ListOpen(visible)
	ended, _ := in.Queue.ListEnded(visible, since, math.MaxInt)
	all := slices.Concat(open, ended)
	sortNewestFirst(all)
	return slices.CompactFunc(all, func(x, y *approval.Request) bool { return x.ID == y.ID })
}

func sortNewestFirst(requests []*approval.Request) {
	slices.SortFunc(requests, func(x, y *approval.Request) int { return approval.OldestFirst(y, x) })
}

func (in *Inbox) viewAll(viewer *policy.Caller, requests []*approval.Request) []*Approval {
	var list []*Approval
	for _, r := range requests {
		if a := in.view(viewer, r); a != nil {
			list = append(list, a)
		}
	}
	return list
}
