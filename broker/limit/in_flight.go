package limit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/tools"
)

// The bounds that apply where NewInFlight is given zero.
const (
	DefaultMaxCalls         = 4096
	DefaultMaxRequestMemory = 256 << 20
)

const (
	// partyShares is how many times the share of one caller, or of one connector, goes into the whole.
	partyShares = 4
	// PairShares is how many times the share of one caller at one connector goes into the whole. That is the smallest share.
	PairShares = 8
	// smallBody is the largest request that is not metered, so that cancellations and answers always get through.
	smallBody = 4 << 10
)

// InFlight bounds the calls that are under way and the bytes of their requests, so that overload is refused at once.
// A caller or a connector gets a quarter of the whole, and one caller at one connector gets an eighth.
// So neither a noisy caller nor a slow connector takes all the room of another.
type InFlight struct {
	whole load

	mu    sync.Mutex
	taken map[party]load
	// waiting holds the calls that wait for room, oldest first.
	waiting []*waiter
}

// A party is a caller, a connector, or one caller at one connector. The zero party is everyone.
type party struct {
	caller    tools.Holder
	connector string
}

type load struct{ calls, bytes int64 }

// A claim is a load on one party, which may have one of so many equal shares of the whole.
type claim struct {
	party  party
	shares int64
	load   load
}

// A Slot is the room that a call needs for one stage of its way. The zero Slot needs none.
type Slot [2]claim

type waiter struct {
	slots []Slot
	// granted is closed once the slots have been taken for the waiter.
	granted chan struct{}
}

// NewInFlight returns bounds of so many calls and so many bytes in all.
func NewInFlight(maxCalls int, maxBytes int64) *InFlight {
	whole := load{calls: int64(cmp.Or(maxCalls, DefaultMaxCalls)), bytes: cmp.Or(maxBytes, DefaultMaxRequestMemory)}
	return &InFlight{whole: whole, taken: map[party]load{}}
}

// CallerSlot is what a call takes of its caller's share and of the whole, from its arrival to its end.
func CallerSlot(caller *policy.Caller) Slot { return callerSlot(caller, load{calls: 1}) }

func callerSlot(caller *policy.Caller, l load) Slot {
	return Slot{
		{party: party{caller: HolderOf(caller)}, shares: partyShares, load: l},
		{party: party{}, shares: 1, load: l},
	}
}

// ConnectorSlot is what a call with so many bytes of arguments takes of a connector's share while it is being sent.
func ConnectorSlot(caller *policy.Caller, connectorKey string, size int64) Slot {
	l := load{calls: 1, bytes: size}
	return Slot{
		{party: party{caller: HolderOf(caller), connector: connectorKey}, shares: PairShares, load: l},
		{party: party{connector: connectorKey}, shares: partyShares, load: l},
	}
}

// LargestCall returns the most bytes that a ConnectorSlot can ever be given.
func (f *InFlight) LargestCall() int64 { return f.whole.bytes / PairShares }

// Take takes a slot, which must then be freed. If there is no room, it returns
// memory.ErrCallerBusy where the caller's own share is full, and otherwise memory.ErrOverloaded.
func (f *InFlight) Take(slot Slot) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.checkRoom(slot); err != nil {
		return err
	}
	f.add(slot, 1)
	return nil
}

// Wait takes several slots together, as soon as there is room for them all. It holds none of them meanwhile.
// Room that is freed goes to those who wait before any new call can take it. If ctx ends first, it takes nothing.
func (f *InFlight) Wait(ctx context.Context, slots ...Slot) error {
	w := &waiter{slots: slots, granted: make(chan struct{})}
	f.mu.Lock()
	if !f.grant(w) {
		f.waiting = append(f.waiting, w)
	}
	f.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.waiting, w)
	if i < 0 { // The slots were granted just as ctx ended.
		return nil
	}
	f.waiting = slices.Delete(f.waiting, i, i+1)
	return context.Cause(ctx)
}

// Free gives a slot back.
func (f *InFlight) Free(slot Slot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(slot, -1)
	f.waiting = slices.DeleteFunc(f.waiting, f.grant)
}

// grant takes a waiter's slots if they all fit, and reports whether it did.
func (f *InFlight) grant(w *waiter) bool {
	for _, slot := range w.slots {
		if f.checkRoom(slot) != nil {
			return false
		}
	}
	for _, slot := range w.slots {
		f.add(slot, 1)
	}
	close(w.granted)
	return true
}

func (f *InFlight) checkRoom(slot Slot) error {
	for _, c := range slot {
		taken := f.taken[c.party]
		callsFit := taken.calls+c.load.calls <= max(f.whole.calls/c.shares, 1)
		bytesFit := taken.bytes+c.load.bytes <= f.whole.bytes/c.shares
		if callsFit && bytesFit {
			continue
		}
		if c.party.caller != (tools.Holder{}) {
			return memory.ErrCallerBusy
		}
		return memory.ErrOverloaded
	}
	return nil
}

// add adds a slot's loads to what is taken, or with a sign of -1 subtracts them.
func (f *InFlight) add(slot Slot, sign int64) {
	for _, c := range slot {
		taken := f.taken[c.party]
		taken.calls += sign * c.load.calls
		taken.bytes += sign * c.load.bytes
		if taken == (load{}) {
			delete(f.taken, c.party)
		} else {
			f.taken[c.party] = taken
		}
	}
}

// Meter counts a request's body as in flight, from the arrival of each byte until the result is closed.
// The size is the body's, or -1 if that is not known. Closing the result leaves the original body open.
func (f *InFlight) Meter(caller *policy.Caller, body io.Reader, size int64) io.ReadCloser {
	if size >= 0 && size <= smallBody {
		return io.NopCloser(body)
	}
	return &meteredBody{from: body, inFlight: f, caller: caller}
}

type meteredBody struct {
	from     io.Reader
	inFlight *InFlight
	caller   *policy.Caller
	held     int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if full := b.inFlight.Take(callerSlot(b.caller, load{bytes: int64(n)})); full != nil {
		return 0, fmt.Errorf("there is no room for the request: %w", full)
	}
	b.held += int64(n)
	return n, err
}

func (b *meteredBody) Close() error {
	b.inFlight.Free(callerSlot(b.caller, load{bytes: b.held}))
	b.held = 0
	return nil
}
