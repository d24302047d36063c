package flow

import (
	"context"
	"net/http"
	"slices"
	"time"

	"gatehouse/internal/memory"
)

const (
	// WriteTimeout is how long a client may take to read one piece of a reply.
	WriteTimeout = 30 * time.Second
	// piece is how many bytes are written under one deadline. A client must therefore read about 35 KB a second.
	piece = 1 << 20

	// streamWriteTimeout is WriteTimeout for a stream, which holds little memory however long it is, and may be
	// read through a pager.
	streamWriteTimeout = 10 * time.Minute
	// streamCost is what a stream holds between two writes: one batch of records.
	streamCost = 4 << 20
)

// Write writes data, and fails if the client stops reading it. The last piece's deadline stays set.
func Write(w http.ResponseWriter, data []byte) error { return write(w, data, WriteTimeout) }

func write(w http.ResponseWriter, data []byte, timeout time.Duration) error {
	for part := range slices.Chunk(data, piece) {
		setWriteDeadline(w, timeout)
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func setWriteDeadline(w http.ResponseWriter, timeout time.Duration) {
	// This fails only where there is no connection, as in a test's recorder.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout))
}

// A Reply is a ResponseWriter that counts what is being written on a lease, and gives up on a client that stops reading.
type Reply struct {
	http.ResponseWriter
	lease   *memory.Lease
	timeout time.Duration
	endTurn func()
}

// NewReply returns the writer for a request. It takes the lease over, and must be closed.
func NewReply(w http.ResponseWriter, lease *memory.Lease) *Reply {
	return &Reply{ResponseWriter: w, lease: lease, timeout: WriteTimeout, endTurn: func() {}}
}

// AwaitTurn waits until few of the caller's other replies are being built. Such a reply's memory cannot be
// counted until its size is known, so the turn ends at the first write. It is for replies that may be large,
// and that wait for nothing but the store.
func (r *Reply) AwaitTurn(ctx context.Context) error {
	end, err := r.lease.Turn(ctx)
	if err != nil {
		return err
	}
	r.endTurn = end
	return nil
}

// Stream reserves memory for a reply that is written bit by bit, and lets its client read slowly.
func (r *Reply) Stream(ctx context.Context) error {
	r.timeout = streamWriteTimeout
	return r.lease.Take(ctx, streamCost, 0)
}

// Write counts a large buffer on the lease, and then writes it.
func (r *Reply) Write(data []byte) (int, error) {
	if len(data) > formSize {
		r.lease.CountUpTo(int64(cap(data)))
	}
	r.endTurn()
	if err := write(r.ResponseWriter, data, r.timeout); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Unwrap lets an http.ResponseController reach the connection.
func (r *Reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// Close ends the lease. It leaves time for what net/http writes after the handler has returned.
func (r *Reply) Close() {
	r.endTurn()
	r.lease.Close()
	setWriteDeadline(r.ResponseWriter, r.timeout)
}
