package memory

import (
	"context"
	"slices"
	"time"
)

// Patience is how long a claim waits for room before it is refused. It is shorter than
// the time after which an MCP reply becomes a stream, so that a refusal can have its HTTP status.
const Patience = 3 * time.Second

// A Lease is the memory that one piece of work holds, such as a request with its result.
// It is safe for concurrent use. A nil lease counts nothing and refuses nothing.
type Lease struct {
	budget *Budget
	share  *share

	// These are guarded by the budget's mutex.
	held int64
	// users counts the Close calls that are still to come.
	users int
	// insists says that a claim waits for as long as its context lasts.
	insists bool
}

// Open returns an empty lease on the owner's share. It must be closed. A nil budget gives a nil lease.
func (b *Budget) Open(owner Owner) *Lease {
	if b == nil {
		return nil
	}
	l := &Lease{budget: b, users: 1}
	b.mu.Lock()
	defer b.mu.Unlock()
	l.share = b.shares[owner]
	if l.share == nil {
		l.share = &share{owner: owner}
		b.shares[owner] = l.share
	}
	l.share.leases++
	return l
}

// Sibling returns an empty lease on the same share. It must be closed.
func (l *Lease) Sibling() *Lease {
	if l == nil {
		return nil
	}
	return l.budget.Open(l.share.owner)
}

// Take adds size bytes to the lease. Further is how many more the work may go on to need, which are not taken.
// If there is no room, Take waits until there is, or until Patience has passed or ctx ends.
func (l *Lease) Take(ctx context.Context, size, further int64) error {
	if l == nil {
		return nil
	}
	c := claim{lease: l, size: size, further: further}
	b := l.budget
	b.mu.Lock()
	refusal := l.take(c)
	if !Busy(refusal) {
		b.mu.Unlock()
		return refusal
	}
	w := &waiter{claim: c, granted: make(chan struct{})}
	b.waiting = append(b.waiting, w)
	var tooLong <-chan time.Time
	if !l.insists {
		tooLong = time.After(Patience)
	}
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-tooLong:
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	place := slices.Index(b.waiting, w)
	if place < 0 { // It was granted at the last moment.
		return nil
	}
	b.waiting = slices.Delete(b.waiting, place, place+1)
	return refusal
}

// TakeNow is Take without the wait. It is for memory that is in use already, and would go uncounted meanwhile.
func (l *Lease) TakeNow(size int64) error {
	if l == nil {
		return nil
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	return l.take(claim{lease: l, size: size})
}

// Count adds size bytes to the lease whether or not there is room. It is for memory that is in
// use already and cannot be given up, and it makes the owner's other claims wait.
func (l *Lease) Count(size int64) {
	if l == nil {
		return
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.users > 0 {
		l.budget.add(l, size)
	}
}

// CountUpTo is Count for memory that the lease may have taken room for already. It adds what the lease lacks of size.
func (l *Lease) CountUpTo(size int64) {
	if l == nil {
		return
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.users > 0 && size > l.held {
		l.budget.add(l, size-l.held)
	}
}

// take grants a claim if it fits. Work that outlives its lease is not counted. The caller holds the budget's mutex.
func (l *Lease) take(c claim) error {
	if l.users == 0 {
		return nil
	}
	refusal := l.budget.refusal(c)
	if refusal == nil {
		l.budget.add(l, c.size)
	}
	return refusal
}

// GiveBack returns size of the bytes that were taken.
func (l *Lease) GiveBack(size int64) {
	if l == nil || size == 0 {
		return
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.budget.giveBack(l, min(size, l.held))
}

// HandOver moves size of the bytes that were taken to another lease. Within one share that
// always succeeds. Another share must have room now, and otherwise the bytes are just given back.
func (l *Lease) HandOver(size int64, to *Lease) error {
	if l == nil || to == nil {
		l.GiveBack(size)
		return nil
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	size = min(size, l.held)
	b.add(l, -size)
	if l.share == to.share && to.users > 0 {
		b.add(to, size)
		return nil
	}
	refusal := to.take(claim{lease: to, size: size})
	b.giveBack(l, 0) // The bytes are off the lease already, but waiting claims may now fit.
	return refusal
}

// Insist lifts the limit on how long the lease's claims wait, so that only their contexts end
// them. It is for work that cannot be asked for again, such as the result of a write.
func (l *Lease) Insist() {
	if l == nil {
		return
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.insists = true
}

// Keep makes the lease last until one more Close, for work that outlives whatever opened it.
func (l *Lease) Keep() {
	if l == nil {
		return
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.users > 0 {
		l.users++
	}
}

// Close gives back all that the lease holds, unless a Keep is still to be matched.
func (l *Lease) Close() {
	if l == nil {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.users == 0 {
		return
	}
	l.users--
	if l.users > 0 {
		return
	}
	if len(b.waiting) > 0 {
		b.dismiss(l)
	}
	b.giveBack(l, l.held)
	l.share.leases--
	if l.share.leases == 0 {
		delete(b.shares, l.share.owner)
	}
}

// dismiss ends the waits of a lease that has been closed, and adds nothing to it. The caller holds b.mu.
func (b *Budget) dismiss(l *Lease) {
	b.waiting = slices.DeleteFunc(b.waiting, func(w *waiter) bool {
		if w.lease != l {
			return false
		}
		close(w.granted)
		return true
	})
}

type leaseKey struct{}

// With returns a context for work that draws on the lease. Like a deadline, a
// lease belongs to the whole of a request, and the code between its ends need not know of it.
func With(ctx context.Context, l *Lease) context.Context {
	if l == nil {
		return ctx
	}
	return context.WithValue(ctx, leaseKey{}, l)
}

// From returns the lease that the context's work draws on, or nil.
func From(ctx context.Context) *Lease {
	l, _ := ctx.Value(leaseKey{}).(*Lease)
	return l
}
