package memory

import (
	"context"
	"sync"
	"time"
)

const (
	// turnsPerOwner is how many of one owner's leases may be taking a turn at once.
	turnsPerOwner = 4
	// turnPatience is how long a lease waits for a turn. It is longer than Patience, because turns are short and the queue moves.
	turnPatience = 10 * time.Second
)

// Turn waits until few enough of the owner's other leases are taking a turn, and the share is not full. It bounds
// work whose size is not known until it is done, such as making a page. The turn lasts until end is first called.
func (l *Lease) Turn(ctx context.Context) (end func(), err error) {
	if l == nil {
		return func() {}, nil
	}
	l.budget.mu.Lock()
	if l.share.turns == nil {
		l.share.turns = make(chan struct{}, turnsPerOwner)
	}
	turns := l.share.turns
	l.budget.mu.Unlock()

	select {
	case turns <- struct{}{}:
	case <-time.After(turnPatience):
		return nil, ErrCallerBusy
	case <-ctx.Done():
		return nil, ErrCallerBusy
	}
	end = sync.OnceFunc(func() { <-turns })
	if err := l.Take(ctx, 0, 0); err != nil {
		end()
		return nil, err
	}
	return end, nil
}
