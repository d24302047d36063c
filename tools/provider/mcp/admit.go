package mcp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"gatehouse/tools"
)

// These bound the sessions of one account.
const (
	// maxSessions bounds all of them at a remote server.
	maxSessions = 10_000
	// maxPerOwner bounds one client's sessions or processes. It has one for each set of capabilities that it has declared.
	maxPerOwner = 4
)

const (
	// slotTimeout is how long a call waits for a slot for its process.
	slotTimeout = 3 * time.Second
	// approvedSlotTimeout is the same for an approved call, which would have to be approved again.
	approvedSlotTimeout = time.Minute
)

// A sessionRequest says which session a call needs, and on what terms a new one may be started.
type sessionRequest struct {
	key sessionKey
	// holder is the caller whose share a new session counts against.
	holder tools.Holder
	// maxWait is how long to wait for a slot for a process.
	maxWait time.Duration
	// renewal marks a subscription that has lost its session. It ends no other session to get one,
	// or two subscriptions would end each other's for ever.
	renewal bool
}

// isLocal reports whether the target's server is a process on this machine.
func isLocal(t *tools.Target) bool { return t.Connector.Transport == "stdio" }

// admit adds a user to the requested session, which may not have opened yet. If that needs a new process and every slot is
// taken, it waits for one.
func (p *Provider) admit(ctx context.Context, t *tools.Target, req sessionRequest) (*session, error) {
	if req.key.listing && isLocal(t) {
		return p.admitListing(ctx, t, req)
	}
	var timeout <-chan time.Time
	for {
		s, changed, err := p.tryAdmit(t, req)
		if changed == nil {
			return s, err
		}
		if timeout == nil {
			timeout = time.After(req.maxWait)
		}
		select {
		case <-changed:
		case <-t.Life.Done():
		case <-timeout:
			return nil, err
		case <-ctx.Done():
			return nil, err
		}
	}
}

// tryAdmit is one attempt of admit. If it fails only because a limit on processes is reached, changed is closed when it is
// worth trying again. Otherwise changed is nil.
func (p *Provider) tryAdmit(t *tools.Target, req sessionRequest) (s *session, changed <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err = p.findOrStart(t, req)
	if err == nil {
		return s, nil, nil
	}
	_, full := errors.AsType[*tools.NoRoomError](err)
	if full && isLocal(t) {
		return nil, p.processes.nextChange(), err
	}
	return nil, nil, err
}

// admitListing starts a process to list through when it is the account's turn. The turn lasts until the process has exited.
func (p *Provider) admitListing(ctx context.Context, t *tools.Target, req sessionRequest) (*session, error) {
	endTurn, err := p.localListings.wait(ctx, t)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err := p.findOrStart(t, req)
	if err != nil || s.endTurn != nil {
		endTurn()
		return s, err
	}
	s.endTurn = endTurn
	return s, nil
}

// findOrStart adds a user to the requested session, and starts that session if there is none. The caller holds p.mu.
func (p *Provider) findOrStart(t *tools.Target, req sessionRequest) (*session, error) {
	if p.life.Err() != nil || t.Life.Err() != nil {
		return nil, tools.Fail(tools.Refused, "its account or settings have just changed, or Gatehouse is shutting down")
	}
	s := p.find(t, req.key)
	if s == nil {
		return p.start(t, req)
	}
	if s.slot != nil && s.slot.holder != req.holder {
		s.slot.holder = tools.Holder{} // Others rely on it now, so its first caller must not evict it.
	}
	s.users++
	return s, nil
}

// start opens a session for its first user, if the limits allow one. The caller holds p.mu.
func (p *Provider) start(t *tools.Target, req sessionRequest) (*session, error) {
	sameOwner := func(other sessionKey) bool { return other.owner == req.key.owner && other.listing == req.key.listing }
	fits := p.evictAtAccount(t, req, maxPerOwner, sameOwner)
	if !fits {
		return nil, tools.NoRoom(true, fmt.Sprintf("the %d sessions that one client may have there are all in use", maxPerOwner))
	}
	s := newSession(p, t, req.key)
	s.opener = req.holder
	err := p.reserve(s, req)
	if err != nil {
		s.end(err)
		return nil, err
	}
	if p.sessions[t.Key] == nil {
		p.sessions[t.Key] = map[sessionKey]*session{}
	}
	p.sessions[t.Key][req.key] = s
	s.users++
	p.running.Go(s.run)
	return s, nil
}

// reserve counts a new session against its holder, after ending another if need be. The caller holds p.mu.
func (p *Provider) reserve(s *session, req sessionRequest) error {
	switch {
	case req.key.listing:
		return nil
	case !isLocal(s.target):
		return p.reserveRemote(s, req)
	}
	replaced, err := p.processes.findSlot(s.target, req)
	if err != nil {
		return err
	}
	if replaced != nil && replaced.session.life.Err() == nil {
		p.evictions.Add(1)
		p.opts.Log.Debug().Str("connector", replaced.session.target.Connector.Slug).Msg("ended an idle process to make room")
		p.retireLocked(replaced.session)
	}
	p.processes.add(s, req.holder, replaced)
	return nil
}

// evictAtAccount is evictAmong for those of an account's sessions whose keys count.
func (p *Provider) evictAtAccount(t *tools.Target, req sessionRequest, limit int, counts func(sessionKey) bool) bool {
	return p.evictAmong(req, limit, func(yield func(*session) bool) {
		for key, s := range p.sessions[t.Key] {
			if counts(key) && !yield(s) {
				return
			}
		}
	})
}

// evictAmong reports whether one more session fits beside these within the limit. At the limit, it retires the least needed
// idle session to make it fit. The caller holds p.mu.
func (p *Provider) evictAmong(req sessionRequest, limit int, sessions iter.Seq[*session]) bool {
	count := 0
	for range sessions {
		count++
	}
	if count < limit {
		return true
	}
	var evicted *session
	for s := range sessions {
		if s.users == 0 && (evicted == nil || s.lessNeededThan(evicted)) {
			evicted = s
		}
	}
	if evicted == nil || req.renewal {
		return false
	}
	p.retireLocked(evicted)
	return true
}

// lessNeededThan orders idle sessions: those without subscriptions come first, and then the least recently used.
func (s *session) lessNeededThan(other *session) bool {
	subscribed := s.subscribed()
	if subscribed != other.subscribed() {
		return !subscribed
	}
	return s.lastUsed.Before(other.lastUsed)
}
