package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// These bound what one caller can have the provider keep open between calls, over all of their accounts, clients and connectors.
// At a remote server, each session, subscription and parked call may hold a connection.
const (
	maxCallerSessions      = 256
	maxCallerSubscriptions = 512
	maxCallerParked        = 64
	// maxParkedBytes bounds the requests of a caller's parked calls together. The newest is kept whatever its size.
	maxParkedBytes = 16 << 20
	// maxSubscriptionBytes bounds the URI and the _meta that a subscription keeps.
	maxSubscriptionBytes = 16 << 10
	// maxOwnerWatched is one person's part of maxWatched.
	maxOwnerWatched = maxWatched / 4
)

// These bound how many of one person's accounts at remote servers are listed at once, in all and at one connector.
const remoteListings, remoteListingsAtConnector = 64, 8

// A share is what one holder has open. The provider's mutex guards it.
type share struct {
	// sessions are those at remote servers.
	sessions      map[*session]bool
	subscriptions int
	// parked holds the states of the calls that wait for the client's input, oldest first.
	parked  []string
	watched int
}

// changeShare lets change alter a holder's share, which is kept only while it has something in it. The caller holds p.mu.
func (p *Provider) changeShare(holder tools.Holder, change func(*share)) {
	s := p.shares[holder]
	if s == nil {
		s = &share{sessions: map[*session]bool{}}
		p.shares[holder] = s
	}
	change(s)
	if len(s.sessions)+s.subscriptions+len(s.parked)+s.watched == 0 {
		delete(p.shares, holder)
	}
}

// reserveRemote counts a new session at a remote server against its holder and its account. The caller holds p.mu.
func (p *Provider) reserveRemote(s *session, req sessionRequest) error {
	s.holder = req.holder
	if s.shared() {
		s.holder = s.target.Owner
	}
	own := p.shares[s.holder]
	if own != nil {
		fits := p.evictAmong(req, maxCallerSessions, maps.Keys(own.sessions))
		if !fits {
			return tools.NoRoom(true, fmt.Sprintf("the %d sessions that you may have are all in use", maxCallerSessions))
		}
	}
	fits := p.evictAtAccount(s.target, req, maxSessions, func(sessionKey) bool { return true })
	if !fits {
		return tools.NoRoom(false, "the account has the most sessions allowed, and all are in use")
	}
	if s.holder != (tools.Holder{}) {
		p.changeShare(s.holder, func(own *share) { own.sessions[s] = true })
	}
	return nil
}

// countSubscription counts a subscription against its caller until end is called, or refuses it.
func (p *Provider) countSubscription(call *tools.Invocation) (end func(), err error) {
	if call.Params.Size()+call.Peer.Meta.Size() > maxSubscriptionBytes {
		message := fmt.Sprintf("A subscription's URI and _meta may have %d KiB together. Send less.", maxSubscriptionBytes>>10)
		return nil, &wire.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
	}
	holder := call.Caller
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.shares[holder]
	if own != nil && own.subscriptions >= maxCallerSubscriptions {
		return nil, tools.NoRoom(true, fmt.Sprintf("you have %d subscriptions, which is the most allowed", maxCallerSubscriptions))
	}
	p.changeShare(holder, func(own *share) { own.subscriptions++ })
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changeShare(holder, func(own *share) { own.subscriptions-- })
	}, nil
}

// countWatch counts a connection that is held open to hear of changed lists until end is called, if it fits the limits.
func (p *Provider) countWatch(owner tools.Holder) (end func(), fits bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.shares[owner]
	isPersonal := owner != tools.Holder{}
	if p.watched >= maxWatched || isPersonal && own != nil && own.watched >= maxOwnerWatched {
		return nil, false
	}
	add := func(n int) {
		p.watched += n
		p.changeShare(owner, func(own *share) { own.watched += n })
	}
	add(1)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		add(-1)
	}, true
}

// keepParked files a call under its state until it is resumed or its time is up. If its
// caller then has too much parked, their oldest calls are cancelled. The caller holds p.mu.
func (p *Provider) keepParked(state string, c *parkedCall) {
	p.parked[state] = c
	p.changeShare(c.holder, func(own *share) { own.parked = append(own.parked, state) })
	own := p.shares[c.holder]
	size := 0
	for _, state := range own.parked {
		size += p.parked[state].size
	}
	for len(own.parked) > maxCallerParked || len(own.parked) > 1 && size > maxParkedBytes {
		oldest := p.takeParked(own.parked[0])
		size -= oldest.size
		oldest.cancel(context.Canceled)
	}
}

// takeParked removes and returns the call that is filed under a state, or returns nil. The caller holds p.mu.
func (p *Provider) takeParked(state string) *parkedCall {
	c := p.parked[state]
	if c == nil {
		return nil
	}
	delete(p.parked, state)
	p.changeShare(c.holder, func(own *share) {
		own.parked = slices.DeleteFunc(own.parked, func(other string) bool { return other == state })
	})
	return c
}
