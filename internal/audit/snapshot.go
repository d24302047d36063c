package audit

import (
	"context"
	"maps"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
)

// This file has what the log's readers need from its writer.

// Storage returns where the log's chains are.
func (l *Log) Storage() chain.Storage { return l.storage }

// Head returns the last record that this process has committed.
func (l *Log) Head() chain.Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// KnownHeads commits all that is waiting, and returns the heads that this process knows the store must hold:
// its own, and those that it has kept for the other replicas. It is for verifying the log.
func (l *Log) KnownHeads() []chain.Head {
	_ = l.counter.write(context.Background()) // What fails is counted again.
	heads := []chain.Head{l.Snapshot().head}
	if l.keeper != nil {
		heads = append(heads, l.keeper.peerHeads()...)
		l.keeper.saveSoon() // This rewrites a head file that was removed or changed meanwhile.
	}
	return heads
}

// A Snapshot is what this process knew of its own calls as a reading of the log began. Each of its calls
// up to then is either in flight or has its outcome stored, which the store alone cannot tell apart from a crash.
type Snapshot struct {
	// Time is when the snapshot was taken.
	Time     time.Time
	head     chain.Head
	inFlight map[string]callPlace
}

// Snapshot takes a snapshot, and commits the outcomes that are queued.
func (l *Log) Snapshot() Snapshot {
	l.mu.Lock()
	s := Snapshot{Time: wallClock().Truncate(time.Microsecond), head: l.head, inFlight: maps.Clone(l.inFlight)}
	l.mu.Unlock()
	_ = l.Flush() // While the store takes no writes, what it holds can still be read.
	return s
}

// SnapshotWithCounts is Snapshot, but usually first writes the counts of this minute so far (see [Log.RateLimited]).
func (l *Log) SnapshotWithCounts() Snapshot {
	l.counter.writeEarly()
	return l.Snapshot()
}

// Excludes reports whether this process wrote a record after the snapshot. A reader must leave such a record out.
func (s *Snapshot) Excludes(chainID string, seq int64) bool {
	return seq > s.head.Seq && chainID == s.head.Chain
}

// Status returns the status to show for a call. The stored status was written at storedAt, which may be zero.
// A call that was sent and has no outcome is running if it is in flight here, and otherwise unknown.
func (s *Snapshot) Status(executionID string, stored callstatus.Status, storedAt time.Time) callstatus.Status {
	if stored != "" && stored != callstatus.Running {
		return stored
	}
	_, inFlight := s.inFlight[executionID]
	if inFlight || storedAt.After(s.Time) {
		return callstatus.Running
	}
	return callstatus.Unknown
}
