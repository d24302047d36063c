package memory

import (
	"context"
	"io"

	"gatehouse/internal/egress"
)

// uncountedBytes is how many bytes of a message may go uncounted. A small message then never takes the budget's lock.
const uncountedBytes = 4 << 10

// A Cost says what a kind of message takes of a lease.
type Cost struct {
	// Limit is the size of the largest message.
	Limit int64
	// Weight is how many bytes are held, at worst, for each byte of a message.
	Weight int64
	// Further is what the work may need after it has the whole message.
	Further int64
}

// ReadAll reads a message of the declared size, which is negative if there is none, as the context's lease has room for it.
// The error is egress.ErrTooLarge past the limit, a refusal of the lease, or the source's own.
func (c Cost) ReadAll(ctx context.Context, source io.Reader, size int64) ([]byte, error) {
	switch {
	case size < 0:
		source = &Meter{Source: source, Context: ctx, Lease: From(ctx), Cost: c}
	case uncountedBytes < size && size <= c.Limit:
		if err := From(ctx).Take(ctx, size*c.Weight, c.Further); err != nil {
			return nil, err
		}
	}
	return egress.ReadAll(source, size, c.Limit)
}

// A Meter is a reader that takes room for a message of unknown size as it arrives. While there is
// none it does not read on, so the rest stays with the sender. It is not safe for concurrent use.
type Meter struct {
	// Source is what is read, and may be changed between reads.
	Source io.Reader
	// Context ends a wait for room.
	Context context.Context
	Lease   *Lease
	Cost    Cost
	// arrived counts the bytes of the current message, and counted those of them that the lease has room for.
	arrived, counted int64
}

// Read fails with the lease's refusal if there is no room for what has arrived.
func (m *Meter) Read(p []byte) (int, error) {
	n, err := m.Source.Read(p)
	m.arrived += int64(n)
	uncounted := m.arrived - m.counted
	if uncounted <= uncountedBytes {
		return n, err
	}
	rest := max(m.Cost.Limit-m.arrived, 0)
	refusal := m.Lease.Take(m.Context, uncounted*m.Cost.Weight, rest*m.Cost.Weight+m.Cost.Further)
	if refusal != nil {
		return 0, refusal
	}
	m.counted = m.arrived
	return n, err
}

// Discard gives back the room of the current message, and starts to count the next.
func (m *Meter) Discard() { m.Lease.GiveBack(m.endMessage()) }

// HandOver moves the room of the current message to another lease, and starts to count the next.
func (m *Meter) HandOver(to *Lease) error {
	taken := m.endMessage()
	if taken == 0 {
		return nil
	}
	return m.Lease.HandOver(taken, to)
}

// endMessage ends the current message, and returns how much was taken for it.
func (m *Meter) endMessage() int64 {
	taken := m.counted * m.Cost.Weight
	m.arrived = 0
	m.counted = 0
	return taken
}
