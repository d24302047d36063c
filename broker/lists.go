package broker

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// This file lists requests for a viewer. No list reads a call or a result, or looks through what the viewer may not see.

// visibleTo says which requests the viewer made, may decide or administers.
func (b *Broker) visibleTo(viewer *policy.Caller) approval.Visibility {
	return func(r *approval.Request) bool {
		p := b.project(r.Project)
		return p != nil && (p.managedBy(viewer) || b.mayAwait(viewer, r) || b.meets(viewer, r) != nil)
	}
}

// Approvals lists the requests that the viewer made, may decide or administers, newest first.
func (b *Broker) Approvals(viewer *policy.Caller) []*Approval {
	return b.seeAll(viewer, b.requestsSince(b.visibleTo(viewer), time.Time{}))
}

// OpenApprovals is Approvals with only those that are pending or running.
func (b *Broker) OpenApprovals(viewer *policy.Caller) []*Approval {
	return b.seeAll(viewer, newestFirst(b.approvals.ListOpen(b.visibleTo(viewer))))
}

// Pending is Approvals with only those that are pending.
func (b *Broker) Pending(viewer *policy.Caller) []*Approval {
	return slices.DeleteFunc(b.OpenApprovals(viewer), func(a *Approval) bool { return a.Status != callstatus.Pending })
}

// EndedApprovals returns up to most of the viewer's Approvals that have ended, the latest first, and how many there are.
func (b *Broker) EndedApprovals(viewer *policy.Caller, most int) (latest []*Approval, total int) {
	requests, total := b.approvals.ListEnded(b.visibleTo(viewer), time.Time{}, most)
	return b.seeAll(viewer, requests), total
}

// OwnApprovals returns up to most of the requests that the caller made, newest first. The project may be "" for all.
func (b *Broker) OwnApprovals(caller *policy.Caller, project string, most int) []*Approval {
	own := func(r *approval.Request) bool {
		return (project == "" || r.Project == project) && b.mayAwait(caller, r)
	}
	requests := b.requestsSince(own, time.Time{})
	return b.seeAll(caller, requests[:min(len(requests), most)])
}

// requestsSince returns the visible requests that are open or ended after a time, newest first.
func (b *Broker) requestsSince(visible approval.Visibility, since time.Time) []*approval.Request {
	// In this order, a request that ends meanwhile is in both lists rather than in neither.
	open := b.approvals.ListOpen(visible)
	ended, _ := b.approvals.ListEnded(visible, since, math.MaxInt)
	return slices.CompactFunc(newestFirst(append(open, ended...)), func(x, y *approval.Request) bool { return x.ID == y.ID })
}

func newestFirst(requests []*approval.Request) []*approval.Request {
	slices.SortFunc(requests, func(x, y *approval.Request) int {
		return cmp.Or(y.Created.Compare(x.Created), strings.Compare(y.ID, x.ID))
	})
	return requests
}

func (b *Broker) seeAll(viewer *policy.Caller, requests []*approval.Request) (list []*Approval) {
	for _, r := range requests {
		a := b.see(viewer, r)
		if a != nil {
			list = append(list, a)
		}
	}
	return list
}
