package approval

import (
	"maps"
	"strings"
	"sync"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// A Scope is one caller at one connector.
type Scope struct {
	project, connector string
	// user is "" for an unattended agent, and agent for a person, whatever their client is narrowed to.
	user, agent string
}

// ScopeOf returns the scope of a caller's calls to a connector.
func ScopeOf(caller *policy.Caller, project, connector string) Scope {
	scope := Scope{project: project, connector: connector, user: caller.User}
	if caller.Unattended() {
		scope.agent = caller.Agent
	}
	return scope
}

func (r *Request) scope() Scope {
	connector, _, _ := strings.Cut(r.Action, ".")
	return ScopeOf(&r.Caller, r.Project, connector)
}

// live reports whether the request is open, or ran within the replay window.
func (r *Request) live() bool { return r.Status == callstatus.Pending || r.RanWithin(ReplayWindow) }

// An index finds, without I/O, the few requests that matter out of a week's worth. It holds no call or result.
type index struct {
	mu sync.RWMutex
	// all and unsettled are keyed by id, and live by scope and then id.
	all, unsettled map[string]*Request
	live           map[Scope]map[string]*Request
	// pending is keyed by batch and then id.
	pending map[BatchID]map[string]*Request
	// open is in the order of the requests' making, and ended in that of their ends.
	open, ended timelines[audience]
	// owing is in the order of what each receiver is to hear of next.
	owing    timelines[receiver]
	holdings map[holder]*holding
}

func newIndex() *index {
	return &index{
		all: map[string]*Request{}, unsettled: map[string]*Request{}, live: map[Scope]map[string]*Request{},
		open: timelines[audience]{}, ended: timelines[audience]{}, owing: timelines[receiver]{},
		holdings: map[holder]*holding{}, pending: map[BatchID]map[string]*Request{},
	}
}

// follow brings one request up to date with the mirror. It looks the request up under
// the lock, so that of two calls the later never leaves the earlier state.
func (x *index) follow(requests *store.Mirror[Request], id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r, _ := requests.Lookup(id)
	x.put(id, r)
}

// replace puts r, which may be nil, in place of old, unless that has changed meanwhile.
func (x *index) replace(old, r *Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.all[old.ID] == old {
		x.put(old.ID, r)
	}
}

// put takes in a request's new state, which is nil once it is gone. The caller holds the lock.
func (x *index) put(id string, r *Request) {
	old := x.all[id]
	if old != nil {
		x.set(old, false)
	}
	if r != nil {
		x.set(r, true)
	}
}

// set adds a request to all the parts of the index that it belongs in, or removes it from them.
func (x *index) set(r *Request, present bool) {
	setMember(x.all, r, present)
	if !r.Status.Ended() || !r.recorded() {
		setMember(x.unsettled, r, present)
	}
	if r.Status.Ended() {
		x.ended.set(r.audience(), r.Ended, r, present)
	} else {
		x.open.set(r.audience(), r.Created, r, present)
	}
	for _, n := range r.Owed {
		next := r.nextNotice(n.Receiver)
		x.owing.set(receiver{r.Project, n.Receiver}, r.Happened(next), r, present)
	}
	x.setLive(r, present)
	x.setPending(r, present)

	who := r.holder()
	if x.holdings[who] == nil {
		x.holdings[who] = newHolding()
	}
	x.holdings[who].set(r, present)
	if x.holdings[who].count == 0 {
		delete(x.holdings, who)
	}
}

func (x *index) setLive(r *Request, present bool) {
	scope := r.scope()
	if !present || !r.live() {
		delete(x.live[scope], r.ID)
		return
	}
	if x.live[scope] == nil {
		x.live[scope] = map[string]*Request{}
	}
	x.live[scope][r.ID] = r
}

func (x *index) prune() {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.live, func(_ Scope, requests map[string]*Request) bool {
		maps.DeleteFunc(requests, func(_ string, r *Request) bool { return !r.live() })
		return len(requests) == 0
	})
}

// find returns the live requests of a scope that are wanted.
func (x *index) find(scope Scope, wanted func(*Request) bool) (found []*Request) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, r := range x.live[scope] {
		if wanted(r) && r.live() {
			found = append(found, r)
		}
	}
	return found
}

// overtakenBy returns the requests for which a write could still change what a repeat gets.
func (x *index) overtakenBy(w Write) []*Request {
	return x.find(w.scope, func(r *Request) bool {
		return r.ID != w.id && (r.Status == callstatus.Running || r.Answered()) && r.Aftermath.LaterWrites < manyWrites
	})
}

// Live returns, without I/O, a scope's requests for an action that are open or ran within the replay window.
func (q *Queue) Live(scope Scope, action string) []*Request {
	return q.index.find(scope, func(r *Request) bool { return r.Action == action })
}

// RanLately returns, without I/O, a scope's requests that are running or ran within the replay window.
func (q *Queue) RanLately(scope Scope) []*Request {
	return q.index.find(scope, func(r *Request) bool { return r.Status != callstatus.Pending })
}
