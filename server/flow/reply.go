package flow

import (
	"context"
	"net/http"
	"slices"
	"time"

	"gatehouse/internal/memory"
)

const (
	// Patience is how long a client may take to read one piece of a reply.
	Patience = 30 * time.Second
	// piece makes that about 35 KB a second.
	piece = 1 << 20

	// streamPatience is Patience for a stream, which holds little however long it is, and may be read through a pager.
	streamPatience = 10 * time.Minute
	// streamCost is what a stream holds between two writes: one batch of records.
	streamCost = 4 << 20
)

// Write writes data, and fails if the client stops reading it. The last piece's deadline stays set.
func Write(w http.ResponseWriter, data []byte) error { return write(w, data, Patience) }

func write(w http.ResponseWriter, data []byte, patience time.Duration) error {
	for part := range slices.Chunk(data, piece) {
		extend(w, patience)
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func extend(w http.ResponseWriter, patience time.Duration) {
	// This fails only where there is no connection, as in a test's recorder.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
}

// A Reply is a ResponseWriter that counts what is being written on a lease, and gives up on a client that stops reading.
type Reply struct {
	http.ResponseWriter
	lease    *memory.Lease
	patience time.Duration
	endTurn  func()
}

// NewReply returns the writer for a request. It takes the lease over, and must be closed.
func NewReply(w http.ResponseWriter, lease *memory.Lease) *Reply {
	return &Reply{ResponseWriter: w, lease: lease, patience: Patience, endTurn: func() {}}
}

// AwaitTurn waits until the caller has few other replies in the making. The turn ends at the first write, when
// the reply's size is known. It is for replies that may be large, and that wait for nothing but the store.
func (r *Reply) AwaitTurn(ctx context.Context) error {
	end, err := r.lease.Turn(ctx)
	if err != nil {
		return err
	}
	r.endTurn = end
	return nil
}

// Stream takes room for a reply that is written bit by bit, and lets its client read slowly.
func (r *Reply) Stream(ctx context.Context) error {
	r.patience = streamPatience
	return r.lease.Take(ctx, streamCost, 0)
}

func (r *Reply) Write(data []byte) (int, error) {
	if len(data) > formSize {
		r.lease.CountUpTo(int64(cap(data)))
	}
	r.endTurn()
	if err := write(r.ResponseWriter, data, r.patience); err != nil {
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
	extend(r.ResponseWriter, r.patience)
}
