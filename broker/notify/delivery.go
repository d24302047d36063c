package notify

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/audit/query"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
)

const (
	// leaseTime is how long a process that dies in its turn keeps the others waiting. A live one extends its lease.
	leaseTime   = 5 * time.Second
	extendEvery = time.Second
	// slackInterval is Slack's limit on how often an incoming webhook may be posted to.
	slackInterval = time.Second
)

var errNotOurTurn = errors.New("another process has the turn")

// A receiverState is what the store holds for a receiver. Processes take turns at a receiver
// by compare-and-swap on it, so the receiver gets one request at a time however many there are.
type receiverState struct {
	// Turn counts the turns taken. LeasedUntil is when the latest one lapses, and is zero once it has ended.
	Turn        int64     `json:"number"`
	LeasedUntil time.Time `json:"leased,omitzero"`
	// Sent holds, for each chain of the audit log, the last record of the latest delivery.
	Sent map[string]int64 `json:"sent,omitempty"`

	// Settings is a digest of the manifest, the URL and the secret. The fields below start afresh when it changes.
	Settings string `json:"settings"`
	// Failures counts the attempts in a row that have failed.
	Failures int `json:"failures,omitzero"`
	// NotBefore is the earliest time for the next attempt.
	NotBefore time.Time `json:"resume,omitzero"`
	// Gone is set once the receiver has said that it no longer exists.
	Gone bool `json:"gone,omitzero"`
	// FollowUps holds, by [burst.key], the time until which Slack's next post about a batch is gathered.
	FollowUps map[string]time.Time `json:"follow_ups,omitempty"`
}

// ready reports whether a process may take a turn now.
func (s receiverState) ready() bool {
	now := time.Now()
	return !s.Gone && now.After(s.LeasedUntil) && now.After(s.NotBefore)
}

// A delivery is one process's work for one receiver.
type delivery struct {
	opts      *Options
	states    *store.Table[receiverState]
	followers *query.Followers
	wakeAt    func(time.Time)
	to        *endpoint
	// key names the receiver in states, and settings is what its state's Settings must be.
	key, settings string
	log           zerolog.Logger
}

// deliverNext sends the next of what the receiver has yet to get, and reports whether more could follow at once.
func (d *delivery) deliverNext(ctx context.Context) (more bool, _ error) {
	switch d.to.Type {
	case manifest.AuditStream:
		return d.streamAudit(ctx)
	case manifest.Slack:
		return d.deliverBurst(ctx)
	default:
		return d.deliverNotice(ctx)
	}
}

// readState returns the receiver's state under its present settings.
func (d *delivery) readState(ctx context.Context) (receiverState, error) {
	state, err := d.states.Get(ctx, d.key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return state, err
	}
	if state.Settings != d.settings {
		state = receiverState{Turn: state.Turn, LeasedUntil: state.LeasedUntil, Sent: state.Sent, Settings: d.settings}
	}
	return state, nil
}

// takeTurn runs attempt while no other process posts to the receiver, and stores what attempt makes of the state.
// It reports false, with no error, if another process has had a turn since the state was read.
func (d *delivery) takeTurn(ctx context.Context, state receiverState, attempt func(*receiverState) error) (taken bool, _ error) {
	lastTurn := state.Turn
	state.Turn++
	state.LeasedUntil = time.Now().Add(leaseTime)
	err := d.swapState(ctx, lastTurn, state)
	if err == nil {
		stopExtending := d.keepExtendingLease(ctx, state)
		attemptErr := attempt(&state)
		stopExtending()
		state.LeasedUntil = time.Time{}
		endErr := d.swapState(context.WithoutCancel(ctx), state.Turn, state)
		err = errors.Join(attemptErr, endErr)
	}
	if errors.Is(err, errNotOurTurn) {
		return false, nil
	}
	return err == nil, err
}

// keepExtendingLease keeps the state's turn from lapsing. Once stop has returned, it writes no more.
func (d *delivery) keepExtendingLease(ctx context.Context, state receiverState) (stop func()) {
	stopped := make(chan struct{})
	var extending sync.WaitGroup
	extending.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(extendEvery):
				state.LeasedUntil = time.Now().Add(leaseTime)
				_ = d.swapState(ctx, state.Turn, state) // At worst the turn lapses, and the post is repeated.
			}
		}
	})
	return func() {
		close(stopped)
		extending.Wait()
	}
}

// swapState stores a state if the stored one is still at the expected turn, and otherwise returns errNotOurTurn.
func (d *delivery) swapState(ctx context.Context, expectedTurn int64, state receiverState) error {
	_, err := d.states.Update(ctx, d.key, func(row *store.Row[receiverState]) error {
		if row.Value.Turn != expectedTurn {
			return errNotOurTurn
		}
		row.Value = state
		return nil
	})
	return err
}

// noteAnswered notes in state that the receiver is up.
func (d *delivery) noteAnswered(state *receiverState) {
	if state.Failures > 0 {
		d.log.Info().Msg("a receiver is answering again")
	}
	state.Failures = 0
	if d.to.Type == manifest.Slack {
		state.NotBefore = time.Now().Add(slackInterval)
	}
}

// noteFailed puts off the next attempt at the receiver. After 410 Gone,
// which is also Slack's answer for an archived channel, there is no next attempt.
func (d *delivery) noteFailed(state *receiverState, f *failure) {
	state.Gone = f.status == http.StatusGone
	if state.Gone {
		d.log.Error().Str("cause", f.cause).
			Msg("a receiver is gone: nothing is posted to it until the manifest, its URL or its secret changes")
		return
	}
	state.NotBefore = f.nextAttempt(state.Failures)
	state.Failures++
	d.log.Warn().Str("cause", f.cause).Time("next_attempt", state.NotBefore).Msg("could not post to a receiver")
}
