// Package mcp is the provider for downstream MCP servers, over Streamable HTTP,
// HTTP with SSE, and stdio. It speaks every protocol revision, each hop on its
// own, and takes results raw at the transport. It knows nothing of callers or rules.
package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/sandbox"
	"gatehouse/tools"
)

// Options configure a Provider. The zero value works.
type Options struct {
	// Version is Gatehouse's own, which downstreams are told.
	Version string
	// Idle is how long an unused session or process is kept. Zero means 15 minutes.
	Idle time.Duration
	// Sandbox starts the stdio servers, and is closed after the Provider. Nil means that they have none.
	Sandbox *sandbox.Sandbox
	// MaxProcesses bounds the stdio servers that run at once. Zero means DefaultMaxProcesses.
	MaxProcesses int
	// MaxCallerProcesses bounds those of one caller. Zero means a quarter of MaxProcesses.
	MaxCallerProcesses int
	Log                zerolog.Logger
}

// maxWatched bounds the connections that are held open only to hear of changed
// lists. Further accounts rely on the refresh timer.
const maxWatched = 128

// A Provider keeps the sessions with downstream servers.
type Provider struct {
	opts       Options
	clientInfo jsontext.Value
	stop       context.CancelFunc
	life       context.Context
	running    sync.WaitGroup

	localListings, remoteListings *turns
	processCount, evictions       atomic.Int64

	mu        sync.Mutex
	sessions  map[string]map[sessionKey]*session // by Target.Key
	parked    map[string]*parkedCall
	processes processTable
	shares    map[tools.Holder]*share
	// watched counts the connections that maxWatched bounds.
	watched int
}

// A sessionKey tells apart the sessions of one account. The older revisions
// settle a client's capabilities at the handshake, so they are part of it.
type sessionKey struct {
	owner        string
	capabilities string
	// listing marks the session that catalogues are read through. It belongs to no caller.
	listing bool
}

// New returns a Provider, which must be closed.
func New(opts Options) *Provider {
	if opts.Idle == 0 {
		opts.Idle = 15 * time.Minute
	}
	forCalls, forListings := processLimits(opts)
	if opts.Sandbox == nil {
		opts.Sandbox = sandbox.None()
	}
	p := &Provider{
		opts:       opts,
		clientInfo: rawjson.Marshal(map[string]string{"name": "gatehouse", "version": opts.Version}),
		sessions:   map[string]map[sessionKey]*session{},
		parked:     map[string]*parkedCall{},
		processes:  processTable{limits: forCalls, slots: map[*slot]bool{}},
		shares:     map[tools.Holder]*share{},

		localListings:  newTurns(forListings),
		remoteListings: newTurns(limits{connector: remoteListingsAtConnector, caller: remoteListings}),
	}
	p.life, p.stop = context.WithCancel(context.Background())
	p.running.Go(p.reapIdle)
	return p
}

// Close implements tools.Provider.
func (p *Provider) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}

// use calls f with an open session, and once more with a new one if that was stale.
func (p *Provider) use(ctx context.Context, t *tools.Target, d demand, f func(*session) error) error {
	first, err := p.acquire(ctx, t, d)
	if err != nil {
		return err
	}
	err = f(first)
	stale := errors.Is(err, errStale)
	suspect := errors.Is(err, errSuspect)
	p.release(first, stale || suspect)
	if !stale && !suspect {
		return err
	}
	second, opening := p.acquire(ctx, t, d)
	if opening != nil && suspect {
		return err
	}
	if opening != nil {
		return opening
	}
	if stale || second.dialect() != first.dialect() {
		err = f(second)
	}
	p.release(second, errors.Is(err, errStale))
	return err
}

// acquire returns the demand's session, opening it if need be. It must be released.
func (p *Provider) acquire(ctx context.Context, t *tools.Target, d demand) (*session, error) {
	s, err := p.admit(ctx, t, d)
	if err != nil {
		return nil, err
	}

	select {
	case <-s.ready:
	case <-ctx.Done():
		p.release(s, d.key.listing && isLocal(t)) // An unused listing process would keep its turn.
		return nil, tools.Fail(tools.Refused, "it did not finish connecting: %w", context.Cause(ctx))
	}
	if s.openErr != nil {
		p.release(s, true)
		return nil, tools.OpenError{Err: s.openErr}
	}
	return s, nil
}

// find returns a live session for the key. A process holds state that its caller
// relies on, so a call that gives no input, such as an approved one, joins
// whichever process that caller has.
func (p *Provider) find(t *tools.Target, key sessionKey) *session {
	if s := p.sessions[t.Key][key]; s != nil && s.life.Err() == nil {
		return s
	}
	if t.Connector.Transport != "stdio" || key.capabilities != "" || key.listing {
		return nil
	}
	var latest *session
	for other, s := range p.sessions[t.Key] {
		if other.owner == key.owner && !other.listing && s.life.Err() == nil && (latest == nil || s.used.After(latest.used)) {
			latest = s
		}
	}
	return latest
}

func (p *Provider) release(s *session, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.used = time.Now()
	if retire || s.retired {
		p.retire(s)
	}
	if s.slot != nil && s.users == 0 {
		p.processes.wake()
	}
}

// abandon is retire for a caller that does not hold p.mu.
func (p *Provider) abandon(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retire(s)
}

// retire takes a session out of use, and ends it once its last call is back. The caller holds p.mu.
func (p *Provider) retire(s *session) {
	s.retired = true
	if ofTarget := p.sessions[s.target.Key]; ofTarget[s.key] == s {
		delete(ofTarget, s.key)
		if len(ofTarget) == 0 {
			delete(p.sessions, s.target.Key)
		}
	}
	if s.holder != (tools.Holder{}) {
		p.changeShare(s.holder, func(own *share) { delete(own.sessions, s) })
	}
	if s.users == 0 {
		s.end(errStale)
	}
}

func (p *Provider) reapIdle() {
	tick := time.NewTicker(max(p.opts.Idle/4, time.Millisecond))
	defer tick.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-tick.C:
		}
		p.mu.Lock()
		for _, ofTarget := range p.sessions {
			for _, s := range ofTarget {
				if s.users == 0 && time.Since(s.used) > p.opts.Idle && !s.subscribed() {
					p.retire(s)
				}
			}
		}
		p.mu.Unlock()
	}
}
