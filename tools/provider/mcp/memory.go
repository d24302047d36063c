package mcp

import (
	"context"
	"io"

	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// openLease returns a lease for messages whose call is not known until they have been read, or that have none. It draws on
// the share of the session's caller or, if it has several, on one of the connector's own. It must be closed.
//
// A message cannot be passed over without being read, so the lease waits for room as long as it takes.
func (s *session) openLease() *memory.Lease {
	owner := memory.Owner(s.opener)
	if s.shared() {
		const notAProject = "a connector" // A project's name has no space.
		owner = memory.Owner{notAProject, s.target.Key}
	}
	lease := s.target.Memory.Open(owner)
	lease.Insist()
	return lease
}

// metered counts the link's incoming stream, from which each message must then be given to deliver.
// The count ends with the link.
func (l *pipeLink) metered(incoming io.Reader) io.Reader {
	l.meter = &memory.Meter{Source: incoming, Context: l.life, Lease: l.session.openLease(), Cost: l.session.target.ReplyCost()}
	context.AfterFunc(l.life, l.meter.Lease.Close)
	return l.meter
}

// chargeResponse moves the room of the response that has just been read to its call's lease.
func (l *pipeLink) chargeResponse(m *wire.Message) outcome {
	x := l.session.lookup(m.ID)
	if x == nil {
		return outcome{reply: m}
	}
	refusal := l.meter.HandOver(memory.From(x.ctx))
	switch {
	case refusal == nil:
		return outcome{reply: m}
	case m.Error == nil && !m.Result.True("isError"):
		return outcome{err: tools.Unread(tools.Withheld, refusal)}
	}
	return outcome{err: tools.Unread(tools.Failed, refusal)}
}
