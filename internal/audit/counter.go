package audit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"gatehouse/internal/audit/chain"
)

// earlyWrites is how many readers in a row get the counts so far. After those, one in each second does.
const earlyWrites = 100

// A counter turns many records that are alike into one a minute, which has their count. It keeps a caller who is
// being refused from filling the log. Its locks are taken in the order listed.
type counter struct {
	commit func(context.Context, ...record) error
	early  *rate.Limiter

	writing sync.Mutex // held while counts are committed

	mu     sync.Mutex
	counts map[countKey]count
	timer  *time.Timer // set while there are counts
	closed bool
}

// A countKey says which records are counted together. The kind is an event's kind or a call's
// status, so repeats, which are answered, are counted apart from refusals.
type countKey struct{ project, caller, kind string }

// A count is a run of records that are alike. The entry of the first stands for them all.
type count struct {
	entry       *Entry
	n           int64
	first, last time.Time
}

func newCounter(commit func(context.Context, ...record) error) *counter {
	return &counter{commit: commit, early: rate.NewLimiter(rate.Every(time.Second), earlyWrites), counts: map[countKey]count{}}
}

// count counts one more record. It calls newEntry only for the first of its key in a minute.
func (c *counter) count(key countKey, newEntry func() *Entry) {
	now := time.Now()
	one := count{n: 1, first: now, last: now}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, counting := c.counts[key]
	if !counting {
		c.mu.Unlock() // Large arguments take a while to digest.
		one.entry = newEntry()
		c.mu.Lock()
	}
	c.merge(key, one)
}

// merge adds to the count of a key, and makes sure that a write is due. The caller holds c.mu.
func (c *counter) merge(key countKey, more count) {
	total, counting := c.counts[key]
	if counting {
		if more.first.Before(total.first) && more.entry != nil {
			total.entry = more.entry
			total.first = more.first
		}
		if more.last.After(total.last) {
			total.last = more.last
		}
		total.n += more.n
	} else {
		total = more
	}
	c.counts[key] = total
	if c.timer == nil && !c.closed {
		c.timer = time.AfterFunc(time.Minute, func() {
			c.mu.Lock()
			c.timer = nil
			c.mu.Unlock()
			_ = c.write(context.Background()) // What fails is counted again.
		})
	}
}

// writeEarly lets a reader see the counts so far. It does so only now and then, or
// a caller who read the log after each refusal would get a record for each, past any rate limit.
func (c *counter) writeEarly() {
	c.mu.Lock()
	counting := len(c.counts) > 0
	c.mu.Unlock()
	if counting && c.early.Allow() {
		_ = c.write(context.Background()) // What fails is counted again.
	}
}

// write commits a record for each count, and starts again from none. After an error the counts are kept.
func (c *counter) write(ctx context.Context) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	counts := c.counts
	c.counts = map[countKey]count{}
	c.mu.Unlock()
	if len(counts) == 0 {
		return nil
	}
	var records []record
	for _, counted := range counts {
		records = append(records, counted.record())
	}
	err := c.commit(ctx, records...)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for key, counted := range counts {
			c.merge(key, counted)
		}
	}
	return err
}

// close writes the counts for the last time.
func (c *counter) close() error {
	c.mu.Lock()
	c.closed = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	return c.write(urgently())
}

func (c count) record() record {
	c.entry.Count = c.n
	if c.entry.Detail == nil {
		c.entry.Detail = map[string]string{}
	}
	c.entry.Detail["first"] = string(chain.AppendTime(nil, c.first))
	c.entry.Detail["last"] = string(chain.AppendTime(nil, c.last))
	return record{fields: c.entry.appendFields(nil, false)}
}
