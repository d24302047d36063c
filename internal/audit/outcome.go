package audit

import (
	"bytes"
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

const (
	// reach is how many records after its call a reader looks for an outcome. One
	// that comes later, or in another chain, is late: it is first copied to a
	// signed record of lateKind under its execution id. Both are part of the format.
	reach    = 1 << 15
	lateKind = "audit_outcome"

	// flushDelay is how long an outcome waits for a commit to ride along with,
	// and the pause between tries while the store fails.
	flushDelay = 100 * time.Millisecond
	copiers    = 16 // late outcomes copied at once, so that they share syncs
)

// Outcome is how a call ended, or that a held call has begun to run.
type Outcome struct {
	ExecutionID, Project string
	Status               callstatus.Status
	Reason               string
	Duration             time.Duration
	ApprovedBy           []string
	DeniedBy             string
}

// place is where a call's record is. It is zero if that is not known.
type place struct {
	chain string
	seq   int64
}

// outcome is an Outcome on its way to the chain.
type outcome struct {
	id     string
	fields []byte
	call   place
	copied bool
}

// Finish queues a call's outcome and does not wait. The outcome is tried until
// it is committed.
func (l *Log) Finish(o Outcome) {
	if err := l.queue(o); err != nil {
		l.log.Warn().Err(
			err,
		).Str(
			"execution_id",
			o.ExecutionID,
		).Str(
			"status",
			string(o.Status),
		).Msg(
			"an outcome came too late to be recorded",
		)
	}
}

// FinishDurably returns once the outcome is on disk. A held call may have
// several, from any process: when read, the last wins, and who approved is kept.
// After an error the outcome stays queued.
func (l *Log) FinishDurably(o Outcome) error {
	err := l.queue(o)
	if err == nil {
		err = l.flush()
	}
	if err == nil {
		err = l.sync()
	}
	if err != nil {
		l.mu.Lock()
		delete(l.inFlight, clip(o.ExecutionID)) // the call will not leave
		l.mu.Unlock()
	}
	return err
}

func (l *Log) queue(o Outcome) error {
	e := Entry{
		Kind: KindOutcome, ExecutionID: clip(o.ExecutionID), Project: o.Project, Status: o.Status, Reason: o.Reason,
		DurationMS: o.Duration.Round(time.Millisecond).Milliseconds(), ApprovedBy: o.ApprovedBy, DeniedBy: o.DeniedBy,
	}
	queued := outcome{id: e.ExecutionID, fields: e.appendFields(make([]byte, 0, 128), false)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	if o.Status == callstatus.Running {
		l.inFlight[queued.id] = place{}
	} else {
		queued.call = l.inFlight[queued.id]
		delete(l.inFlight, queued.id)
	}
	l.outcomes = append(l.outcomes, queued)
	l.flushSoon()
	return nil
}

// flushSoon needs l.mu. A steady flow of calls sets one timer per flushDelay.
func (l *Log) flushSoon() {
	if l.timer != nil || l.closed {
		return
	}
	l.timer = time.AfterFunc(flushDelay, func() {
		l.mu.Lock()
		l.timer = nil
		l.mu.Unlock()
		_ = l.flush() // what fails is queued again
	})
}

// takeOutcomes returns the outcomes that can open c's next block, and sets the
// late ones aside to be copied.
func (l *Log) takeOutcomes(c *chain) []outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	ready := l.outcomes[:0]
	for _, o := range l.outcomes {
		seq := c.seq + int64(len(ready)) + 1
		if o.copied || o.call.chain == c.id && seq-o.call.seq <= reach {
			ready = append(ready, o)
			continue
		}
		o.call = place{}
		l.late = append(l.late, o)
		l.flushSoon()
	}
	l.outcomes = nil
	return ready
}

// flush commits every outcome queued before it began.
func (l *Log) flush() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	if err := l.commitAlone(urgently()); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flushSoon()
		return err
	}
	l.mu.Lock()
	late := l.late
	l.late = nil
	l.mu.Unlock()
	if len(late) == 0 {
		return nil
	}
	err := l.copyAll(late)

	l.mu.Lock()
	l.flushSoon()
	if err != nil {
		l.late = append(late, l.late...)
		l.mu.Unlock()
		return fmt.Errorf("write the audit record: %w", err)
	}
	for _, o := range late {
		o.copied = true
		l.outcomes = append(l.outcomes, o)
	}
	l.mu.Unlock()
	return l.commitAlone(urgently())
}

func (l *Log) copyAll(late []outcome) error {
	byCall := map[string][][]byte{}
	for _, o := range late {
		byCall[o.id] = append(byCall[o.id], o.fields)
	}
	group, ctx := errgroup.WithContext(urgently())
	group.SetLimit(copiers)
	for id, outcomes := range byCall {
		group.Go(func() error { return l.addCopies(ctx, id, outcomes) })
	}
	return group.Wait()
}

// addCopies adds to the copies of a call's outcomes. The record is a line of
// signature, then a line for each outcome.
func (l *Log) addCopies(ctx context.Context, id string, outcomes [][]byte) error {
	for {
		copies, version, err := l.readCopies(ctx, id)
		if err != nil {
			return err
		}
		for _, fields := range outcomes {
			if !holdsCopy(copies, fields) { // an earlier try may have got this far
				copies = slices.Concat(copies, appendTime([]byte(`{"time":"`), time.Now()), []byte{'"'}, fields, []byte("}\n"))
			}
		}
		value := slices.Concat(l.signCopies(id, copies), []byte{'\n'}, copies)
		if err := l.store.Put(ctx, lateKind, store.Record{Key: id, Value: value, Version: version}); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// readCopies returns a call's late outcomes, oldest first, as lines of JSON. It
// returns none from a record that was tampered with, which Verify reports.
func (l *Log) readCopies(ctx context.Context, id string) (copies []byte, version int64, err error) {
	r, err := l.store.Get(ctx, lateKind, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	signature, copies, _ := bytes.Cut(r.Value, []byte{'\n'})
	if !hmac.Equal(signature, l.signCopies(id, copies)) {
		copies = nil
	}
	return copies, r.Version, nil
}

func (l *Log) signCopies(id string, copies []byte) []byte {
	return []byte(l.key.Digest("audit outcomes", []byte(id), copies))
}

func holdsCopy(copies, fields []byte) bool {
	return bytes.Contains(copies, slices.Concat(fields, []byte("}\n")))
}

// lateOutcomes is readCopies, decoded.
func (l *Log) lateOutcomes(ctx context.Context, id string) (outcomes []*Entry, _ error) {
	copies, _, err := l.readCopies(ctx, id)
	for text := range bytes.Lines(copies) {
		if o := (line{text: text}).entry(""); o != nil {
			outcomes = append(outcomes, o)
		}
	}
	return outcomes, err
}
