package audit

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"gatehouse/internal/errkind"
	"gatehouse/internal/mask"
)

// This file bounds what one caller can add to the log in a day. Each caller has several allowances,
// so that a flood of one kind costs the records of another kind nothing.

// The allowances that apply where Options leaves one at zero, in bytes for each caller and day.
const (
	DefaultRefusedPerDay  = 8 << 20
	DefaultRecordedPerDay = 256 << 20
	defaultEventsPerDay   = 4 << 20
)

const (
	// The record of a call that runs or is held is counted only if it is larger than smallRecord,
	// and keeps arguments of up to smallArguments whatever its caller has spent.
	smallRecord    = 1024
	smallArguments = 512
	// briefName is how long a name that a caller chose may be stored, past the allowance.
	briefName = 64
)

// ErrAllowance means that nothing was recorded, because its author has used up the day's allowance.
var ErrAllowance = errors.New("the day's allowance in the audit log is used up")

// Allowances are the bytes that one caller may add to the log in a day, by UTC.
type Allowances struct {
	// Refused is for the calls that go no further. Past it, their records have only the digest of the arguments.
	Refused int64
	// Recorded is for the large records of reads, and once more for those of writes and held calls. Past it, a read's
	// has only the digest. The others are refused, since nothing may be changed without a record of how.
	Recorded int64
	// Events is for a person's changes to tokens and accounts, and once more each for their sign-ins and for
	// the side effects of their accounts. All who fail to sign in share another.
	Events int64
}

func (a Allowances) orDefaults() Allowances {
	return Allowances{
		Refused:  cmp.Or(a.Refused, DefaultRefusedPerDay),
		Recorded: cmp.Or(a.Recorded, DefaultRecordedPerDay),
		Events:   cmp.Or(a.Events, defaultEventsPerDay),
	}
}

// An allowance names one of a caller's allowances. The names go into the keys of stored counters, so they never change.
type allowance string

const (
	refusedCalls   allowance = "refused"
	largeReads     allowance = "reads"
	largeWrites    allowance = "writes"
	changes        allowance = "changes"
	signIns        allowance = "sign-ins"
	sideEffects    allowance = "side effects"
	failedAttempts allowance = "attempts"
)

// payerOf gives a person one allowance in all projects, with all their tokens and clients.
func payerOf(kind allowance, project, caller string) payer {
	if !strings.HasPrefix(caller, "agent:") {
		project = ""
	}
	return payer{allowance: kind, project: project, caller: caller, day: today()}
}

// chargeCall counts a call's record of size bytes against its caller's allowance, and reports whether it
// may be kept whole. A held call counts as a write. Only a call that was refused can wait for the store here.
func (m *meter) chargeCall(e *Entry, size int, isWrite bool) bool {
	switch {
	case e.Status.Ended():
		p := payerOf(refusedCalls, e.Project, e.Caller)
		m.load(p)
		return m.spend(p, int64(size), m.limits.Refused)
	case size <= smallRecord:
		return true
	case isWrite:
		return m.spend(payerOf(largeWrites, e.Project, e.Caller), int64(size), m.limits.Recorded)
	}
	return m.spend(payerOf(largeReads, e.Project, e.Caller), int64(size), m.limits.Recorded)
}

// chargeEvent counts size bytes against one of a person's allowances for events, and reports false if that is used up.
func (m *meter) chargeEvent(kind allowance, person string, size int) bool {
	p := payerOf(kind, "", person)
	m.load(p)
	return m.spend(p, int64(size), m.limits.Events)
}

// abridge takes out of a call's entry all that its caller can make long.
// The arguments were argumentBytes long before they were masked.
func (e *Entry) abridge(argumentBytes int) {
	e.Client = abridgeName(e.Client)
	e.Account.Label = abridgeName(e.Account.Label)
	if e.Risk == "" { // The action is unknown, so its name is the caller's own word.
		e.Action = abridgeName(e.Action)
	}
	if e.ArgumentsInvalid || !e.Status.Ended() && len(e.Arguments) <= smallArguments {
		return
	}
	e.Arguments = nil
	e.ArgumentsOmitted = true
	e.ArgumentsCut = true // This tells a reader that does not know ArgumentsOmitted that arguments are missing.
	e.ArgumentsBytes = int64(argumentBytes)
}

// abridgeName shortens a name to briefName bytes as it is stored, where an escape takes up to six.
func abridgeName(name string) string {
	stored := 0
	for i, r := range name {
		switch {
		case r < ' ':
			stored += len(`\u0000`)
		case r == '"' || r == '\\':
			stored += len(`\"`)
		default:
			stored += utf8.RuneLen(r)
		}
		if stored > briefName {
			return name[:i] + mask.CutMark
		}
	}
	return name
}

// Admit counts size bytes, which a person is about to have stored, against their allowance for changes.
// Past that it returns an error that matches ErrAllowance, and whose text is written for them.
func (l *Log) Admit(actor string, size int) error {
	withinAllowance := l.meter.chargeEvent(changes, actor, size)
	if !withinAllowance {
		return usedUp("changed your tokens and accounts")
	}
	return nil
}

// AdmitSignIn is Admit for a sign-in. That has an allowance of its own, so that a person
// whose token has used up the other can still sign in and revoke it.
func (l *Log) AdmitSignIn(actor string, size int) error {
	withinAllowance := l.meter.chargeEvent(signIns, actor, size)
	if !withinAllowance {
		return usedUp("signed in")
	}
	return nil
}

func usedUp(didWhat string) error {
	return errkind.Errorf(ErrAllowance, "you have %s thousands of times today, which is the limit: "+
		"stop the program that does it, and try again after 00:00 UTC", didWhat)
}
