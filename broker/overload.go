package broker

import (
	"fmt"
	"io"
	"sync"

	"gatehouse/internal/memory"
	"gatehouse/policy"
)

// Calls in flight and the bytes of their requests are bounded, so that overload is refused at once.
// The memory that they hold is counted apart, in memory.go. A caller or a connector gets a quarter of the whole, and one caller at one
// connector an eighth, so that neither a noisy caller nor a slow connector takes all
// the room of another.

// The bounds that apply where Options leaves one at zero.
const (
	DefaultMaxCalls         = 4096
	DefaultMaxRequestMemory = 256 << 20
)

const (
	partShares = 4
	// PairShares is how many times the smallest share goes into the whole.
	PairShares = 8
	// smallBody is a size that is not metered, so that cancellations and answers always get through.
	smallBody = 4 << 10
)

// A party is a caller, a connector, one caller at one connector, or everyone.
type party struct{ user, agent, connector string }

func partyOf(c *policy.Caller) party {
	if c.User != "" {
		return party{user: c.User}
	}
	return party{user: c.Project, agent: c.Agent}
}

type load struct{ calls, bytes int64 }

// A claim is a load on one party, which may have one of so many shares of the whole.
type claim struct {
	party  party
	shares int64
	load   load
}

// A room holds what each party has in flight.
type room struct {
	whole load
	mu    sync.Mutex
	taken map[party]load
}

// take grants all the claims, or none of them and says whose room is full.
func (r *room) take(claims []claim) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range claims {
		has := r.taken[c.party]
		if has.calls+c.load.calls <= max(r.whole.calls/c.shares, 1) && has.bytes+c.load.bytes <= r.whole.bytes/c.shares {
			continue
		}
		if c.party.user != "" {
			return memory.ErrCallerBusy
		}
		return memory.ErrOverloaded
	}
	r.add(claims, 1)
	return nil
}

func (r *room) free(claims []claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(claims, -1)
}

func (r *room) add(claims []claim, sign int64) {
	for _, c := range claims {
		has := r.taken[c.party]
		has = (load{has.calls + sign*c.load.calls, has.bytes + sign*c.load.bytes})
		if has == (load{}) {
			delete(r.taken, c.party)
		} else {
			r.taken[c.party] = has
		}
	}
}

func callerClaims(caller *policy.Caller, l load) [2]claim {
	return [2]claim{{partyOf(caller), partShares, l}, {party{}, 1, l}}
}

func (c *call) connectorClaims() [2]claim {
	pair := partyOf(c.caller)
	l := load{1, int64(len(c.args))}
	pair.connector = c.connector.key
	return [2]claim{{pair, PairShares, l}, {party{connector: c.connector.key}, partShares, l}}
}

// A meteredBody is a request's body, whose bytes count as in flight from their arrival until Close.
type meteredBody struct {
	from   io.Reader
	room   *room
	caller *policy.Caller
	held   int64
}

// Meter counts a request's body, of this size or -1, as in flight until the result is closed. That leaves the original open.
func (b *Broker) Meter(caller *policy.Caller, body io.Reader, size int64) io.ReadCloser {
	if size >= 0 && size <= smallBody {
		return io.NopCloser(body)
	}
	return &meteredBody{from: body, room: &b.room, caller: caller}
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	claims := callerClaims(b.caller, load{bytes: int64(n)})
	if full := b.room.take(claims[:]); full != nil {
		return 0, fmt.Errorf("there is no room for the request: %w", full)
	}
	b.held += int64(n)
	return n, err
}

// Close gives the room back.
func (b *meteredBody) Close() error {
	claims := callerClaims(b.caller, load{bytes: b.held})
	b.room.free(claims[:])
	b.held = 0
	return nil
}
