package audit

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
)

const (
	// flushDelay is how long an outcome waits to share the commit of a later call.
	// It is also the pause between tries while the store fails.
	flushDelay = 100 * time.Millisecond
	// parallelCopies is how many late outcomes are copied at once, so that they share the wait for the disk.
	parallelCopies = 16
)

// Outcome is how a call ended, or that a held call has begun to run.
type Outcome struct {
	ExecutionID, Project string
	Status               callstatus.Status
	Reason               string
	Duration             time.Duration
	ApprovedBy           []string
	// ApprovedAt is when the last of ApprovedBy approved.
	ApprovedAt time.Time
	// Confirmed is "passkey" if each of ApprovedBy confirmed with one, and otherwise "".
	Confirmed string
	// Note is what DeniedBy wrote. It must be masked and bounded already.
	DeniedBy, Note string
	// EditedBy is set where an approver changed the arguments. Edited is then the call as it is sent, of which the arguments are kept.
	EditedBy string
	Edited   *Call
}

// A callPlace is where a call's record is. It is zero if that is not known.
type callPlace struct {
	chain string
	seq   int64
}

// A queuedOutcome is an Outcome on its way to the chain.
type queuedOutcome struct {
	executionID string
	fields      []byte
	call        callPlace
	// copied says that the outcome is late, and that its copy has been stored (see [chain.OutcomeReach]).
	copied bool
}

// Finish queues a call's outcome and does not wait. The outcome is tried until
// it is committed.
func (l *Log) Finish(o Outcome) {
	if err := l.queueOutcome(o); err != nil {
		l.logger.Warn().Err(err).Str("execution_id", o.ExecutionID).Str("status", string(o.Status)).
			Msg("an outcome came too late to be recorded")
	}
}

// FinishDurably returns once the outcome is on disk. A held call may have
// several, from any process: when read, the last wins, and who approved is kept.
// After an error the outcome stays queued.
func (l *Log) FinishDurably(o Outcome) error {
	err := l.queueOutcome(o)
	if err == nil {
		err = l.Flush()
	}
	if err == nil {
		err = l.sync()
	}
	if err != nil {
		l.mu.Lock()
		delete(l.inFlight, chain.Clip(o.ExecutionID)) // If the call was about to run, it now will not.
		l.mu.Unlock()
	}
	return err
}

func (l *Log) queueOutcome(o Outcome) error {
	e := Entry{
		Kind: KindOutcome, ExecutionID: chain.Clip(o.ExecutionID), Project: o.Project, Status: o.Status, Reason: o.Reason,
		DurationMS: o.Duration.Round(time.Millisecond).Milliseconds(), ApprovedBy: o.ApprovedBy, DeniedBy: o.DeniedBy,
		ApprovedAt: o.ApprovedAt, Confirmed: o.Confirmed, Note: o.Note,
	}
	if o.Edited != nil {
		e.EditedBy = o.EditedBy
		newCallEncoder(l.storage.Key).setArguments(&e, o.Edited)
	}
	queued := queuedOutcome{executionID: e.ExecutionID, fields: e.appendFields(make([]byte, 0, 128), false)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	if o.Status == callstatus.Running {
		l.inFlight[queued.executionID] = callPlace{}
	} else {
		queued.call = l.inFlight[queued.executionID]
		delete(l.inFlight, queued.executionID)
	}
	l.outcomes = append(l.outcomes, queued)
	l.flushSoon()
	return nil
}

// flushSoon makes sure that a flush is due. A steady flow of calls sets one timer in each flushDelay. The caller holds l.mu.
func (l *Log) flushSoon() {
	if l.flushTimer != nil || l.closed {
		return
	}
	l.flushTimer = time.AfterFunc(flushDelay, func() {
		l.mu.Lock()
		l.flushTimer = nil
		l.mu.Unlock()
		_ = l.Flush() // What fails is queued again.
	})
}

// takeOutcomes returns the queued outcomes that can begin w's next block. It sets
// the others aside for Flush, because they are late and must be copied first.
func (l *Log) takeOutcomes(w *chain.Writer) []queuedOutcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	ready := l.outcomes[:0]
	for _, o := range l.outcomes {
		seq := w.Seq + int64(len(ready)) + 1
		withinReach := o.call.chain == w.ID && seq-o.call.seq <= chain.OutcomeReach
		if withinReach || o.copied {
			ready = append(ready, o)
			continue
		}
		o.call = callPlace{}
		l.late = append(l.late, o)
		l.flushSoon()
	}
	l.outcomes = nil
	return ready
}

// Flush commits every outcome that was queued before it began. It does not wait for the disk.
// After an error they stay queued, and are tried again.
func (l *Log) Flush() error {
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
	err := copyLateOutcomes(l.storage, late)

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

// copyLateOutcomes stores each outcome under its execution id, where readers look for one that is out of reach.
func copyLateOutcomes(storage chain.Storage, late []queuedOutcome) error {
	byCall := map[string][][]byte{}
	for _, o := range late {
		byCall[o.executionID] = append(byCall[o.executionID], o.fields)
	}
	group, ctx := errgroup.WithContext(urgently())
	group.SetLimit(parallelCopies)
	for id, outcomes := range byCall {
		group.Go(func() error { return storage.AddLateOutcomes(ctx, id, outcomes) })
	}
	return group.Wait()
}
