package mcp

import (
	"context"
	"sync"

	"gatehouse/tools"
)

// turns bounds how many listings are under way at once. Those that wait are served in the order in which they came.
type turns struct {
	limits limits

	mu     sync.Mutex
	queues map[queueKey]*queue
}

// A queueKey names one owner at one connector, one owner, or with its zero value everyone.
type queueKey struct {
	owner     tools.Holder
	connector string
}

type queue struct {
	// active has an element for each listing that has its turn.
	active chan struct{}
	// members counts those and the ones that wait, so that an empty queue can be dropped.
	members int
}

func newTurns(l limits) *turns { return &turns{limits: l, queues: map[queueKey]*queue{}} }

// wait returns when it is the target's turn, with the function that ends the turn. The narrowest queue comes first,
// so that however many accounts one person has, only a few of them stand in the queue that everyone shares.
func (ts *turns) wait(ctx context.Context, t *tools.Target) (end func(), err error) {
	var joined []queueKey
	end = func() {
		for _, key := range joined {
			ts.leave(key, true)
		}
	}
	for _, step := range ts.steps(t) {
		select {
		case ts.join(step.key, step.limit).active <- struct{}{}:
			joined = append(joined, step.key)
		case <-ctx.Done():
			ts.leave(step.key, false)
			end()
			return nil, tools.NoRoom(step.key != queueKey{}, "too many other accounts were being listed")
		}
	}
	return end, nil
}

type queueStep struct {
	key   queueKey
	limit int
}

// steps returns the queues that a target's listing goes through. If limits.all is zero, none is shared by everyone.
func (ts *turns) steps(t *tools.Target) []queueStep {
	steps := []queueStep{{queueKey{t.Owner, t.Connector.Slug}, ts.limits.connector}}
	if t.Owner != (tools.Holder{}) {
		steps = append(steps, queueStep{queueKey{owner: t.Owner}, ts.limits.caller})
	}
	if ts.limits.all > 0 {
		steps = append(steps, queueStep{queueKey{}, ts.limits.all})
	}
	return steps
}

func (ts *turns) join(key queueKey, limit int) *queue {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	q := ts.queues[key]
	if q == nil {
		q = &queue{active: make(chan struct{}, limit)}
		ts.queues[key] = q
	}
	q.members++
	return q
}

func (ts *turns) leave(key queueKey, hadTurn bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	q := ts.queues[key]
	if hadTurn {
		<-q.active
	}
	q.members--
	if q.members == 0 {
		delete(ts.queues, key)
	}
}
