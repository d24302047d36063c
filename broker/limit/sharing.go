package limit

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"gatehouse/internal/fleet"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// Each replica enforces a short limit from a bucket of its own, so that no call waits for the store. In the background
// it adds its calls to a counter in the store, and announces the counter's sum. Every replica then takes the others'
// calls out of its bucket. A bucket that goes below empty pays that back as it fills.

const (
	tallyTopic = "tally"
	// Rounds of reports are roundEvery apart, or costPerBucket for each bucket
	// in the last round if that is longer. That bounds the load on the store.
	roundEvery    = 50 * time.Millisecond
	costPerBucket = time.Millisecond
	// counterWindow is how long one counter is used before the next takes over.
	counterWindow = time.Minute
	// reportsAtOnce bounds the requests that one round has out at the store.
	reportsAtOnce = 16
)

// A bucket is what one caller, account or project has left of a short limit.
type bucket struct {
	*rate.Limiter
	// unreported counts the calls that the store has not been told of.
	unreported atomic.Int64
	// queued is set while the bucket waits for the next round.
	queued atomic.Bool

	mu sync.Mutex
	// window is when the current counter's window began, in Unix seconds.
	window int64
	// mine and theirs are the parts of that counter which have been taken out of the bucket.
	mine, theirs int64
}

// A tally is the sum of one bucket's counter, as it is announced to the other replicas.
type tally struct {
	Project, Limit, Key string
	Window, Sum         int64
}

// A report is a bucket that has calls to report, with the tally that names it.
type report struct {
	bucket *bucket
	tally  tally
}

// sharing keeps this replica's buckets in step with the other replicas'.
type sharing struct {
	store store.Store
	key   *seal.Key
	opts  RatesOptions

	mu  sync.Mutex
	due []report

	stop    context.CancelFunc
	working sync.WaitGroup
}

func startSharing(s store.Store, key *seal.Key, opts RatesOptions) *sharing {
	life, stop := context.WithCancel(context.Background())
	shared := &sharing{store: s, key: key, opts: opts, stop: stop}
	stopListening := fleet.Listen(opts.Fleet, tallyTopic, shared.takeTallies)
	shared.working.Go(func() {
		defer stopListening()
		shared.run(life)
	})
	return shared
}

func (s *sharing) close() {
	s.stop()
	s.working.Wait()
}

// noteCall notes a call for the next round. The tally names the bucket.
func (s *sharing) noteCall(from *bucket, name tally) {
	from.unreported.Add(1)
	wasQueued := from.queued.Swap(true)
	if wasQueued {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = append(s.due, report{bucket: from, tally: name})
}

func (s *sharing) run(ctx context.Context) {
	pause := roundEvery
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		s.mu.Lock()
		due := s.due
		s.due = nil
		s.mu.Unlock()
		pause = max(roundEvery, time.Duration(len(due))*costPerBucket)
		if len(due) > 0 {
			s.announce(ctx, due)
		}
	}
}

// announce adds each bucket's calls to its counter, and tells the other replicas the sums.
func (s *sharing) announce(ctx context.Context, due []report) {
	tallies := make([]tally, len(due))
	var adding errgroup.Group
	adding.SetLimit(reportsAtOnce)
	for i, r := range due {
		adding.Go(func() (err error) {
			tallies[i], err = s.add(ctx, r)
			return err
		})
	}
	if err := adding.Wait(); err != nil {
		s.opts.Log.Debug().Err(err).Msg("could not share rate limits")
	}
	s.opts.Fleet.Tell(tallyTopic, tallies)
}

// add adds a bucket's calls to its counter. If that fails, the calls count at this replica alone.
func (s *sharing) add(ctx context.Context, r report) (tally, error) {
	r.bucket.queued.Store(false)
	calls := r.bucket.unreported.Swap(0)
	if calls <= 0 { // They were all given back.
		return tally{}, nil
	}
	t := r.tally
	t.Window = time.Now().Truncate(counterWindow).Unix()
	name := s.key.Digest("limit", []byte(t.Project), []byte(t.Limit), []byte(t.Key))
	counter := "limit/" + name + "/" + strconv.FormatInt(t.Window, 10)

	// The calls are marked as ours first, since another replica may announce a sum that holds them before Add returns.
	r.bucket.settle(t, calls)
	sum, err := s.store.Add(ctx, counter, calls, 2*counterWindow)
	if err != nil {
		r.bucket.settle(t, -calls)
		return t, err
	}
	t.Sum = sum
	r.bucket.settle(t, 0)
	return t, nil
}

// takeTallies takes the sums that another replica has announced.
func (s *sharing) takeTallies(tallies []tally) bool {
	for _, t := range tallies {
		if r := s.opts.Tables(t.Project).rule(t.Limit); r != nil {
			r.bucket(t.Key).settle(t, 0)
		}
	}
	return true
}

// settle notes that this replica has added ownCalls to the counter. It then takes
// out of the bucket whatever else the tally's sum holds and has not been taken out yet.
func (b *bucket) settle(t tally, ownCalls int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.Window < b.window {
		return
	}
	if t.Window > b.window {
		b.window = t.Window
		b.mine = 0
		b.theirs = 0
	}
	b.mine += ownCalls
	unseen := t.Sum - b.mine - b.theirs
	if unseen > 0 {
		b.theirs += unseen
		b.ReserveN(time.Now(), int(min(unseen, int64(b.Burst()))))
	}
}
