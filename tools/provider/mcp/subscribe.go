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

// A topic is a session's one subscription to a resource, and whoever hears of it.
type topic struct {
	peers []*tools.Peer
	// life ends when the downstream's subscription does.
	life context.Context
	end  context.CancelFunc
}

// subscribe tells the peer of changes to a resource until Peer.Until or the target ends,
// subscribing afresh whenever the downstream forgets.
func (p *Provider) subscribe(ctx context.Context, t *tools.Target, d demand, call *tools.Invocation) error {
	uncount, err := p.countSubscription(call)
	if err != nil {
		return err
	}
	uri := call.Params.Text("uri")
	peer := call.Peer
	var (
		held  *session
		about *topic
	)
	join := func(ctx context.Context) error {
		return p.use(ctx, t, d, func(s *session) (err error) {
			about, err = s.join(ctx, uri, peer)
			held = s
			return err
		})
	}
	if err := join(ctx); err != nil {
		uncount()
		return err
	}
	d.renewal = true
	go func() {
		defer uncount()
		var pause backoff
		for {
			select {
			case <-peer.Until.Done():
			case <-about.life.Done():
			case <-t.Life.Done():
			}
			held.leave(uri, about, peer)
			for joined := false; !joined; joined = join(peer.Until) == nil {
				if p.life.Err() != nil || t.Life.Err() != nil || !pause.wait(peer.Until) {
					return
				}
			}
			peer.Notify(wire.ResourceUpdated, call.Params) // it may have changed meanwhile
		}
	}()
	return nil
}

func (s *session) join(ctx context.Context, uri string, peer *tools.Peer) (*topic, error) {
	if !s.capabilities.Object("resources").True("subscribe") {
		return nil, errNoSubscriptions()
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.mu.Lock()
	about := s.topics[uri]
	fresh := about == nil || about.life.Err() != nil
	if fresh {
		about = &topic{}
		about.life, about.end = context.WithCancel(s.life)
		if s.topics == nil {
			s.topics = map[string]*topic{}
		}
		s.topics[uri] = about
	}
	about.peers = append(slices.Clip(about.peers), peer)
	s.mu.Unlock()
	if !fresh {
		return about, nil
	}
	if err := s.openTopic(ctx, uri, about); err != nil {
		s.dropTopic(uri, about)
		return nil, err
	}
	return about, nil
}

func errNoSubscriptions() error {
	return &wire.Error{
		Code:    jsonrpc.CodeInvalidParams,
		Message: "This resource's server does not announce changes to it. Read it again to see whether it has changed.",
	}
}

func (s *session) openTopic(ctx context.Context, uri string, about *topic) error {
	if !s.modern() {
		_, err := s.ask(ctx, wire.Subscribe, rawjson.Object{{Name: "uri", Value: rawjson.String(uri)}})
		return err
	}
	started := make(chan error, 1)
	var once sync.Once
	go func() {
		defer about.end()
		wanted := rawjson.Object{{Name: "resourceSubscriptions", Value: rawjson.Array(rawjson.String(uri))}}
		err := s.listen(about.life, wanted, func(agreed rawjson.Object) {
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

func (s *session) dropTopic(uri string, about *topic) {
	about.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics[uri] == about {
		delete(s.topics, uri)
	}
}

func (s *session) leave(uri string, about *topic, peer *tools.Peer) {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.mu.Lock()
	about.peers = slices.DeleteFunc(slices.Clone(about.peers), func(other *tools.Peer) bool { return other == peer })
	last := len(about.peers) == 0
	s.mu.Unlock()
	if !last {
		return
	}
	if !s.modern() && about.life.Err() == nil && !s.withdrawn() {
		ctx, cancel := context.WithTimeout(s.life, 5*time.Second)
		defer cancel()
		_, _ = s.ask(ctx, wire.Unsubscribe, rawjson.Object{{Name: "uri", Value: rawjson.String(uri)}})
	}
	s.dropTopic(uri, about)
}

// publish passes a resource's change to those who subscribed to it, or to what it is a part of.
func (s *session) publish(params rawjson.Object) {
	uri := params.Text("uri")
	var peers []*tools.Peer
	s.mu.Lock()
	for subscribed, about := range s.topics {
		if uri == subscribed || strings.HasPrefix(uri, strings.TrimSuffix(subscribed, "/")+"/") {
			peers = append(peers, about.peers...)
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
	return len(s.topics) > 0
}
