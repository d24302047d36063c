package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// maxAsking bounds the requests that one downstream may have waiting for answers.
const maxAsking = 32

// receive handles a notice or a request from the downstream. On is the request
// on whose stream it came, or nil where the transport does not say.
func (s *session) receive(m *wire.Message, on *exchange) {
	if m.ID != nil {
		if s.asking.Add(1) > maxAsking {
			s.asking.Add(-1)
			return
		}
		on = s.concerned(on, m.Method)
		go func() {
			defer s.asking.Add(-1)
			s.answer(m, on)
		}()
		return
	}
	switch m.Method {
	case wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged:
		// A listing process is gone after one use, so its notice could only start another.
		if !s.key.listing || s.target.Connector.Transport != "stdio" {
			s.announced.Store(true)
			s.target.Changed()
		}
	case wire.Progress:
		if x := s.lookup(m.Params.Get("progressToken")); x != nil && x.progressToken != nil {
			x.peer.Notify(m.Method, m.Params.With("progressToken", x.progressToken))
		}
	case wire.Acknowledged:
		if on == nil {
			on = s.lookup(m.Params.Object("_meta").Get(sdk.MetaKeySubscriptionID))
		}
		if on != nil && on.acknowledged != nil {
			on.acknowledged(m.Params)
		}
	case wire.ResourceUpdated:
		s.publish(m.Params)
	case wire.Cancelled:
		if stop, ok := s.asked.Load(string(m.Params.Get("requestId"))); ok {
			stop.(context.CancelFunc)()
		}
	case wire.Log, "notifications/elicitation/complete":
		if peer := s.hearer(on); peer != nil {
			peer.Notify(m.Method, m.Params)
		}
	}
}

func (s *session) lookup(id []byte) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out[string(id)]
}

// concerned returns the call that a message is about. Where the transport does
// not say, that is the latest call that can take it, provided that they all come
// from one caller. On a shared session it is nobody's.
func (s *session) concerned(on *exchange, method string) *exchange {
	if on != nil || s.shared() {
		return on
	}
	needs := wire.Capability(method)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, x := range s.out {
		able := x.peer != nil && (needs == "" || x.peer.Capabilities.Get(needs) != nil)
		if able && (on == nil || x.number > on.number) {
			on = x
		}
	}
	return on
}

func (s *session) hearer(on *exchange) *tools.Peer {
	on = s.concerned(on, "")
	if on != nil {
		return on.peer
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastPeer
}

// answer replies to a request from the downstream.
func (s *session) answer(m *wire.Message, on *exchange) {
	reply := &wire.Message{ID: m.ID}
	var err error
	switch {
	case m.Method == "ping":
	case m.Method == wire.ListRoots:
		reply.Result, err = s.askRoots(m, on)
	case on == nil:
		err = cannotAsk(m.Method)
	default:
		ctx, stop := context.WithCancel(on.ctx)
		defer stop()
		s.asked.Store(string(m.ID), stop)
		defer s.asked.Delete(string(m.ID))
		reply.Result, err = s.askPeer(ctx, on.peer, m.Method, m.Params)
	}
	if err != nil && s.withdrawn() {
		return
	}
	if err != nil {
		var fromClient bool
		reply.Error, fromClient = errors.AsType[*wire.Error](err)
		if !fromClient {
			reply.Error = &wire.Error{Code: jsonrpc.CodeInternalError, Message: "The client did not answer."}
		}
	}
	s.tell(reply)
}

// askRoots puts a roots/list to the session's caller. Roots describe the whole
// session, so the question may come before any call and outlast the one that is out.
func (s *session) askRoots(m *wire.Message, on *exchange) (rawjson.Object, error) {
	if s.shared() && on == nil {
		return rawjson.Object{{Name: "roots", Value: rawjson.Array()}}, nil
	}
	ctx, cancel := context.WithTimeout(s.life, 30*time.Second)
	defer cancel()
	if on == nil {
		select {
		case <-s.called:
		case <-ctx.Done():
		}
	}
	return s.askPeer(ctx, s.hearer(on), m.Method, m.Params)
}

func (s *session) askPeer(ctx context.Context, peer *tools.Peer, method string, params rawjson.Object) (rawjson.Object, error) {
	if needs := wire.Capability(method); needs == "" || peer == nil || peer.Ask == nil || peer.Capabilities.Get(needs) == nil {
		return nil, cannotAsk(method)
	}
	result, err := peer.Ask(ctx, method, params)
	return s.confine(result), err
}

func cannotAsk(method string) error {
	return &wire.Error{Code: jsonrpc.CodeMethodNotFound, Message: "The client of this call cannot answer " + rawjson.Cut(method, 80) + "."}
}
