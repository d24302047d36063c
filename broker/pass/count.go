package pass

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"gatehouse/internal/store"
)

// The blocks of a pass's log.
const (
	callBlock = "call"
	endBlock  = "end"
)

// A counter counts the calls of one pass in a log of the store, with a block for each call and one for the pass's end.
//
// An append succeeds only at the next position. So no two replicas count the same call, and none counts one after
// the end, even if it has not heard of that. An append also needs no disk sync of its own: the sync of the call's
// audit record covers it. That is why a call under a pass costs little more than an allowed one.
type counter struct {
	store store.Store
	log   string

	// mu is held while the log is read or written. Only its holder changes the fields below.
	mu sync.Mutex
	// last is the position of the last block that this process knows of.
	last  atomic.Int64
	ended atomic.Bool
}

// exhausted reports, without I/O, whether the pass is known to cover no more calls.
func (c *counter) exhausted() bool { return c.ended.Load() || c.last.Load() >= MaxCalls }

// spend counts one call. It reports false if the pass covers no more.
func (c *counter) spend(ctx context.Context) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.exhausted() {
		appended, err := c.tryAppend(ctx, callBlock)
		if appended || err != nil {
			return appended, err
		}
	}
	return false, nil
}

// end returns once no process can count another call, whatever crashes.
func (c *counter) end(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.ended.Load() {
		appended, err := c.tryAppend(ctx, endBlock)
		if err != nil {
			return err
		}
		if appended {
			c.ended.Store(true)
		}
	}
	return c.store.Sync(ctx)
}

// tryAppend adds a block, unless another process has added some. It then reads those instead.
func (c *counter) tryAppend(ctx context.Context, block string) (appended bool, _ error) {
	position := c.last.Load() + 1
	err := c.store.Append(ctx, c.log, store.Block{Position: position, Data: []byte(block)})
	if err == nil {
		c.last.Store(position)
		return true, nil
	}
	if !errors.Is(err, store.ErrConflict) {
		return false, err
	}
	if err := c.read(ctx); err != nil {
		return false, err
	}
	if c.last.Load() < position { // The blocks are gone, and only an ended pass's log is trimmed.
		c.ended.Store(true)
	}
	return false, nil
}

// catchUp learns what other processes have counted.
func (c *counter) catchUp(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read(ctx)
}

func (c *counter) read(ctx context.Context) error {
	blocks, err := c.store.Read(ctx, c.log, c.last.Load()+1, MaxCalls+1)
	for _, block := range blocks {
		if string(block.Data) == endBlock {
			c.ended.Store(true)
		}
		c.last.Store(block.Position)
	}
	return err
}
