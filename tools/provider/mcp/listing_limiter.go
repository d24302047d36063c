package mcp

import (
	"context"
	"sync"

	"gatehouse/tools"
)

// A listingLimiter bounds how many listings are under way at once. Those that wait get their turns in the order in which
// they came.
type listingLimiter struct {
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

func newListingLimiter(l limits) *listingLimiter {
	return &listingLimiter{limits: l, queues: map[queueKey]*queue{}}
}

// wait returns when it is the target's turn, with the function that ends the turn. The narrowest queue comes first,
// so that however many accounts one person has, only a few of them stand in the queue that everyone shares.
func (limiter *listingLimiter) wait(ctx context.Context, t *tools.Target) (end func(), err error) {
	var joined []queueKey
	end = func() {
		for _, key := range joined {
			limiter.leave(key, true)
		}
	}
	for _, step := range limiter.steps(t) {
		q := limiter.join(step.key, step.limit)
		select {
		case q.active <- struct{}{}:
			joined = append(joined, step.key)
		case <-ctx.Done():
			limiter.leave(step.key, false)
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
func (limiter *listingLimiter) steps(t *tools.Target) []queueStep {
	steps := []queueStep{{key: queueKey{owner: t.Owner, connector: t.Connector.Slug}, limit: limiter.limits.connector}}
	if t.Owner != (tools.Holder{}) {
		steps = append(steps, queueStep{key: queueKey{owner: t.Owner}, limit: limiter.limits.caller})
	}
	if limiter.limits.all > 0 {
		steps = append(steps, queueStep{key: queueKey{}, limit: limiter.limits.all})
	}
	return steps
}

func (limiter *listingLimiter) join(key queueKey, limit int) *queue {
	limiter.mu.Lock()
	defer limiter.mu.Unlock()
	q := limiter.queues[key]
	if q == nil {
		q = &queue{active: make(chan struct{}, limit)}
		limiter.queues[key] = q
	}
	q.members++
	return q
}

func (limiter *listingLimiter) leave(key queueKey, hadTurn bool) {
	limiter.mu.Lock()
	defer limiter.mu.Unlock()
	q := limiter.queues[key]
	if hadTurn {
		<-q.active
	}
	q.members--
	if q.members == 0 {
		delete(limiter.queues, key)
	}
}
