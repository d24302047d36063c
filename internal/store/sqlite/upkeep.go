package sqlite

import (
	"context"
	"time"

	"gatehouse/internal/store"
)

const (
	sweepEvery = time.Minute
	sweepBatch = 500 // rows removed for each hold of the write lock
)

// maintain sweeps, folds the journal, moves the write-ahead log and watches the disk, until ctx ends.
func (s *Store) maintain(ctx context.Context) {
	sweep := time.Tick(sweepEvery)
	measure := time.Tick(measureEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweep:
			s.sweep(ctx)
		case <-s.wal.due:
			s.moveWAL(ctx)
			_, _ = s.Space(ctx)
		case <-s.journalDue:
			s.tendJournal(ctx)
		case <-measure:
			_, _ = s.Space(ctx)
			s.tendJournal(ctx)
		}
	}
}

// sweep frees the space of what has expired. Reads ignore it already, so what
// fails here can wait for the next sweep.
func (s *Store) sweep(ctx context.Context) {
	ctx = store.WithNeed(ctx, store.Urgent)
	for _, statement := range []string{
		`DELETE FROM records WHERE version IN (SELECT version FROM records WHERE expires <= ? LIMIT ?)`,
		`DELETE FROM counters WHERE name IN (SELECT name FROM counters WHERE expires <= ? LIMIT ?)`,
	} {
		for removed := int64(sweepBatch); removed == sweepBatch; {
			removed, _ = s.exec(ctx, statement, now(), sweepBatch)
		}
	}
}

// wake tells the upkeep that a job is due, unless it knows.
func wake(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
