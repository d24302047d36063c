package mcp

import (
	"context"
	"io"

	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// openLease returns a memory lease for messages that belong to no call, or whose call is not known until they have been
// read. It draws on the share of the session's caller or, on a shared session, on a share of the connector's own. It must be
// closed.
//
// A message cannot be skipped without being read, so the lease waits for memory as long as it takes.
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

// metered returns a reader that counts the incoming stream against a lease until the transport ends. Each message that is
// read from it must be given to deliver, which ends that message's count.
func (tr *pipeTransport) metered(incoming io.Reader) io.Reader {
	tr.meter = &memory.Meter{Source: incoming, Context: tr.life, Lease: tr.session.openLease(), Cost: tr.session.target.ReplyCost()}
	context.AfterFunc(tr.life, tr.meter.Lease.Close)
	return tr.meter
}

// chargeResponse moves the memory of the response that has just been read to its call's lease. If that lease refuses it, the
// outcome is a failure that still says whether the call succeeded.
func (tr *pipeTransport) chargeResponse(m *wire.Message) outcome {
	x := tr.session.pendingExchange(m.ID)
	if x == nil {
		return outcome{reply: m}
	}
	refusal := tr.meter.HandOver(memory.From(x.ctx))
	switch {
	case refusal == nil:
		return outcome{reply: m}
	case m.Error == nil && !m.Result.True("isError"):
		return outcome{err: tools.Unread(tools.Withheld, refusal)}
	}
	return outcome{err: tools.Unread(tools.Failed, refusal)}
}
