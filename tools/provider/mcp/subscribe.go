package mcp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A subscription is a session's one subscription to a resource, which any number of clients may share.
type subscription struct {
	// peers is guarded by the session's mutex.
	peers []*tools.Peer
	// life ends when the downstream's subscription does.
	life context.Context
	end  context.CancelFunc
}

// subscribe tells the peer of changes to a resource until Peer.Until or the target ends.
// It returns once the downstream has agreed.
func (p *Provider) subscribe(ctx context.Context, t *tools.Target, req sessionRequest, call *tools.Invocation) error {
	uncount, err := p.countSubscription(call)
	if err != nil {
		return err
	}
	client := &subscriber{provider: p, target: t, request: req, peer: call.Peer, params: call.Params, uri: call.Params.Text("uri")}
	if err := client.join(ctx); err != nil {
		uncount()
		return err
	}
	client.request.renewal = true
	go func() {
		defer uncount()
		client.keepSubscribed()
	}()
	return nil
}

// A subscriber is one client's interest in a resource. It outlasts the sessions that serve it.
type subscriber struct {
	provider *Provider
	target   *tools.Target
	request  sessionRequest
	peer     *tools.Peer
	// params are those of the client's request, and uri is the resource that they name.
	params rawjson.Object
	uri    string

	// session and subscription are the ones that it joined last.
	session      *session
	subscription *subscription
}

func (c *subscriber) join(ctx context.Context) error {
	return c.provider.withSession(ctx, c.target, c.request, func(s *session) (err error) {
		c.session = s
		c.subscription, err = s.addSubscriber(ctx, c.uri, c.peer)
		return err
	})
}

// keepSubscribed subscribes afresh whenever the downstream forgets, until the client, the target or the provider ends.
func (c *subscriber) keepSubscribed() {
	var pause backoff
	for {
		select {
		case <-c.peer.Until.Done():
		case <-c.subscription.life.Done():
		case <-c.target.Life.Done():
		}
		c.session.removeSubscriber(c.uri, c.subscription, c.peer)
		joined := c.rejoin(&pause)
		if !joined {
			return
		}
		c.peer.Notify(wire.ResourceUpdated, c.params) // The resource may have changed meanwhile.
	}
}

// rejoin tries to join until that works or is no longer wanted, and reports whether it worked.
func (c *subscriber) rejoin(pause *backoff) bool {
	for c.provider.life.Err() == nil && c.target.Life.Err() == nil {
		stillLive := pause.wait(c.peer.Until)
		if !stillLive {
			return false
		}
		if err := c.join(c.peer.Until); err == nil {
			return true
		}
	}
	return false
}

// addSubscriber adds a peer to the session's subscription to a resource. The first peer opens it at the downstream.
func (s *session) addSubscriber(ctx context.Context, uri string, peer *tools.Peer) (*subscription, error) {
	if !s.capabilities.Object("resources").True("subscribe") {
		return nil, errNoSubscriptions()
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.mu.Lock()
	sub := s.subscriptions[uri]
	fresh := sub == nil || sub.life.Err() != nil
	if fresh {
		sub = &subscription{}
		sub.life, sub.end = context.WithCancel(s.life)
		if s.subscriptions == nil {
			s.subscriptions = map[string]*subscription{}
		}
		s.subscriptions[uri] = sub
	}
	sub.peers = append(slices.Clip(sub.peers), peer)
	s.mu.Unlock()
	if !fresh {
		return sub, nil
	}
	if err := s.openSubscription(ctx, uri, sub); err != nil {
		s.dropSubscription(uri, sub)
		return nil, err
	}
	return sub, nil
}

func errNoSubscriptions() error {
	return &wire.Error{
		Code:    jsonrpc.CodeInvalidParams,
		Message: "This resource's server does not announce changes to it. Read it again to see whether it has changed.",
	}
}

// openSubscription returns once the downstream has agreed to announce changes. An older server takes resources/subscribe
// (MCP 2025-11-25, Resources, "Subscriptions"). A modern one takes a subscriptions/listen request, which stays open (MCP
// 2026-07-28, Subscriptions, "Opening a Stream").
func (s *session) openSubscription(ctx context.Context, uri string, sub *subscription) error {
	if !s.modern() {
		_, err := s.ownRequest(ctx, wire.Subscribe, rawjson.Object{{Name: "uri", Value: rawjson.String(uri)}})
		return err
	}
	started := make(chan error, 1)
	var once sync.Once
	go func() {
		defer sub.end()
		wanted := rawjson.Object{{Name: "resourceSubscriptions", Value: rawjson.Array(rawjson.String(uri))}}
		err := s.listen(sub.life, wanted, func(agreed rawjson.Object) {
			if len(rawjson.Elements(agreed.Object("notifications").Get("resourceSubscriptions"))) == 0 {
				once.Do(func() { started <- errNoSubscriptions() })
			}
			once.Do(func() { started <- nil })
		})
		once.Do(func() { started <- errors.Join(err, errNoSubscriptions()) })
	}()
	select {
	case err := <-started:
		return err
	case <-ctx.Done():
		return tools.Interrupted(ctx)
	}
}

func (s *session) dropSubscription(uri string, sub *subscription) {
	sub.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscriptions[uri] == sub {
		delete(s.subscriptions, uri)
	}
}

// removeSubscriber undoes addSubscriber. The last peer to leave ends the subscription at the downstream.
func (s *session) removeSubscriber(uri string, sub *subscription, peer *tools.Peer) {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.mu.Lock()
	sub.peers = slices.DeleteFunc(slices.Clone(sub.peers), func(other *tools.Peer) bool { return other == peer })
	last := len(sub.peers) == 0
	s.mu.Unlock()
	if !last {
		return
	}
	if !s.modern() && sub.life.Err() == nil && !s.withdrawn() {
		ctx, cancel := context.WithTimeout(s.life, 5*time.Second)
		defer cancel()
		_, _ = s.ownRequest(ctx, wire.Unsubscribe, rawjson.Object{{Name: "uri", Value: rawjson.String(uri)}})
	}
	s.dropSubscription(uri, sub)
}

// publish passes a resource's change to those who subscribed to it, or to a URI above it.
func (s *session) publish(params rawjson.Object) {
	uri := params.Text("uri")
	var peers []*tools.Peer
	s.mu.Lock()
	for subscribed, sub := range s.subscriptions {
		if uri == subscribed || strings.HasPrefix(uri, strings.TrimSuffix(subscribed, "/")+"/") {
			peers = append(peers, sub.peers...)
		}
	}
	s.mu.Unlock()
	for _, peer := range peers {
		peer.Notify(wire.ResourceUpdated, params)
	}
}

func (s *session) subscribed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscriptions) > 0
}
