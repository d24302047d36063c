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
	// remaining counts, for each wait, its requests that have not ended. It is nil until the first wait.
	remaining map[chan struct{}]int
}

// Watch returns a channel that is closed once this process has seen each of the requests end or go. There must be
// at least one, and none twice. However many they are, it counts as one of the caller's waits until stop is called,
// which must be done once.
func (q *Queue) Watch(caller *policy.Caller, ids ...string) (ended <-chan struct{}, stop func(), _ error) {
	who := holderOf(caller, caller.Project)
	wait := make(chan struct{})
	if !q.watchers.add(who, ids, wait, q.opts.MaxWaits) {
		return nil, nil, ErrTooManyWaits
	}
	// A request may have ended before the wait was added.
	for _, id := range ids {
		r, known := q.requests.Lookup(id)
		if known && r.Status.Ended() {
			q.watchers.wake(id)
		}
	}
	return wait, func() { q.watchers.remove(who, ids, wait) }, nil
}

// MayWatch reports whether the caller has room for another wait just now.
func (q *Queue) MayWatch(caller *policy.Caller) bool {
	q.watchers.mu.Lock()
	defer q.watchers.mu.Unlock()
	return q.watchers.byHolder[holderOf(caller, caller.Project)] < q.opts.MaxWaits
}

func (w *watchers) add(who holder, ids []string, wait chan struct{}, most int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byHolder[who] >= most {
		return false
	}
	w.byHolder[who]++
	if w.remaining == nil {
		w.remaining = map[chan struct{}]int{}
	}
	w.remaining[wait] = len(ids)
	for _, id := range ids {
		if w.byRequest[id] == nil {
			w.byRequest[id] = map[chan struct{}]bool{}
		}
		w.byRequest[id][wait] = true
	}
	return true
}

func (w *watchers) remove(who holder, ids []string, wait chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byHolder[who]--
	if w.byHolder[who] == 0 {
		delete(w.byHolder, who)
	}
	delete(w.remaining, wait)
	for _, id := range ids {
		delete(w.byRequest[id], wait)
		if len(w.byRequest[id]) == 0 {
			delete(w.byRequest, id)
		}
	}
}

// wake takes in the end of a request, and ends the waits for which it was the last.
func (w *watchers) wake(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wait := range w.byRequest[id] {
		w.remaining[wait]--
		if w.remaining[wait] == 0 {
			close(wait)
		}
	}
	delete(w.byRequest, id)
}
