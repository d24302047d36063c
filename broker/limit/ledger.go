package limit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gatehouse/internal/store"
	"gatehouse/policy"
)

// Shortest is the shortest period whose calls are stored.
const Shortest = time.Hour

const (
	kind = "usage"
	// keptAtLeast lets a period be lengthened to a day with its earlier calls still counting.
	keptAtLeast = 24 * time.Hour
)

// A Rate allows Count calls in any stretch of time as long as Period.
type Rate struct {
	// Key names the calls that count. Rates with one key count the same calls.
	Key    string
	Count  int
	Period time.Duration
}

// A FullError says that a call does not fit in a rate.
type FullError struct {
	// Index is the place, among those given, of the rate that stays full the longest.
	Index int
	Wait  time.Duration
}

func (e *FullError) Error() string { return fmt.Sprintf("the rate limit is used up for %s", e.Wait) }

// A Ledger holds the calls that count, in the store and in memory.
type Ledger struct {
	usages *store.Mirror[usage]
	turns  *store.Turns
}

// Open loads the ledger, which must be closed.
func Open(ctx context.Context, s store.Store) (*Ledger, error) {
	usages, err := store.NewMirror[usage](ctx, s, kind)
	if err != nil {
		return nil, err
	}
	return &Ledger{usages: usages, turns: store.NewTurns()}, nil
}

// Close stops following the store.
func (l *Ledger) Close() { l.usages.Close() }

// Full returns why a call would not fit in all the rates, or nil if it would. It does no I/O.
func (l *Ledger) Full(rates []Rate) *FullError {
	var full *FullError
	for i, r := range rates {
		left, wait := l.room(r)
		if left == 0 && (full == nil || wait > full.Wait) {
			full = &FullError{Index: i, Wait: wait}
		}
	}
	return full
}

func (l *Ledger) room(r Rate) (left int, wait time.Duration) {
	if u, ok := l.usages.Lookup(r.Key); ok {
		return u.room(r, time.Now())
	}
	return r.Count, 0
}

// A Receipt holds, by key, the time from which a call counts.
type Receipt map[string]int64

// Count stores one call under all the rates, or returns a *FullError and counts it under none.
// After any other error the call must not be made, although it may have been counted.
func (l *Ledger) Count(ctx context.Context, rates []Rate) (Receipt, error) {
	unlock, err := l.lock(ctx, rates)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if full := l.Full(rates); full != nil {
		return nil, full
	}
	counted := Receipt{}
	for _, key := range l.tightestFirst(rates) {
		at, err := l.add(ctx, key, rates)
		if err != nil {
			l.GiveBack(ctx, counted)
			return nil, err
		}
		counted[key] = at
	}
	return counted, nil
}

// tightestFirst returns the rates' keys, each once. A call that loses
// a race with another replica then mostly loses it before it has counted anywhere.
func (l *Ledger) tightestFirst(rates []Rate) []string {
	left := map[string]int{}
	var keys []string
	for _, r := range rates {
		room, _ := l.room(r)
		least, seen := left[r.Key]
		if !seen {
			keys = append(keys, r.Key)
			least = room
		}
		left[r.Key] = min(least, room)
	}
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(left[a], left[b]) })
	return keys
}

// add stores a call under one key, if it fits in each of the rates that have that key.
func (l *Ledger) add(ctx context.Context, key string, rates []Rate) (at int64, err error) {
	_, err = l.usages.Update(ctx, key, func(row *store.Row[usage]) error {
		now := time.Now()
		for i, r := range rates {
			if r.Key != key {
				continue
			}
			left, wait := row.Value.room(r, now)
			if left == 0 {
				return &FullError{Index: i, Wait: wait}
			}
			row.Value.Keep = max(row.Value.Keep, r.Period, keptAtLeast)
		}
		at = row.Value.add(now, policy.Amount{})
		row.Expires = row.Value.keptUntil()
		return nil
	})
	return at, err
}

// GiveBack takes back a call from the keys that have counted it. Where that fails it stays counted, which is safe.
func (l *Ledger) GiveBack(ctx context.Context, counted Receipt) {
	for key, at := range counted {
		_, _ = l.usages.Update(ctx, key, func(row *store.Row[usage]) error {
			if !row.Exists {
				return store.ErrNotFound
			}
			row.Value.remove(at, policy.Amount{})
			return nil
		})
	}
}

// lock takes the turns of the rates' keys.
func (l *Ledger) lock(ctx context.Context, rates []Rate) (unlock func(), err error) {
	var keys []string
	for _, r := range rates {
		keys = append(keys, r.Key)
	}
	unlock, err = l.turns.Take(ctx, keys...)
	if err != nil {
		return nil, errors.New("the store is too slow to count the call against its rate limit")
	}
	return unlock, nil
}
