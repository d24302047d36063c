// Package memory shares out one budget of bytes among callers. Whatever holds memory for a caller
// first takes it on a Lease, and waits or is refused when there is no room. The package
// knows nothing of calls, HTTP or who a caller is.
package memory

import (
	"errors"
	"slices"
	"sync"
)

// A refusal wraps one of these.
var (
	// ErrCallerBusy means that the caller's own share is full.
	ErrCallerBusy = errors.New("you have too much in flight at once")
	// ErrOverloaded means that everyone's room is full.
	ErrOverloaded = errors.New("too much is in flight at once")
	// ErrTooLarge means that waiting would not help, because not even an empty share would be enough.
	ErrTooLarge = errors.New("it needs more memory than one caller may hold (--max-memory)")
)

// Busy reports whether err is a refusal that a later try may get past.
func Busy(err error) bool { return errors.Is(err, ErrCallerBusy) || errors.Is(err, ErrOverloaded) }

// Refused reports whether err is any of a budget's refusals.
func Refused(err error) bool { return Busy(err) || errors.Is(err, ErrTooLarge) }

// smallLease is the most that a lease may hold and still count as small. It fits an open request
// with a body and a result of a few kilobytes each.
const smallLease = 128 << 10

// An Owner names whose share a lease draws on. Any two different values have shares of their own.
type Owner [2]string

// A Budget is a number of bytes that leases draw on. It is safe for concurrent use.
//
// One owner may hold half of it. Large leases leave the last eighth of a share, and of the whole, to small
// ones, and the last sixteenth of the whole is for owners who hold next to nothing. So neither one caller nor a
// few together can keep the others' small calls out.
type Budget struct {
	size int64

	mu sync.Mutex
	// heldBySmall is the part of held that small leases have.
	held, heldBySmall int64
	shares            map[Owner]*share
	// waiting is in order of arrival.
	waiting []*waiter
}

// A share is what one owner holds. It exists while the owner has a lease open.
type share struct {
	owner  Owner
	held   int64
	leases int
	// turns has an element for each of the owner's leases that is taking its turn. It is made on first use.
	turns chan struct{}
}

// A claim asks for size more bytes on a lease, which may need further bytes after those.
type claim struct {
	lease         *Lease
	size, further int64
}

// A waiter is a claim that did not fit. Granted is closed once it has been added to its lease.
type waiter struct {
	claim
	granted chan struct{}
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int64) *Budget {
	return &Budget{size: size, shares: map[Owner]*share{}}
}

// Size is the number of bytes in the budget.
func (b *Budget) Size() int64 { return b.size }

// Held is the number of bytes that leases hold now.
func (b *Budget) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held
}

// Crowded reports whether any claim is waiting for room. It is false for a nil budget.
func (b *Budget) Crowded() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0
}

// LargestLease is the most that one lease can hold. It leaves a little of its share to the owner's other leases.
func (b *Budget) LargestLease() int64 { return b.size * 3 / 8 }

// refusal says why a claim does not fit now, or is nil if it does. The caller holds b.mu.
//
// A large lease may grow only while all that it could still need is free as well, as in the banker's
// algorithm. The last one to grow can then always finish, so leases that are half read never wait for each other.
func (b *Budget) refusal(c claim) error {
	leaseAfter := c.lease.held + c.size
	ownerAfter := c.lease.share.held + c.size
	allAfter := b.held + c.size
	small := leaseAfter <= smallLease
	if leaseAfter > b.LargestLease() {
		return ErrTooLarge
	}

	// The room is how far all leases together may grow for this claim, and half of it is the owner's share.
	sixteenth := b.size / 16
	room := b.size - 2*sixteenth
	further := min(c.further, b.LargestLease()-leaseAfter)
	if small {
		room += sixteenth
		further = 0
	}
	holdsLittle := ownerAfter <= b.size/128
	switch {
	case holdsLittle && allAfter <= room+sixteenth:
		return nil
	case holdsLittle && small && b.heldBySmall+c.size <= sixteenth:
		// Lease.Count has taken the budget past its size, which must not shut out the small leases of others.
		return nil
	case ownerAfter+further > room/2:
		return ErrCallerBusy
	case allAfter+further > room:
		return ErrOverloaded
	}
	return nil
}

// add changes what a lease holds. The caller holds b.mu.
func (b *Budget) add(l *Lease, size int64) {
	if l.held <= smallLease {
		b.heldBySmall -= l.held
	}
	l.held += size
	if l.held <= smallLease {
		b.heldBySmall += l.held
	}
	l.share.held += size
	b.held += size
}

// giveBack takes size bytes off a lease, and grants the waiting claims that then fit. The caller holds b.mu.
func (b *Budget) giveBack(l *Lease, size int64) {
	b.add(l, -size)
	b.waiting = slices.DeleteFunc(b.waiting, func(w *waiter) bool {
		if b.refusal(w.claim) != nil {
			return false
		}
		b.add(w.lease, w.size)
		close(w.granted)
		return true
	})
}
