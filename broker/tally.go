package broker

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// Each replica enforces a short limit from a bucket of its own. In the background it adds
// what it drew to a counter in the store and announces the sum, and every replica
// takes out of its bucket what the others drew. An overdraft is paid back as the bucket fills.

const (
	tallyTopic = "tally"
	// Rounds are tallyEvery apart, or tallyCost for each bucket in the last, which bounds the store's load.
	tallyEvery = 50 * time.Millisecond
	tallyCost  = time.Millisecond
	// tallyWindow is how long one counter is used.
	tallyWindow = time.Minute
	tallyWidth  = 16
)

// A bucket is what one caller, account or project has left of a limit.
type bucket struct {
	*rate.Limiter
	// unreported counts the calls that the store has not been told of.
	unreported atomic.Int64
	// queued is set while the bucket waits for the next round.
	queued atomic.Bool

	mu sync.Mutex
	// mine and theirs are the parts of the window's counter that have been taken out.
	window, mine, theirs int64
}

// A tally is a counter's sum.
type tally struct {
	Project, Limit, Key string
	Window, Sum         int64
}

// An overdue bucket has calls to report.
type overdue struct {
	*bucket
	tally
}

// drew notes a call for the next round.
func (b *Broker) drew(p *project, l *rateLimit, key string, from *bucket) {
	from.unreported.Add(1)
	if !from.queued.Swap(true) {
		b.overdue.Lock()
		defer b.overdue.Unlock()
		b.overdue.list = append(b.overdue.list, overdue{from, tally{Project: p.Project, Limit: l.identity, Key: key}})
	}
}

func (b *Broker) reconcile() {
	for pause := tallyEvery; ; {
		select {
		case <-b.life.Done():
			return
		case <-time.After(pause):
		}
		b.overdue.Lock()
		due := b.overdue.list
		b.overdue.list = nil
		b.overdue.Unlock()
		pause = max(tallyEvery, time.Duration(len(due))*tallyCost)
		if due == nil {
			continue
		}
		tallies := make([]tally, len(due))
		var reports errgroup.Group
		reports.SetLimit(tallyWidth)
		for i, o := range due {
			reports.Go(func() (err error) { tallies[i], err = b.share(o); return err })
		}
		if err := reports.Wait(); err != nil {
			b.opts.Log.Debug().Err(err).Msg("could not share rate limits")
		}
		b.opts.Fleet.Tell(tallyTopic, tallies)
	}
}

// share adds a bucket's calls to its counter. If that fails, they count at this replica alone.
func (b *Broker) share(o overdue) (_ tally, err error) {
	o.queued.Store(false)
	t := o.tally
	n := o.unreported.Swap(0)
	if n <= 0 {
		return tally{}, nil // its calls were all given back
	}
	t.Window = time.Now().Truncate(tallyWindow).Unix()
	counter := "limit/" + b.key.Digest("limit", []byte(t.Project), []byte(t.Limit), []byte(t.Key)) + "/" + strconv.FormatInt(t.Window, 10)
	o.settle(t, n) // first, since another replica's sum may hold them before Add returns
	if t.Sum, err = b.store.Add(b.life, counter, n, 2*tallyWindow); err != nil {
		n = -n
	} else {
		n = 0
	}
	o.settle(t, n)
	return t, err
}

// settle notes that this replica has n more of the counter, and takes out what the sum shows the others to have drawn.
func (k *bucket) settle(t tally, n int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t.Window < k.window {
		return
	}
	if t.Window > k.window {
		k.window = t.Window
		k.mine = 0
		k.theirs = 0
	}
	k.mine += n
	if news := t.Sum - k.mine - k.theirs; news > 0 {
		k.theirs += news
		k.ReserveN(time.Now(), int(min(news, int64(k.Burst()))))
	}
}

func (b *Broker) takeTallies(tallies []tally) bool {
	all := b.projects.Load()
	for _, t := range tallies {
		p := all.named(t.Project)
		if p == nil {
			continue
		}
		if i := slices.IndexFunc(p.limits, func(l *rateLimit) bool { return l.identity == t.Limit }); i >= 0 {
			p.limits[i].bucket(t.Key).settle(t, 0)
		}
	}
	return true
}
