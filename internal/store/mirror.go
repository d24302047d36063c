package store

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	mirrorPoll  = 250 * time.Millisecond // between looks for changes whose notice was missed
	mirrorSweep = time.Minute            // between sweeps of expired rows
)

// Mirror is a Table that also holds all its rows in memory. Its own writes are
// visible when they return, and other processes' when their notice arrives, or
// at the next poll if it does not.
type Mirror[T any] struct {
	*Table[T]

	// changing is held from reading the store to telling the observers, so an
	// older read never overwrites a newer one. Only its holder changes rows.
	changing  sync.Mutex
	observers []func(key string, old, now *T)

	mu   sync.RWMutex
	rows map[string]mirrored[T]

	catchingUp chan struct{} // a lock that can be waited for with a context; guards mark
	mark       string        // how far the store's changes have been read
	// caughtUp is when the last CatchUp that succeeded began.
	caughtUp atomic.Pointer[time.Time]

	// stale says that a change could not be read, so the next CatchUp reads every row again.
	stale atomic.Bool
	stop  func()
}

// A mirrored is one row in memory. The zero value stands for a row that does not exist.
type mirrored[T any] struct {
	value   *T
	version int64
	expires time.Time
}

func (r mirrored[T]) live() bool {
	return r.value != nil && (r.expires.IsZero() || time.Now().Before(r.expires))
}

// NewMirror loads a kind and follows it until Close. ctx covers only the load.
func NewMirror[T any](ctx context.Context, s Store, kind string) (*Mirror[T], error) {
	m := &Mirror[T]{Table: NewTable[T](s, kind), rows: map[string]mirrored[T]{}, catchingUp: make(chan struct{}, 1)}
	m.written = m.refresh
	m.caughtUp.Store(new(time.Time))
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	unsubscribe := m.OnChange(func(key string) {
		ctx, cancel := context.WithTimeout(life, followUpTimeout)
		defer cancel()
		_ = m.refresh(ctx, key) // a failure marks the mirror stale
	})
	var upkeep sync.WaitGroup
	m.stop = func() {
		unsubscribe()
		end()
		upkeep.Wait()
	}
	m.stale.Store(true)
	if err := m.CatchUp(ctx); err != nil {
		m.Close()
		return nil, err
	}
	upkeep.Go(func() { m.maintain(life) })
	return m, nil
}

// Lookup returns the value under key without I/O. The value is shared and must
// not be changed.
func (m *Mirror[T]) Lookup(key string) (*T, bool) {
	m.mu.RLock()
	row := m.rows[key]
	m.mu.RUnlock()
	if !row.live() {
		return nil, false
	}
	return row.value, true
}

// All yields the rows in key order. The loop's body may write to the mirror.
func (m *Mirror[T]) All() iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		m.mu.RLock()
		keys := slices.Collect(maps.Keys(m.rows))
		m.mu.RUnlock()
		slices.Sort(keys)
		for _, key := range keys {
			v, ok := m.Lookup(key)
			if ok && !yield(key, v) {
				return
			}
		}
	}
}

// Observe calls f for each later change, one at a time and in order, once
// Lookup shows it and before this process's write returns. For a new row old is nil,
// and for one that was deleted or has expired now is nil. The function may read the mirror,
// but must not write to it or wait for anything that does.
func (m *Mirror[T]) Observe(f func(key string, old, now *T)) {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.observers = append(m.observers, f)
}

// CatchUp returns once the mirror shows every write that any process had made
// when it was called. On a shared store that takes a round trip, which callers who come together share.
func (m *Mirror[T]) CatchUp(ctx context.Context) error {
	called := time.Now()
	select {
	case m.catchingUp <- struct{}{}:
		defer func() { <-m.catchingUp }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !m.stale.Load() && m.CaughtUp().After(called) {
		return nil
	}
	began := time.Now()
	if err := m.readChanges(ctx); err != nil {
		return err
	}
	m.caughtUp.Store(&began)
	return nil
}

// CaughtUp returns a time such that the mirror shows every write made before it.
func (m *Mirror[T]) CaughtUp() time.Time { return *m.caughtUp.Load() }

// readChanges brings in what has changed since the mark. The caller holds m.catchingUp.
func (m *Mirror[T]) readChanges(ctx context.Context) error {
	changes, err := m.store.Changes(ctx, m.kind, m.mark)
	if err != nil {
		return err
	}
	m.mark = changes.Mark
	if changes.Unknown || m.stale.Load() {
		return m.reload(ctx)
	}
	slices.Sort(changes.Keys)
	for _, key := range slices.Compact(changes.Keys) {
		if err := m.refresh(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// Close stops following the store.
func (m *Mirror[T]) Close() { m.stop() }

// refresh reads one row from the store again.
func (m *Mirror[T]) refresh(ctx context.Context, key string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	r, err := m.store.Get(ctx, m.kind, key)
	if errors.Is(err, ErrNotFound) {
		m.set(key, mirrored[T]{})
		return nil
	}
	if err == nil {
		err = m.adopt(r)
	}
	if err != nil {
		m.stale.Store(true)
	}
	return err
}

// reload reads every row from the store again.
func (m *Mirror[T]) reload(ctx context.Context) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	records, err := m.store.List(ctx, m.kind, "")
	if err != nil {
		m.stale.Store(true)
		return err
	}
	gone := maps.Clone(m.rows)
	for _, r := range records {
		delete(gone, r.Key)
		err = errors.Join(err, m.adopt(r))
	}
	for key := range gone {
		m.set(key, mirrored[T]{})
	}
	m.stale.Store(err != nil)
	return err
}

// adopt puts a record in memory, unless that version is there already. The caller holds m.changing.
func (m *Mirror[T]) adopt(r Record) error {
	if m.rows[r.Key].version == r.Version {
		return nil
	}
	row, err := m.decode(r)
	if err != nil {
		return err
	}
	m.set(r.Key, mirrored[T]{value: &row.Value, version: r.Version, expires: r.Expires})
	return nil
}

// set stores a row, or removes it if it has no value, and tells the observers. The caller holds m.changing.
func (m *Mirror[T]) set(key string, row mirrored[T]) {
	old := m.rows[key].value
	if old == row.value {
		return
	}
	m.mu.Lock()
	if row.value == nil {
		delete(m.rows, key)
	} else {
		m.rows[key] = row
	}
	m.mu.Unlock()
	for _, f := range m.observers {
		f(key, old, row.value)
	}
}

// maintain polls for missed changes and drops expired rows, until ctx ends.
func (m *Mirror[T]) maintain(ctx context.Context) {
	poll := time.Tick(mirrorPoll)
	sweep := time.Tick(mirrorSweep)
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			_ = m.CatchUp(ctx) // the next poll makes up for a failure
		case <-sweep:
			m.sweep()
		}
	}
}

func (m *Mirror[T]) sweep() {
	m.changing.Lock()
	defer m.changing.Unlock()
	for key, row := range m.rows {
		if !row.live() {
			m.set(key, mirrored[T]{})
		}
	}
}
