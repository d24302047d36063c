package audit

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/store"
)

// Event records what has happened already, and returns once that is on disk. A full store takes it from its reserve.
func (l *Log) Event(e Event) error { return l.EventAhead(urgently(), e) }

// EventAhead records what is about to happen, and must not happen after an error. A full store
// takes it only if ctx has a [store.Need] that allows that. The end of ctx does not stop it.
func (l *Log) EventAhead(ctx context.Context, e Event) error {
	if !isEventKind(e.Kind) {
		return fmt.Errorf("%q cannot be the kind of an audit event", e.Kind)
	}
	if l.isClosed() {
		return ErrClosed
	}
	entry := l.entryOfEvent(e)
	if err := l.commitAlone(context.WithoutCancel(ctx), record{fields: entry.appendFields(nil, false)}); err != nil {
		return err
	}
	return l.sync()
}

// FailedAttempt records an attempt that changed nothing, and that anyone can repeat, such as a failed sign-in.
// All such share one allowance. Past that, or in a full store, each actor's become one record a minute, with a count.
func (l *Log) FailedAttempt(e Event) error { return l.eventWithin("attempts", "", e) }

// SideEffect records what followed from a person's own account, such as a change to the actions that it lists.
// Each person has an allowance for those. Past that, or in a full store, they become one record a minute, with a count.
func (l *Log) SideEffect(person string, e Event) error {
	return l.eventWithin("side effects", person, e)
}

func (l *Log) eventWithin(allowance, whose string, e Event) error {
	entry := l.entryOfEvent(e)
	err := ErrAllowance
	if l.spendOnEvents(allowance, whose, len(entry.appendFields(nil, false))+trailer) {
		err = l.EventAhead(context.Background(), e)
	}
	if !errors.Is(err, ErrAllowance) && !errors.Is(err, store.ErrFull) {
		return err
	}
	l.countInFlood(floodKey{e.Project, e.Actor, e.Kind}, func() *Entry { return &entry })
	return nil
}

func (l *Log) entryOfEvent(e Event) Entry {
	entry := Entry{Kind: e.Kind, Project: e.Project, Caller: e.Actor, Client: e.Client, Detail: map[string]string{}}
	for name, value := range e.Detail {
		entry.Detail[name] = MaskText(value, maxText, l.secrets)
	}
	return entry
}

// urgently returns the context for records of what has happened already.
func urgently() context.Context { return store.WithNeed(context.Background(), store.Urgent) }
