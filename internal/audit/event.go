package audit

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/mask"
	"gatehouse/internal/store"
)

// Event is something other than a call: a sign-in, or a change to an account, a
// token or the manifest. Detail must hold no secret of Gatehouse's own. Text that
// others wrote may be in it, and is masked.
type Event struct {
	Kind, Project, Actor, Client string
	Detail                       map[string]string
}

// entry returns the event as it is stored.
func (e Event) entry(secrets mask.Finder) Entry {
	entry := Entry{Kind: e.Kind, Project: e.Project, Caller: e.Actor, Client: e.Client, Detail: map[string]string{}}
	for name, value := range e.Detail {
		entry.Detail[name] = mask.Text(value, chain.MaxText, secrets)
	}
	return entry
}

func isEventKind(kind string) bool {
	return kind != "" && kind != KindCall && kind != KindOutcome && kind != chain.KindOpening
}

// Event records what has happened already, and returns once that is on disk. A full store takes it from its reserve.
func (l *Log) Event(e Event) error { return l.EventAhead(urgently(), e) }

// EventOrLog is Event for a caller that can do nothing about a failure. It logs the failure instead of returning it.
func (l *Log) EventOrLog(e Event) {
	if err := l.Event(e); err != nil {
		l.logger.Error().Err(err).Str("event", e.Kind).Msg("could not write to the audit log")
	}
}

// EventAhead records what is about to happen, and must not happen after an error. A full store
// takes it only if ctx has a [store.Need] that allows that. The end of ctx does not stop it.
func (l *Log) EventAhead(ctx context.Context, e Event) error {
	if !isEventKind(e.Kind) {
		return fmt.Errorf("%q cannot be the kind of an audit event", e.Kind)
	}
	if l.isClosed() {
		return ErrClosed
	}
	entry := e.entry(l.secrets)
	if err := l.commitAlone(context.WithoutCancel(ctx), record{fields: entry.appendFields(nil, false)}); err != nil {
		return err
	}
	return l.sync()
}

// FailedAttempt records an attempt that changed nothing, and that anyone can repeat, such as a failed sign-in.
// All such share one allowance. Past that, or in a full store, each actor's become one record a minute, with a count.
func (l *Log) FailedAttempt(e Event) error { return l.recordOrCount(failedAttempts, "", e) }

// SideEffect records what followed from a person's own account, such as a change to the actions that it lists.
// Each person has an allowance for those. Past that, or in a full store, they become one record a minute, with a count.
func (l *Log) SideEffect(person string, e Event) error {
	return l.recordOrCount(sideEffects, person, e)
}

// recordOrCount records an event if a person's allowance and the store have room for it, and otherwise counts it.
func (l *Log) recordOrCount(kind allowance, person string, e Event) error {
	entry := e.entry(l.secrets)
	size := len(entry.appendFields(nil, false)) + chain.TrailerSize
	withinAllowance := l.meter.chargeEvent(kind, person, size)
	if withinAllowance {
		err := l.EventAhead(context.Background(), e)
		if !errors.Is(err, store.ErrFull) {
			return err
		}
	}
	l.counter.count(countKey{project: e.Project, caller: e.Actor, kind: e.Kind}, func() *Entry { return &entry })
	return nil
}
