package approval

import "slices"

// NeedsApprover reports whether the request needs the approval of someone other than its requester.
func (r *Request) NeedsApprover() bool {
	return r.Caller.Unattended() || slices.ContainsFunc(r.Demands, func(d Demand) bool { return len(d.Approvers) > 0 })
}
