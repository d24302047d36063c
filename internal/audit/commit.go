package audit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"gatehouse/internal/store"
)

const (
	// clockSlack is how far the clock may be set back before a new chain is begun
	// to keep each chain's times both true and in order.
	clockSlack = time.Second
	// keptBlock is the largest buffer that is kept for the next commit.
	keptBlock = 1 << 20
)

// record is an entry whose caller waits for the commit.
type record struct {
	fields []byte
	flight string // the execution id, if the call is about to leave
}

// batch is the records that share a commit.
type batch struct {
	records []record
	done    sync.WaitGroup
	err     error

	synced  sync.Once
	syncErr error
}

// commit is commitAll for one record, refused after Close.
func (l *Log) commit(r record) (*batch, error) {
	if l.isClosed() {
		return nil, ErrClosed
	}
	return l.commitAll(r)
}

func (l *Log) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// commitAlone commits records and the outcomes that are waiting, with the [store.Need] of ctx.
// It shares its commit with no call, which a full store would refuse.
func (l *Log) commitAlone(ctx context.Context, records ...record) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.writeRecords(ctx, records)
}

// commitAll commits records and the outcomes that are waiting. The first caller
// to join a batch writes it, so a lone caller waits for no other goroutine, and
// the rest gather while the commit before is written.
func (l *Log) commitAll(records ...record) (*batch, error) {
	l.mu.Lock()
	b := l.next
	leads := l.next == nil
	if leads {
		b = new(batch)
		b.done.Add(1)
		l.next = b
	}
	b.records = append(b.records, records...)
	busy := len(l.inFlight) > 0
	l.mu.Unlock()

	if !leads {
		b.done.Wait()
		return b, b.err
	}
	if busy {
		// A commit is too short for others to arrive by chance when cores are few.
		// Letting those that are ready run first costs nothing if there are none.
		runtime.Gosched()
	}
	b.err = l.write(b)
	b.done.Done()
	return b, b.err
}

func (l *Log) write(b *batch) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()

	// A commit serves many requests, and the store bounds its own waits.
	return l.writeRecords(context.Background(), b.records)
}

// writeRecords needs l.writing.
func (l *Log) writeRecords(ctx context.Context, records []record) error {
	err := l.appendBlock(ctx, records)
	if errors.Is(err, store.ErrConflict) || errors.Is(err, errClockSetBack) {
		// On a conflict the log is not as it was left: a commit that seemed to
		// fail went through. What is there stands.
		if err = l.beginChain(ctx, opening{After: l.chain.head()}); err == nil {
			err = l.appendBlock(ctx, records)
		}
	}
	if err != nil {
		return fmt.Errorf("write the audit record: %w", err)
	}
	return nil
}

var errClockSetBack = errors.New("the clock was set back")

func (l *Log) appendBlock(ctx context.Context, records []record) error {
	now := wallClock()
	c := *l.chain
	if c.time.Sub(now) > clockSlack {
		return errClockSetBack
	}
	outcomes := l.takeOutcomes(&c)
	if len(outcomes)+len(records) == 0 {
		return nil
	}
	c.nextBlock(now)
	block := l.block[:0]
	for _, o := range outcomes {
		block = c.appendLine(block, o.call.seq, o.fields)
	}
	first := c.seq + 1
	for _, r := range records {
		block = c.appendLine(block, 0, r.fields)
	}
	if cap(block) <= keptBlock {
		l.block = block
	}
	err := l.store.Append(ctx, c.log, store.Block{Position: c.position, Data: block})
	if err != nil || store.NeedOf(ctx) == store.Ordinary { // What the reserve took says nothing of calls.
		l.noteHealth(err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.outcomes = append(outcomes, l.outcomes...)
		l.flushSoon()
		return err
	}
	*l.chain = c
	l.noteCommit(c.head())
	for i, r := range records {
		if r.flight != "" {
			l.inFlight[r.flight] = place{chain: c.id, seq: first + int64(i)}
		}
	}
	return nil
}

// noteHealth logs when commits begin to fail and when they recover.
func (l *Log) noteHealth(err error) {
	switch {
	case err != nil && !l.failing:
		l.log.Error().Err(err).Msg("cannot write the audit log; calls are refused until the store recovers")
	case err == nil && l.failing:
		l.log.Info().Msg("the audit log is being written again")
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
	if err := l.store.Sync(context.Background()); err != nil {
		return fmt.Errorf("write the audit record: %w", err)
	}
	if l.keeper != nil {
		l.keeper.advance(head, commits)
	}
	return nil
}
