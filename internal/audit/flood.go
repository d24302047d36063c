package audit

import (
	"cmp"
	"context"
	"time"

	"gatehouse/internal/callstatus"
)

// floodKey is whose refusals are counted together. The status keeps repeats, which are answered, apart from them.
// For an event it is the kind.
type floodKey struct{ project, caller, status string }

// flood is a run of rate-limited calls, told by the first of them.
type flood struct {
	entry       *Entry
	count       int64
	first, last time.Time
}

// RateLimited counts a call that a limit refused, and does not wait. A caller's
// refusals in one minute become one record: the first of them, with a count.
func (l *Log) RateLimited(c *Call) {
	l.countInFlood(floodKey{c.Project, c.Caller, string(cmp.Or(c.Status, callstatus.Denied))}, func() *Entry {
		e := newScratch(l.key).entryOf(c)
		e.Status = cmp.Or(e.Status, callstatus.Denied)
		e.Reason = cmp.Or(e.Reason, "rate_limited")
		if !l.charge(&e, len(e.appendFields(nil, false)), false) {
			e.abridge(len(c.Arguments))
		}
		return &e
	})
}

// countInFlood counts one more of a kind. It calls first only for the first in a minute.
func (l *Log) countInFlood(key floodKey, first func() *Entry) {
	now := time.Now()
	more := flood{count: 1, first: now, last: now}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, counting := l.floods[key]; !counting {
		l.mu.Unlock() // large arguments take a while to digest
		more.entry = first()
		l.mu.Lock()
	}
	l.addFlood(key, more)
}

// addFlood needs l.mu.
func (l *Log) addFlood(key floodKey, f flood) {
	if counted, ok := l.floods[key]; ok {
		if f.first.Before(counted.first) && f.entry != nil {
			counted.entry = f.entry
			counted.first = f.first
		}
		if f.last.After(counted.last) {
			counted.last = f.last
		}
		counted.count += f.count
		f = counted
	}
	l.floods[key] = f
	if l.minute == nil && !l.closed {
		l.minute = time.AfterFunc(time.Minute, func() {
			l.mu.Lock()
			l.minute = nil
			l.mu.Unlock()
			_ = l.writeFloods(context.Background()) // what fails is counted again
		})
	}
}

// earlyWrites is how many reads in a row get the counts so far. After those, one in each second does.
const earlyWrites = 100

// writeFloodsEarly lets a reader see the counts so far. It does so only now and then, or
// a caller who read the log after each refusal would get a record for each, past any rate limit.
func (l *Log) writeFloodsEarly() {
	l.mu.Lock()
	counting := len(l.floods) > 0
	l.mu.Unlock()
	if counting && l.early.Allow() {
		_ = l.writeFloods(context.Background()) // what fails is counted again
	}
}

func (l *Log) writeFloods(ctx context.Context) error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	floods := l.floods
	l.floods = map[floodKey]flood{}
	l.mu.Unlock()
	if len(floods) == 0 {
		return nil
	}
	var records []record
	for _, f := range floods {
		f.entry.Count = f.count
		if f.entry.Detail == nil {
			f.entry.Detail = map[string]string{}
		}
		f.entry.Detail["first"] = string(appendTime(nil, f.first))
		f.entry.Detail["last"] = string(appendTime(nil, f.last))
		records = append(records, record{fields: f.entry.appendFields(nil, false)})
	}
	err := l.commitAlone(ctx, records...)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		for key, f := range floods {
			l.addFlood(key, f)
		}
	}
	return err
}
