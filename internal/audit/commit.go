package audit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

const (
	// clockSlack is how far the clock may be set back before a new chain is begun,
	// which keeps each chain's times both true and in order.
	clockSlack = time.Second
	// maxKeptBlock is the largest buffer that is kept for the next commit.
	maxKeptBlock = 1 << 20
)

var errClockSetBack = errors.New("the clock was set back")

// A record is a call or an event on its way to the chain.
type record struct {
	fields []byte
	// inFlightID is the execution id of a call that is about to be sent, and otherwise empty.
	inFlightID string
}

// A batch is the records that share a commit.
type batch struct {
	records []record
	done    sync.WaitGroup
	err     error

	synced  sync.Once
	syncErr error
}

// commitInBatch commits a call's record together with those of concurrent calls. The first caller to join a batch
// writes it, so a lone caller waits for no other goroutine. The next batch gathers while this one is written.
func (l *Log) commitInBatch(r record) (*batch, error) {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return nil, ErrClosed
	}
	isFirst := l.nextBatch == nil
	if isFirst {
		l.nextBatch = new(batch)
		l.nextBatch.done.Add(1)
	}
	b := l.nextBatch
	b.records = append(b.records, r)
	busy := len(l.inFlight) > 0
	l.mu.Unlock()

	if !isFirst {
		b.done.Wait()
		return b, b.err
	}
	if busy {
		// A commit is too short for others to arrive by chance when cores are few.
		// Letting those that are ready run first costs nothing if there are none.
		runtime.Gosched()
	}
	b.err = l.writeBatch(b)
	b.done.Done()
	return b, b.err
}

// writeBatch waits for the commit before it, and only then closes the batch to further records.
func (l *Log) writeBatch(b *batch) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.nextBatch = nil
	l.mu.Unlock()

	// A commit serves many requests, so no request's context may end it. The store bounds its own waits.
	return l.writeRecords(context.Background(), b.records)
}

// commitAlone commits records, and the outcomes that are waiting, with the [store.Need] of ctx.
// It shares its commit with no call, which a full store would refuse.
func (l *Log) commitAlone(ctx context.Context, records ...record) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.writeRecords(ctx, records)
}

// writeRecords appends a block, to a new chain if the present one cannot go on. The caller holds l.writing.
func (l *Log) writeRecords(ctx context.Context, records []record) error {
	err := l.appendBlock(ctx, records)
	if errors.Is(err, store.ErrConflict) || errors.Is(err, errClockSetBack) {
		// A conflict means that an earlier commit which seemed to fail went through. Its block stays.
		err = l.beginChain(ctx, chain.Opening{After: l.writer.Head()})
		if err == nil {
			err = l.appendBlock(ctx, records)
		}
	}
	if err != nil {
		return fmt.Errorf("write the audit record: %w", err)
	}
	return nil
}

// beginChain starts a new chain, and writes to that from then on.
func (l *Log) beginChain(ctx context.Context, opening chain.Opening) error {
	w, err := l.storage.Begin(ctx, opening, l.chainSuffix, wallClock())
	if err != nil {
		return err
	}
	l.writer = w
	l.mu.Lock()
	l.noteCommit(w.Head())
	l.mu.Unlock()
	return nil
}

// appendBlock appends one block, which has the waiting outcomes and then the records. The caller holds l.writing.
func (l *Log) appendBlock(ctx context.Context, records []record) error {
	now := wallClock()
	w := *l.writer // The copy replaces the original only once the store has the block.
	if w.Time.Sub(now) > clockSlack {
		return errClockSetBack
	}
	outcomes := l.takeOutcomes(&w)
	if len(outcomes)+len(records) == 0 {
		return nil
	}
	w.NextBlock(now)
	block := l.block[:0]
	for _, o := range outcomes {
		block = w.AppendLine(block, o.call.seq, o.fields)
	}
	firstSeq := w.Seq + 1
	for _, r := range records {
		block = w.AppendLine(block, 0, r.fields)
	}
	if cap(block) <= maxKeptBlock {
		l.block = block
	}
	err := l.storage.Store.Append(ctx, w.Log, store.Block{Position: w.Position, Data: block})
	// A full store still takes urgent writes, so the success of one does not show that calls can be recorded.
	if err != nil || store.NeedOf(ctx) == store.Ordinary {
		l.logHealth(err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.outcomes = append(outcomes, l.outcomes...)
		l.flushSoon()
		return err
	}
	*l.writer = w
	l.noteCommit(w.Head())
	for i, r := range records {
		if r.inFlightID != "" {
			l.inFlight[r.inFlightID] = callPlace{chain: w.ID, seq: firstSeq + int64(i)}
		}
	}
	return nil
}

// noteCommit moves the log's head. The caller holds l.mu.
func (l *Log) noteCommit(head chain.Head) {
	l.head = head
	l.commits++
	if l.keeper != nil {
		l.keeper.saveSoon()
	}
}

// lastCommit returns the head, and how many commits this process has made to all its chains.
func (l *Log) lastCommit() (chain.Head, int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head, l.commits
}

// logHealth logs when commits begin to fail and when they recover. The caller holds l.writing.
func (l *Log) logHealth(err error) {
	switch {
	case err != nil && !l.failing:
		l.logger.Error().Err(err).Msg("cannot write the audit log; calls are refused until the store recovers")
	case err == nil && l.failing:
		l.logger.Info().Msg("the audit log is being written again")
	}
	l.failing = err != nil
}

// syncBatch puts a committed batch on disk, once for all its callers. It holds
// no lock, so later commits go ahead meanwhile.
func (l *Log) syncBatch(b *batch) error {
	b.synced.Do(func() { b.syncErr = l.sync() })
	return b.syncErr
}

// sync puts what is committed on disk, and only then lets the kept head move on to it.
func (l *Log) sync() error {
	head, commits := l.lastCommit()
	if err := l.storage.Store.Sync(context.Background()); err != nil {
		return fmt.Errorf("write the audit record: %w", err)
	}
	if l.keeper != nil {
		l.keeper.advance(head, commits)
	}
	return nil
}
