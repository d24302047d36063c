package store

import (
	"context"
	"hash/maphash"
	"slices"
)

// Turns are locks on keys, which can be waited for with a context. They keep one process's writers from
// competing for a record, where all but one would have to try again. Only the store's swap makes a write exact.
type Turns struct {
	// Each lock serves the keys that hash to it.
	locks [256]chan struct{}
	seed  maphash.Seed
}

// NewTurns returns turns that are all free.
func NewTurns() *Turns {
	t := &Turns{seed: maphash.MakeSeed()}
	for i := range t.locks {
		t.locks[i] = make(chan struct{}, 1)
	}
	return t
}

// Take waits for the turns of all the keys. It always takes them in the same order, so that two takers cannot block each other.
func (t *Turns) Take(ctx context.Context, keys ...string) (release func(), err error) {
	var wanted, taken []uint64
	for _, key := range keys {
		wanted = append(wanted, maphash.String(t.seed, key)%uint64(len(t.locks)))
	}
	slices.Sort(wanted)
	release = func() {
		for _, i := range taken {
			<-t.locks[i]
		}
	}
	for _, i := range slices.Compact(wanted) {
		select {
		case t.locks[i] <- struct{}{}:
			taken = append(taken, i)
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}
