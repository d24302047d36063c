package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/store"
)

const (
	// Kind is the kind of the records that hold passes. Backups leave it out, so that a restore ends every pass.
	Kind = "pass"
	// lateEnd is how long after its time a pass's record stays, for a server that was down then to record its end.
	lateEnd = 7 * 24 * time.Hour
)

// A Set holds the passes of every project on a server. It does not check who is asking.
type Set struct {
	store  store.Store
	audit  *audit.Log
	passes *store.Mirror[Pass]

	mu sync.RWMutex
	// byClient holds the passes by the id of their token, and then by their own.
	byClient map[string]map[string]*Live
}

// A Live is a pass with the count of its calls.
type Live struct {
	*Pass
	counter counter
}

// Open loads the passes, and follows changes to them until Close.
func Open(ctx context.Context, s store.Store, log *audit.Log) (*Set, error) {
	passes, err := store.NewMirror[Pass](ctx, s, Kind)
	if err != nil {
		return nil, fmt.Errorf("loading passes: %w", err)
	}
	set := &Set{store: s, audit: log, passes: passes, byClient: map[string]map[string]*Live{}}
	passes.Observe(func(_ string, old, now *Pass) {
		if now == nil {
			set.follow(old)
		} else {
			set.follow(now)
		}
	})
	for _, p := range passes.All() {
		set.follow(p)
	}
	return set, nil
}

// follow adds a pass to the index or removes it, by whether the mirror has it now.
func (s *Set) follow(p *Pass) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := p.Caller.TokenID
	if _, exists := s.passes.Lookup(p.ID); !exists {
		delete(s.byClient[token], p.ID)
		if len(s.byClient[token]) == 0 {
			delete(s.byClient, token)
		}
		return
	}
	if s.byClient[token] == nil {
		s.byClient[token] = map[string]*Live{}
	}
	if s.byClient[token][p.ID] == nil {
		s.byClient[token][p.ID] = &Live{Pass: p, counter: counter{store: s.store, log: "pass/" + p.ID}}
	}
}

// Close stops following the store.
func (s *Set) Close() { s.passes.Close() }

// Give records a pass, and then stores it.
func (s *Set) Give(ctx context.Context, p Pass) error {
	detail := p.detail()
	detail["expires_at"] = p.Expires.UTC().Format(time.RFC3339)
	if len(p.Hosts) > 0 {
		detail["hosts"] = strings.Join(p.Hosts, " ")
	}
	for i, fixed := range p.Fixed {
		detail[fmt.Sprint("fixed_", i+1)] = fixed.Shown
	}
	if err := s.audit.EventAhead(
		ctx,
		audit.Event{Kind: "pass_given", Project: p.Project, Actor: p.GivenBy.Name, Detail: detail},
	); err != nil {
		return err
	}
	return s.passes.Create(ctx, p.ID, p, p.Expires.Add(lateEnd))
}

func (p *Pass) detail() map[string]string {
	return map[string]string{"pass": p.ID, "action": p.Action, "for": p.Caller.Name(), "client": p.Caller.Client}
}

// For returns, without I/O, a token's passes for an action that may still cover a call.
func (s *Set) For(tokenID, action string) (found []*Live) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.byClient[tokenID] {
		if p.Action == action && p.whyOver() == "" {
			found = append(found, p)
		}
	}
	return found
}

// All returns every pass, newest first, without I/O. Some may be over, and not yet removed.
func (s *Set) All() (all []*Live) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, passes := range s.byClient {
		for _, p := range passes {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b *Live) int {
		if order := b.Created.Compare(a.Created); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
	return all
}

// CatchUp returns once the set has the passes that other replicas have stored so far.
func (s *Set) CatchUp(ctx context.Context) error { return s.passes.CatchUp(ctx) }

// Spend counts one call against the pass, and reports false if it covers no more.
// The count is on disk only after the store's next Sync, which must come before the call is sent.
func (p *Live) Spend(ctx context.Context) (bool, error) {
	if p.whyOver() != "" {
		return false, nil
	}
	return p.counter.spend(ctx)
}

// CallsLeft reads how many more calls the pass covers. It is 0 for a pass that is over.
func (p *Live) CallsLeft(ctx context.Context) (int, error) {
	if err := p.counter.catchUp(ctx); err != nil || p.whyOver() != "" {
		return 0, err
	}
	return MaxCalls - int(p.counter.last.Load()), nil
}

// whyOver is "" unless the pass is known to cover no more calls.
func (p *Live) whyOver() string {
	switch {
	case !time.Now().Before(p.Expires):
		return "its time ran out"
	case p.counter.ended.Load():
		return "it was ended"
	case p.counter.exhausted():
		return "its calls ran out"
	}
	return ""
}

// End ends a pass at every replica at once, and records why. The actor is "" where nobody asked for that.
func (s *Set) End(ctx context.Context, p *Live, actor, why string) error {
	ctx = store.WithNeed(context.WithoutCancel(ctx), store.Urgent)
	if err := p.counter.end(ctx); err != nil {
		return err
	}
	_, err := s.passes.Take(ctx, p.ID)
	if errors.Is(err, store.ErrNotFound) { // Someone else has taken it, and records its end.
		return nil
	}
	if err != nil {
		return err
	}
	detail := p.detail()
	detail["why"] = why
	s.audit.EventOrLog(audit.Event{Kind: "pass_ended", Project: p.Project, Actor: actor, Detail: detail})
	_ = s.store.Trim(ctx, p.counter.log, p.counter.last.Load()) // At worst a few bytes stay behind.
	return nil
}

// Sweep removes the passes whose time or calls have run out, and those whose End was interrupted.
func (s *Set) Sweep(ctx context.Context) (err error) {
	for _, p := range s.All() {
		if why := p.whyOver(); why != "" {
			err = errors.Join(err, s.End(ctx, p, "", why))
		}
	}
	return err
}
