package notify

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
)

const (
	// lease is how long a process that dies in its turn keeps the others waiting. A live one extends it.
	lease       = 5 * time.Second
	extendEvery = time.Second
	// The wait after a failure doubles from firstWait to longestWait. A receiver may ask for up to longestAsked.
	firstWait, longestWait, longestAsked = time.Second, 5 * time.Minute, time.Hour
	// slackPace is Slack's limit on an incoming webhook.
	slackPace = time.Second
)

var errNotOurTurn = errors.New("another process has the turn")

// A turn is what the store holds for a receiver. Processes take turns by
// compare-and-swap, so it gets one request at a time however many there are.
type turn struct {
	// Number counts the turns taken. Leased is when the latest lapses, if it has not been ended.
	Number int64     `json:"number"`
	Leased time.Time `json:"leased,omitzero"`
	// Sent holds, by chain, the last audit record of the latest delivery.
	Sent map[string]int64 `json:"sent,omitempty"`

	// The rest holds for as long as the manifest, URL and secret are those that Settings digests.
	Settings string    `json:"settings"`
	Failures int       `json:"failures,omitzero"`
	Resume   time.Time `json:"resume,omitzero"`
	Gone     bool      `json:"gone,omitzero"`
}

// A delivery is the work for one receiver.
type delivery struct {
	*Courier
	*endpoint
	key, settings string
	log           zerolog.Logger
}

// step makes at most one attempt, and reports whether another could follow at once.
func (d *delivery) step(ctx context.Context) (more bool, _ error) {
	if d.Type == manifest.AuditStream {
		return d.streamAudit(ctx)
	}
	return d.deliverNotice(ctx)
}

// nextTurn returns the receiver's state, and whether a turn can be taken now.
func (d *delivery) nextTurn(ctx context.Context) (t turn, open bool, err error) {
	t, err = d.turns.Get(ctx, d.key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return t, false, err
	}
	if t.Settings != d.settings {
		t = turn{Number: t.Number, Leased: t.Leased, Sent: t.Sent, Settings: d.settings}
	}
	now := time.Now()
	return t, !t.Gone && now.After(t.Leased) && now.After(t.Resume), nil
}

// take runs attempt as the turn after t and stores what it makes of the state,
// unless another process has had a turn since t was read. It reports whether it did.
func (d *delivery) take(ctx context.Context, t turn, attempt func(*turn) error) (bool, error) {
	t.Number = t.Number + 1
	t.Leased = time.Now().Add(lease)
	err := d.swap(ctx, t.Number-1, t)
	if err == nil {
		stopExtending := d.extend(ctx, t)
		failed := attempt(&t)
		stopExtending()
		t.Leased = time.Time{}
		err = errors.Join(failed, d.swap(context.WithoutCancel(ctx), t.Number, t))
	}
	if errors.Is(err, errNotOurTurn) {
		return false, nil
	}
	return err == nil, err
}

// extend keeps the turn t from lapsing. Once stop has returned, it writes no more.
func (d *delivery) extend(ctx context.Context, t turn) (stop func()) {
	stopped := make(chan struct{})
	var extending sync.WaitGroup
	extending.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(extendEvery):
				t.Leased = time.Now().Add(lease)
				_ = d.swap(ctx, t.Number, t) // At worst the turn lapses, and the post is repeated.
			}
		}
	})
	return func() {
		close(stopped)
		extending.Wait()
	}
}

func (d *delivery) swap(ctx context.Context, number int64, t turn) error {
	_, err := d.turns.Update(ctx, d.key, func(row *store.Row[turn]) error {
		if row.Value.Number != number {
			return errNotOurTurn
		}
		row.Value = t
		return nil
	})
	return err
}

// answered notes that the receiver is there.
func (d *delivery) answered(t *turn) {
	if t.Failures > 0 {
		d.log.Info().Msg("a receiver is answering again")
	}
	t.Failures = 0
	if d.Type == manifest.Slack {
		t.Resume = time.Now().Add(slackPace)
	}
}

// failed rests the receiver. After 410 Gone, which is also Slack's answer for an archived channel, it stops.
func (d *delivery) failed(t *turn, f *failure) {
	t.Gone = f.status == http.StatusGone
	if t.Gone {
		d.log.Error().Str(
			"cause",
			f.cause,
		).Msg(
			"a receiver is gone: nothing is posted to it until the manifest, its URL or its secret changes",
		)
		return
	}
	t.Failures, t.Resume = t.Failures+1, f.nextAttempt(t.Failures)
	d.log.Warn().Str("cause", f.cause).Time("next_attempt", t.Resume).Msg("could not post to a receiver")
}

// nextAttempt is when to try again, given the number of failures before this one.
func (f *failure) nextAttempt(earlier int) time.Time {
	wait := min(firstWait<<min(earlier, 20), longestWait)
	wait -= rand.N(wait / 4) //nolint:gosec // jitter
	return time.Now().Add(max(wait, min(f.retryAfter, longestAsked)))
}
