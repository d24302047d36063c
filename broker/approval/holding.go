package approval

import (
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// A holder is whom requests count against: a person, through all their clients and
// in all their projects, or an unattended agent.
type holder struct{ user, project, agent string }

func holderOf(caller *policy.Caller, project string) holder {
	if caller.User != "" {
		return holder{user: caller.User}
	}
	return holder{project: project, agent: caller.Agent}
}

func (r *Request) holder() holder { return holderOf(&r.Caller, r.Project) }

// size is the bytes of the request's call and result that are stored.
func (r *Request) size() int64 {
	if r.Dropped {
		return 0
	}
	if r.Edit != nil {
		return r.CallSize + r.Edit.Size + r.ResultSize
	}
	return r.CallSize + r.ResultSize
}

// A holding is the sum of one holder's requests.
type holding struct {
	count int
	// pending counts the pending requests by project.
	pending map[string]int
	// openBytes is the size of the pending and running requests, and endedBytes that of the others.
	openBytes, endedBytes int64
	// These are in the order of their ends. Whole holds the ended requests that have not been dropped.
	// Every ended request is in either sent or unsent.
	whole, sent, unsent timeline
	// unmeasured holds, by id, the requests that an earlier version stored without their sizes.
	unmeasured map[string]*Request
}

func newHolding() *holding {
	return &holding{pending: map[string]int{}, unmeasured: map[string]*Request{}}
}

// set counts a request in, or out again.
func (h *holding) set(r *Request, present bool) {
	sign := 1
	if !present {
		sign = -1
	}
	h.count += sign
	if r.CallSize == 0 && !r.Dropped {
		setMember(h.unmeasured, r, present)
	}
	if r.Status == callstatus.Pending {
		h.pending[r.Project] += sign
	}
	if !r.Status.Ended() {
		h.openBytes += int64(sign) * r.size()
		return
	}
	h.endedBytes += int64(sign) * r.size()
	if !r.Dropped {
		h.whole.set(r.Ended, r, present)
	}
	if r.mayHaveRun() {
		h.sent.set(r.Ended, r, present)
	} else {
		h.unsent.set(r.Ended, r, present)
	}
}

func setMember(byID map[string]*Request, r *Request, present bool) {
	if present {
		byID[r.ID] = r
	} else {
		delete(byID, r.ID)
	}
}
