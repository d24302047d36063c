// Package inbox is where held calls meet people. It says who may see and decide a request, lists requests,
// ends the ones that are denied, withdrawn or expired, and has notices of them posted.
// It also says who has a say in a pass. It must not know how a call is judged or sent: approving one is the broker's job.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/broker/approval"
	"gatehouse/broker/limit"
	"gatehouse/broker/pass"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// DefaultMaxPending applies where Limits leaves MaxPending at zero.
const DefaultMaxPending = 100

// The reasons that are recorded for a request that ended without running.
const (
	ReasonDenied    = "approval_denied"
	ReasonExpired   = "approval_expired"
	ReasonCancelled = "approval_cancelled"
)

// Limits bound what one caller may have in the inbox. A zero means the default.
type Limits struct {
	// MaxPending bounds the requests that wait for a decision.
	MaxPending int
	// MaxHeld bounds the bytes of held calls and of their results.
	MaxHeld int64
	// MaxWaits bounds the open waits for a request to end.
	MaxWaits int
}

// Options are the parts that an Inbox works with, and its settings.
type Options struct {
	Projects *project.Set
	// Pool knows the credentials that must be masked in notes and notices.
	Pool   *project.Pool
	Audit  *audit.Log
	Guard  *egress.Guard
	Memory limit.Memory
	// Current returns a caller as they are now, or false if they have lost their access.
	Current func(*policy.Caller) (*policy.Caller, bool)
	// HasPasskey reports, without I/O, whether a person still has the passkey with this id.
	HasPasskey func(user, id string) bool
	Log        zerolog.Logger

	// PublicURL starts the link to each request's page.
	PublicURL string
	Limits    Limits
	// Alone is set where no other replica can share the store.
	Alone bool
}

// An Inbox holds the requests of every project on a server.
type Inbox struct {
	// Queue stores the requests. It does not check who is asking, so only the broker uses it directly.
	Queue *approval.Queue
	// Passes stores the passes. The same goes for it.
	Passes *pass.Set

	opts    Options
	stop    context.CancelFunc
	working sync.WaitGroup
}

// Open loads the requests, and starts to expire them and to post notices. The Inbox must be closed.
func Open(ctx context.Context, s store.Store, key *seal.Key, opts Options) (*Inbox, error) {
	opts.Limits.MaxPending = cmp.Or(opts.Limits.MaxPending, DefaultMaxPending)
	opts.Limits.MaxHeld = cmp.Or(opts.Limits.MaxHeld, approval.DefaultMaxBytes)
	opts.Limits.MaxWaits = cmp.Or(opts.Limits.MaxWaits, approval.DefaultMaxWaits)
	in := &Inbox{opts: opts}
	queue, err := approval.Open(ctx, s, key, approval.Options{
		MaxPending: opts.Limits.MaxPending,
		MaxBytes:   opts.Limits.MaxHeld,
		MaxWaits:   opts.Limits.MaxWaits,
		Ended:      in.recordEnd,
		ValidVotes: in.validVotes,
		Receivers:  in.receiversOf,
	})
	if err != nil {
		return nil, fmt.Errorf("loading approvals: %w", err)
	}
	in.Queue = queue
	// Where there are replicas, a running request may be another's, so it is left until its deadline.
	if opts.Alone {
		if err := queue.AbandonRunning(ctx); err != nil {
			queue.Close()
			return nil, fmt.Errorf("ending the approved calls that a crash interrupted: %w", err)
		}
	}

	in.Passes, err = pass.Open(ctx, s, opts.Audit)
	if err != nil {
		queue.Close()
		return nil, err
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	in.stop = stop
	in.working.Go(func() { in.expire(life) })
	in.working.Go(func() { in.postNotices(life, s, key) })
	return in, nil
}

// Close stops the Inbox's background work.
func (in *Inbox) Close() {
	in.stop()
	in.working.Wait()
	in.Queue.Close()
	in.Passes.Close()
}

// Limits returns the limits that are in force.
func (in *Inbox) Limits() Limits { return in.opts.Limits }

// HasPasskey reports whether a person still has the passkey with this id.
func (in *Inbox) HasPasskey(user, id string) bool { return in.opts.HasPasskey(user, id) }

// URL returns the address of a request's page.
func (in *Inbox) URL(r *approval.Request) string { return in.opts.PublicURL + "/approvals/" + r.ID }

// BatchURL returns the address of the page that shows all the pending requests of one client.
func (in *Inbox) BatchURL(batch approval.BatchID) string {
	return in.opts.PublicURL + "/approvals/batch/" + string(batch)
}

// PendingCount counts the requests that wait for a person, in every project.
func (in *Inbox) PendingCount() int { return len(in.Queue.Pending()) }

// expire ends the requests and the passes whose time is up, once a second, until ctx ends.
func (in *Inbox) expire(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		err := errors.Join(in.Queue.Sweep(ctx), in.Passes.Sweep(ctx))
		if err != nil && ctx.Err() == nil {
			in.opts.Log.Error().Err(err).Msg("could not expire approvals")
		}
	}
}

// recordEnd writes the outcome of a request that ended without a result. The broker records those that have one.
func (in *Inbox) recordEnd(r *approval.Request) error {
	outcome := audit.Outcome{ExecutionID: r.ID, Project: r.Project, Status: r.Status, ApprovedBy: r.ApprovedBy(), DeniedBy: r.DeniedBy}
	outcome.ApprovedAt = r.LastVoted()
	outcome.Confirmed = r.Confirmed()
	switch r.Status {
	case callstatus.Denied:
		outcome.Note = r.Note
		outcome.Reason = ReasonDenied
	case callstatus.Expired:
		outcome.Reason = ReasonExpired
	case callstatus.Cancelled:
		outcome.Reason = ReasonCancelled + ": " + r.Note
	}
	return in.opts.Audit.FinishDurably(outcome)
}
