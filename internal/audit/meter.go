package audit

import (
	"context"
	"maps"
	"sync"
	"time"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

const (
	// shareDelay is how long spending waits before the store hears of it. A crash forgets that much, and
	// replicas know each other's spending that late.
	shareDelay = time.Second
	// shareTimeout bounds the wait for a store that has gone silent.
	shareTimeout = 2 * time.Second

	day = 24 * time.Hour
)

// A payer is one allowance of one caller, on one day. Project is set for an agent, whose name is its own only there.
type payer struct {
	allowance       allowance
	project, caller string
	day             int64 // since 1970, in UTC
}

func today() int64 { return time.Now().Unix() / int64(day.Seconds()) }

// spending is the bytes that one payer has spent.
type spending struct {
	// shared is the sum over all processes, as the store last told it.
	shared int64
	// unshared is what this process has yet to tell the store.
	unshared int64
}

// A meter counts the bytes that each payer has added to the store. It answers from memory, and adds to a counter
// in the store in the background, which is how the count outlasts a restart and reaches the other replicas.
type meter struct {
	store  store.Store
	key    *seal.Key
	limits Allowances

	sharing sync.Mutex // held while the store is told

	mu     sync.Mutex
	spent  map[payer]*spending
	timer  *time.Timer // set while spending waits to be shared
	closed bool
}

func newMeter(s store.Store, key *seal.Key, limits Allowances) *meter {
	return &meter{store: s, key: key, limits: limits.orDefaults(), spent: map[payer]*spending{}}
}

// spend counts n bytes and reports true, unless the payer has reached the limit.
func (m *meter) spend(p payer, n, limit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.spent[p]
	if s == nil {
		s = new(spending)
		m.spent[p] = s
	}
	if s.shared+s.unshared >= limit {
		return false
	}
	s.unshared += n
	m.shareSoon()
	return true
}

// load asks the store what a payer has spent, unless this process knows that already.
func (m *meter) load(p payer) {
	m.mu.Lock()
	known := m.spent[p] != nil
	m.mu.Unlock()
	if known {
		return
	}
	shared, _ := m.add(p, 0) // After a failure, the next share learns it.
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spent[p] == nil {
		m.spent[p] = &spending{shared: shared}
	}
}

// shareSoon makes sure that a share is due. The caller holds m.mu.
func (m *meter) shareSoon() {
	if m.timer == nil && !m.closed {
		m.timer = time.AfterFunc(shareDelay, m.share)
	}
}

// share tells the store what has been spent, and learns the sums.
func (m *meter) share() {
	m.sharing.Lock()
	defer m.sharing.Unlock()
	for p, n := range m.unshared() {
		shared, err := m.add(p, n)
		m.mu.Lock()
		if err != nil {
			m.shareSoon()
			m.mu.Unlock()
			return
		}
		m.spent[p].shared = shared
		m.spent[p].unshared -= n
		m.mu.Unlock()
	}
}

// unshared returns what the store has yet to hear of, and forgets the days that are over.
func (m *meter) unshared() map[payer]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer = nil
	now := today()
	maps.DeleteFunc(m.spent, func(p payer, _ *spending) bool { return p.day < now })
	waiting := map[payer]int64{}
	for p, s := range m.spent {
		if s.unshared > 0 {
			waiting[p] = s.unshared
		}
	}
	return waiting
}

// add adds to a payer's counter in the store, and returns the sum. The counter's name does not show whose it is.
func (m *meter) add(p payer, n int64) (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), shareTimeout)
	defer cancel()
	date := time.Unix(p.day*int64(day.Seconds()), 0).UTC().Format(time.DateOnly)
	whose := m.key.Digest("audit allowance", []byte(p.allowance), []byte(p.project), []byte(p.caller))
	return m.store.Add(ctx, "audit.spent."+date+"."+whose, n, day)
}

// close shares for the last time.
func (m *meter) close() {
	m.mu.Lock()
	m.closed = true
	if m.timer != nil {
		m.timer.Stop()
	}
	m.mu.Unlock()
	m.share()
}
