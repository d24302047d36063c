package approval

import (
	"errors"
	"sync"

	"gatehouse/policy"
)

// ErrTooManyWaits means that the caller has the most open waits allowed.
var ErrTooManyWaits = errors.New("too many open waits")

// watchers holds the open waits, so that the end of a request wakes only those that are for it.
type watchers struct {
	mu        sync.Mutex
	byRequest map[string]map[chan struct{}]bool
	byHolder  map[holder]int
}

// Watch returns a channel that is closed once this process has seen the request end or go.
// The wait counts against the caller's until stop is called, which must be done once.
func (q *Queue) Watch(caller *policy.Caller, id string) (ended <-chan struct{}, stop func(), _ error) {
	who := holderOf(caller, caller.Project)
	wait := make(chan struct{})
	if !q.watchers.add(who, id, wait, q.opts.MaxWaits) {
		return nil, nil, ErrTooManyWaits
	}
	// The request may have ended before the wait was added.
	r, known := q.requests.Lookup(id)
	if known && r.Status.Ended() {
		q.watchers.wake(id)
	}
	return wait, func() { q.watchers.remove(who, id, wait) }, nil
}

func (w *watchers) add(who holder, id string, wait chan struct{}, most int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byHolder[who] >= most {
		return false
	}
	w.byHolder[who]++
	if w.byRequest[id] == nil {
		w.byRequest[id] = map[chan struct{}]bool{}
	}
	w.byRequest[id][wait] = true
	return true
}

func (w *watchers) remove(who holder, id string, wait chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byHolder[who]--
	if w.byHolder[who] == 0 {
		delete(w.byHolder, who)
	}
	delete(w.byRequest[id], wait)
	if len(w.byRequest[id]) == 0 {
		delete(w.byRequest, id)
	}
}

func (w *watchers) wake(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wait := range w.byRequest[id] {
		close(wait)
	}
	delete(w.byRequest, id)
}
