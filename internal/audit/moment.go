package audit

import (
	"maps"
	"time"

	"gatehouse/internal/callstatus"
)

// A moment is what this process knew of its own calls as a reading began.
type moment struct {
	began    time.Time
	head     Head
	inFlight map[string]place
}

// now commits the outcomes that are queued, so each call up to the moment's
// head is either in flight or has its outcome stored.
func (l *Log) now() moment {
	l.mu.Lock()
	m := moment{wallClock().Truncate(time.Microsecond), l.head, maps.Clone(l.inFlight)}
	l.mu.Unlock()
	_ = l.flush() // while the store takes no writes, what it holds can still be read
	return m
}

// excludes reports whether this process wrote a record after the moment.
func (m *moment) excludes(chain string, seq int64) bool {
	return seq > m.head.Seq && chain == m.head.Chain
}

// status is what to show for a call whose stored status dates from a given time.
func (m *moment) status(id string, stored callstatus.Status, since time.Time) callstatus.Status {
	if stored != "" && stored != callstatus.Running {
		return stored
	}
	if _, live := m.inFlight[id]; live || since.After(m.began) {
		return callstatus.Running
	}
	return callstatus.Unknown
}
