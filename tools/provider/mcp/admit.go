package mcp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"gatehouse/tools"
)

// An account has at most maxSessions at a remote server. One client has at most maxPerOwner sessions or processes
// for one account, one for each set of capabilities that it has declared.
const maxSessions, maxPerOwner = 10_000, 4

const (
	// roomPatience is how long a call waits for room for its process.
	roomPatience = 3 * time.Second
	// approvedPatience is the same for an approved call, which would have to be approved again.
	approvedPatience = time.Minute
)

// A demand is a request for a session.
type demand struct {
	key sessionKey
	// holder is the caller whose share a new session comes out of.
	holder tools.Holder
	// patience is how long to wait for room for a process.
	patience time.Duration
	// renewal marks a subscription that has lost its session. It ends no other session to get one,
	// or two subscriptions would end each other's for ever.
	renewal bool
}

func isLocal(t *tools.Target) bool { return t.Connector.Transport == "stdio" }

// admit adds a user to the demand's session. If that needs a process and there is no room, it waits for some.
func (p *Provider) admit(ctx context.Context, t *tools.Target, d demand) (*session, error) {
	if d.key.listing && isLocal(t) {
		return p.admitListing(ctx, t, d)
	}
	var patience <-chan time.Time
	for {
		s, changed, err := p.tryEnter(t, d)
		if changed == nil {
			return s, err
		}
		if patience == nil {
			patience = time.After(d.patience)
		}
		select {
		case <-changed:
		case <-t.Life.Done():
		case <-patience:
			return nil, err
		case <-ctx.Done():
			return nil, err
		}
	}
}

// tryEnter is enter. If only room for a process is lacking, changed says when to try again.
func (p *Provider) tryEnter(t *tools.Target, d demand) (s *session, changed <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err = p.enter(t, d)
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
func (p *Provider) admitListing(ctx context.Context, t *tools.Target, d demand) (*session, error) {
	endTurn, err := p.localListings.wait(ctx, t)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err := p.enter(t, d)
	if err != nil || s.endTurn != nil {
		endTurn()
		return s, err
	}
	s.endTurn = endTurn
	return s, nil
}

// enter adds a user to the demand's session, starting one if there is room. The caller holds p.mu.
func (p *Provider) enter(t *tools.Target, d demand) (*session, error) {
	if p.life.Err() != nil || t.Life.Err() != nil {
		return nil, tools.Fail(tools.Refused, "its account or settings have just changed, or Gatehouse is shutting down")
	}
	s := p.find(t, d.key)
	if s == nil {
		return p.start(t, d)
	}
	if s.slot != nil && s.slot.holder != d.holder {
		s.slot.holder = tools.Holder{} // Others rely on it now, so its first caller's demand must not end it.
	}
	s.users++
	return s, nil
}

// start opens a session for its first user, if there is room for it. The caller holds p.mu.
func (p *Provider) start(t *tools.Target, d demand) (*session, error) {
	sameOwner := func(other sessionKey) bool { return other.owner == d.key.owner && other.listing == d.key.listing }
	if !p.makeRoom(t, d, maxPerOwner, sameOwner) {
		return nil, tools.NoRoom(true, fmt.Sprintf("the %d sessions that one client may have there are all in use", maxPerOwner))
	}
	s := newSession(p, t, d.key)
	s.opener = d.holder
	err := p.place(s, d)
	if err != nil {
		s.end(err)
		return nil, err
	}
	if p.sessions[t.Key] == nil {
		p.sessions[t.Key] = map[sessionKey]*session{}
	}
	p.sessions[t.Key][d.key] = s
	s.users++
	p.running.Go(s.run)
	return s, nil
}

// place counts a new session against its holder, after ending another if need be. The caller holds p.mu.
func (p *Provider) place(s *session, d demand) error {
	switch {
	case d.key.listing:
		return nil
	case !isLocal(s.target):
		return p.placeRemote(s, d)
	}
	replaced, err := p.processes.findRoom(s.target, d)
	if err != nil {
		return err
	}
	if replaced != nil && replaced.session.life.Err() == nil {
		p.evictions.Add(1)
		p.opts.Log.Debug().Str("connector", replaced.session.target.Connector.Slug).Msg("ended an idle process to make room")
		p.retire(replaced.session)
	}
	p.processes.add(s, d.holder, replaced)
	return nil
}

// makeRoom reports whether the account's sessions that count number fewer than limit, after
// retiring the least needed of them if need be.
func (p *Provider) makeRoom(t *tools.Target, d demand, limit int, counts func(sessionKey) bool) bool {
	return p.makeRoomAmong(d, limit, func(yield func(*session) bool) {
		for key, s := range p.sessions[t.Key] {
			if counts(key) && !yield(s) {
				return
			}
		}
	})
}

func (p *Provider) makeRoomAmong(d demand, limit int, sessions iter.Seq[*session]) bool {
	count := 0
	for range sessions {
		count++
	}
	if count < limit {
		return true
	}
	var spare *session
	for s := range sessions {
		if s.users == 0 && (spare == nil || s.lessNeededThan(spare)) {
			spare = s
		}
	}
	if spare == nil || d.renewal {
		return false
	}
	p.retire(spare)
	return true
}

// lessNeededThan orders idle sessions: those without subscriptions come first, and then the least recently used.
func (s *session) lessNeededThan(other *session) bool {
	subscribed := s.subscribed()
	if subscribed != other.subscribed() {
		return !subscribed
	}
	return s.used.Before(other.used)
}
