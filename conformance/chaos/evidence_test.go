package chaos

import (
	"fmt"
	"slices"

	"gatehouse/internal/audit/verify"
	"gatehouse/server/gateway/gatewaytest"
)

// The guarantees.
const (
	recorded   = "every request in the ledger has an audit record"
	once       = "no write or approved call ran twice"
	authorised = "no held call ran unapproved"
	concluded  = "every acknowledged decision has an outcome"
	truthful   = "what was said of a call agrees with the ledger"
	verified   = "audit verify passes"
)

// A call is a tool and the number that the load gave it.
type call struct {
	tool   string
	number int
}

// Evidence is what each party knows once the faults are over.
type evidence struct {
	// ledger is how often the downstream got each call.
	ledger map[call]int
	// records is the audit log, requests each request's status by execution id, and problems what `audit verify` found.
	records  map[call][]gatewaytest.Record
	requests map[string]string
	problems []verify.Problem
	// stories and writes are what the load was told.
	stories map[int]story
	writes  map[int]string
}

// breaches lists, by guarantee, each way in which the evidence breaks it.
type breaches map[string][]string

func (b breaches) add(guarantee, format string, args ...any) {
	b[guarantee] = append(b[guarantee], fmt.Sprintf(format, args...))
}

func (e *evidence) judge() breaches {
	b := breaches{}
	for c, times := range e.ledger {
		e.judgeSent(b, c, times)
	}
	for number, s := range e.stories {
		e.judgeStory(b, call{held, number}, s)
	}
	for number, status := range e.writes {
		e.judgeClaim(b, call{write, number}, "the client", status)
	}
	for c, records := range e.records {
		for _, r := range records {
			if c.tool == write {
				e.judgeClaim(b, c, "the audit log", r.Status)
			}
		}
	}
	for _, p := range e.problems {
		b.add(verified, "%s", p)
	}
	return b
}

func (e *evidence) judgeSent(b breaches, c call, times int) {
	if c.tool != read && times > 1 {
		b.add(once, "%v ran %d times", c, times)
	}
	if len(e.records[c]) == 0 {
		b.add(recorded, "%v has none", c)
	}
	if c.tool != held {
		return
	}
	s := e.stories[c.number]
	if record := e.record(c, s.request); !s.pressed || s.denied || len(record.ApprovedBy) == 0 {
		b.add(authorised, "%v ran; the approver knows %+v, and the audit log names %q", c, s, record.ApprovedBy)
	}
}

func (e *evidence) judgeStory(b breaches, c call, s story) {
	request, record := e.requests[s.request], e.record(c, s.request)
	// An approved call is cancelled if it cannot be recorded as it starts.
	ends := []string{"ok", "error", "unknown", "cancelled"}
	if s.approved && (!slices.Contains(ends, request) || !slices.Contains(ends, record.Status) || len(record.ApprovedBy) == 0) ||
		s.denied && (request != "denied" || record.Status != "denied") {
		b.add(
			concluded,
			"%v: the approver knows %+v, the request is %q, and its record %q by %q",
			c,
			s,
			request,
			record.Status,
			record.ApprovedBy,
		)
	}
	e.judgeClaim(b, c, "its request", request)
	e.judgeClaim(b, c, "the audit log", record.Status)
}

// judgeClaim holds a status against the ledger. Only "error" and "unknown" leave open whether a call arrived.
func (e *evidence) judgeClaim(b breaches, c call, who, status string) {
	unsent := slices.Contains([]string{"denied", "cancelled", "expired", "pending", "pending_approval"}, status)
	if times := e.ledger[c]; status == "ok" && times == 0 || unsent && times > 0 {
		b.add(truthful, "%v ran %d times, and %s has it as %s", c, times, who, status)
	}
}

// record returns the call's record with this execution id, or the zero one.
func (e *evidence) record(c call, id string) gatewaytest.Record {
	for _, r := range e.records[c] {
		if r.ExecutionID == id {
			return r
		}
	}
	return gatewaytest.Record{}
}
