// Package notify posts notices of held calls to Slack and to signed webhooks, and
// streams the audit log, each at least once. All that it has yet to send is in
// the store, so any process can take over. It must not know how a call is judged or sent.
package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
)

// tickInterval is the longest that a Courier goes without looking at each receiver.
const tickInterval = time.Second

// Options are the parts that a Courier works with.
type Options struct {
	Store     store.Store
	Key       *seal.Key
	Guard     *egress.Guard
	Approvals *approval.Queue
	Audit     *audit.Log
	// Projects returns the manifests in force.
	Projects func() []*manifest.Manifest
	// Link returns the address of a request's page.
	Link func(*approval.Request) string
	// BatchLink returns the address of a batch's page.
	BatchLink func(approval.BatchID) string
	// Arguments returns what may be shown of the arguments of a request's call.
	Arguments func(context.Context, *approval.Request) (Arguments, error)
	Log       zerolog.Logger
}

// A Courier delivers the notices and audit records that the receivers of every project have yet to get.
type Courier struct {
	opts      Options
	states    *store.Table[receiverState]
	followers *query.Followers
	// busy holds the keys of the receivers that this process is working for.
	busy sync.Map
	// woken has Run look at the receivers before its next tick.
	woken chan struct{}
}

// New returns a Courier. It does nothing until Run.
func New(opts Options) *Courier {
	return &Courier{
		opts:      opts,
		states:    store.NewTable[receiverState](opts.Store, "receiver"),
		followers: query.NewFollowers(opts.Audit.Storage()),
		woken:     make(chan struct{}, 1),
	}
}

// Run delivers until ctx ends. Each receiver is served apart, so a slow one delays no other.
func (c *Courier) Run(ctx context.Context) {
	var serving sync.WaitGroup
	defer serving.Wait()
	tick := time.NewTicker(tickInterval)
	defer tick.Stop()
	// cleaned holds, by project, the latest manifest whose removed audit streams have been forgotten.
	cleaned := map[string]*manifest.Manifest{}
	// A change to the approvals sends notices at once. Audit streams wait for the tick, so that their records go in batches.
	onTick := true
	for {
		changed := c.opts.Approvals.Changed()
		for _, m := range c.opts.Projects() {
			if onTick && cleaned[m.Project] != m {
				// After a failure, the next tick tries again.
				if err := c.forgetRemovedStreams(ctx, m); err == nil {
					cleaned[m.Project] = m
				}
			}
			for _, r := range m.Notify {
				if onTick || r.Type != manifest.AuditStream {
					c.startServing(ctx, &serving, m, r)
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			onTick = false
		case <-c.woken:
			onTick = false
		case <-tick.C:
			onTick = true
		}
	}
}

// wakeAt has Run look at the receivers just after a time, unless that is past or a tick will come first.
func (c *Courier) wakeAt(at time.Time) {
	wait := time.Until(at)
	if wait < 0 || wait > tickInterval {
		return
	}
	time.AfterFunc(wait+time.Millisecond, func() {
		select {
		case c.woken <- struct{}{}:
		default:
		}
	})
}

// startServing serves a receiver in the background, unless this process is already doing so.
func (c *Courier) startServing(ctx context.Context, serving *sync.WaitGroup, m *manifest.Manifest, r *manifest.Receiver) {
	key := m.Project + "/" + r.Name
	_, alreadyServing := c.busy.LoadOrStore(key, true)
	if alreadyServing {
		return
	}
	serving.Go(func() {
		defer c.busy.Delete(key)
		c.serve(ctx, key, m, r)
	})
}

// serve delivers to a receiver until nothing more can be sent now, or its manifest is replaced.
func (c *Courier) serve(ctx context.Context, key string, m *manifest.Manifest, r *manifest.Receiver) {
	to, err := newEndpoint(m, r)
	if err != nil {
		return // Check has said why. What the receiver has yet to get stays in the store.
	}
	d := &delivery{
		opts:      &c.opts,
		states:    c.states,
		followers: c.followers,
		wakeAt:    c.wakeAt,
		to:        to,
		key:       key,
		settings:  c.opts.Key.Digest("receiver", []byte(m.Hash), []byte(to.url), []byte(to.secret)),
		log:       c.opts.Log.With().Str("project", m.Project).Str("receiver", r.Name).Logger(),
	}
	for ctx.Err() == nil && slices.Contains(c.opts.Projects(), m) {
		more, err := d.deliverNext(ctx)
		if err != nil && ctx.Err() == nil {
			d.log.Error().Err(err).Msg("could not read or update what a receiver is owed")
		}
		if !more {
			return
		}
	}
}

// Check refuses a manifest whose receivers' variables hold something unusable.
// It warns of a variable that is not set, and what that receiver has yet to get is kept for it.
func Check(m *manifest.Manifest, log zerolog.Logger) (faults error) {
	for _, r := range m.Notify {
		_, err := newEndpoint(m, r)
		switch {
		case errors.Is(err, errUnset):
			log.Warn().Str("project", m.Project).Msgf("%s: %v, so nothing is posted to %s until a start that has it", r.Place, err, r.Name)
		case err != nil:
			faults = errors.Join(faults, fmt.Errorf("%s: %w", r.Place, err))
		}
	}
	return faults
}
