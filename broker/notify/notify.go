// Package notify posts word of held calls to Slack and to signed webhooks, and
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

// Options are the parts that a Courier works with.
type Options struct {
	Store     store.Store
	Key       *seal.Key
	Guard     *egress.Guard
	Approvals *approval.Queue
	Audit     *audit.Log
	// Projects returns the manifests in force.
	Projects func() []*manifest.Manifest
	// Link returns a request's page, and Arguments what may be shown of its call's.
	Link      func(*approval.Request) string
	Arguments func(context.Context, *approval.Request) (Arguments, error)
	Log       zerolog.Logger
}

// A Courier delivers what the receivers of every project are owed.
type Courier struct {
	opts      Options
	turns     *store.Table[turn]
	followers *query.Followers
	// busy holds the keys of the receivers that this process is working for.
	busy sync.Map
}

// New returns a courier. It does nothing until Run.
func New(opts Options) *Courier {
	return &Courier{opts: opts, turns: store.NewTable[turn](opts.Store, "receiver"), followers: query.NewFollowers(opts.Audit.Storage())}
}

// Run delivers until ctx ends. Each receiver is served apart, so a slow one delays no other.
func (c *Courier) Run(ctx context.Context) {
	var serving sync.WaitGroup
	defer serving.Wait()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	tidied := map[string]*manifest.Manifest{}
	for onTick := true; ; {
		changed := c.opts.Approvals.Changed()
		for _, m := range c.opts.Projects() {
			if onTick && tidied[m.Project] != m && c.dropCursors(ctx, m) == nil {
				tidied[m.Project] = m
			}
			for _, r := range m.Notify {
				if onTick || r.Type != manifest.AuditStream {
					c.dispatch(ctx, &serving, m, r)
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			onTick = false
		case <-tick.C:
			onTick = true
		}
	}
}

func (c *Courier) dispatch(ctx context.Context, serving *sync.WaitGroup, m *manifest.Manifest, r *manifest.Receiver) {
	key := m.Project + "/" + r.Name
	if _, taken := c.busy.LoadOrStore(key, true); taken {
		return
	}
	serving.Go(func() {
		defer c.busy.Delete(key)
		to, err := newEndpoint(m, r)
		if err != nil {
			return // Check has said why, and what it is owed waits
		}
		d := &delivery{
			Courier:  c,
			endpoint: to,
			key:      key,
			log:      c.opts.Log.With().Str("project", m.Project).Str("receiver", r.Name).Logger(),
		}
		d.settings = c.opts.Key.Digest("receiver", []byte(m.Hash), []byte(to.url), []byte(to.secret))
		for more := true; more && ctx.Err() == nil && slices.Contains(c.opts.Projects(), m); {
			more, err = d.step(ctx)
			if err != nil && ctx.Err() == nil {
				d.log.Error().Err(err).Msg("could not read or update what a receiver is owed")
			}
		}
	})
}

// Check refuses a manifest whose receivers' variables hold something unusable.
// It warns of a variable that is not set: what that receiver is owed is kept.
func Check(m *manifest.Manifest, log zerolog.Logger) (faults error) {
	for _, r := range m.Notify {
		switch _, err := newEndpoint(m, r); {
		case errors.Is(err, errUnset):
			log.Warn().Str("project", m.Project).Msgf("%s: %v, so nothing is posted to %s until a start that has it", r.Place, err, r.Name)
		case err != nil:
			faults = errors.Join(faults, fmt.Errorf("%s: %w", r.Place, err))
		}
	}
	return faults
}
