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

// maxOpenQuestions bounds the requests that one downstream may have waiting for answers.
const maxOpenQuestions = 32

// receive handles a notice or a request from the downstream. The exchange is the one on whose stream it came, or nil
// where the transport does not say. A notice has been passed on when receive returns, so no result can overtake it.
func (s *session) receive(m *wire.Message, x *exchange) {
	if m.ID != nil {
		s.receiveRequest(m, x)
		return
	}
	switch m.Method {
	case wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged:
		// A listing process is gone after one use, so its notice could only start another.
		if !s.key.listing || !isLocal(s.target) {
			s.announced.Store(true)
			s.target.Changed()
		}
	case wire.Progress:
		// The downstream was given the request's id as its token.
		call := s.pendingExchange(m.Params.Get("progressToken"))
		if call != nil && call.progressToken != nil {
			call.peer.Notify(m.Method, m.Params.With("progressToken", call.progressToken))
		}
	case wire.Acknowledged:
		// The subscription's id is that of its request (MCP 2026-07-28, Subscriptions, "Acknowledgment").
		if x == nil {
			x = s.pendingExchange(m.Params.Object("_meta").Get(sdk.MetaKeySubscriptionID))
		}
		if x != nil && x.acknowledged != nil {
			x.acknowledged(m.Params)
		}
	case wire.ResourceUpdated:
		s.publish(m.Params)
	case wire.Cancelled:
		if cancel, ok := s.cancelQuestion.Load(string(m.Params.Get("requestId"))); ok {
			cancel.(context.CancelFunc)()
		}
	case wire.Log, "notifications/elicitation/complete":
		peer := s.peerFor(x)
		if peer != nil {
			peer.Notify(m.Method, m.Params)
		}
	}
}

// receiveRequest answers a request in the background, since a person may take long to answer.
// A request beyond maxOpenQuestions gets no answer.
func (s *session) receiveRequest(m *wire.Message, x *exchange) {
	open := s.openQuestions.Add(1)
	if open > maxOpenQuestions {
		s.openQuestions.Add(-1)
		return
	}
	call := s.exchangeFor(x, m.Method)
	go func() {
		defer s.openQuestions.Add(-1)
		s.answer(m, call)
	}()
}

// pendingExchange returns the unanswered request with this id, or nil.
func (s *session) pendingExchange(id []byte) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[string(id)]
}

// exchangeFor returns the call that a message with this method belongs to, or nil. That is known if the transport said so.
// Otherwise it is the latest call whose client can take the message. That guess is safe only where all calls are one
// caller's, so none is made on a shared session.
func (s *session) exchangeFor(known *exchange, method string) *exchange {
	if known != nil || s.shared() {
		return known
	}
	needs := wire.Capability(method)
	s.mu.Lock()
	defer s.mu.Unlock()
	var latest *exchange
	for _, x := range s.pending {
		able := x.peer != nil && (needs == "" || x.peer.Capabilities.Get(needs) != nil)
		if able && (latest == nil || x.number > latest.number) {
			latest = x
		}
	}
	return latest
}

// peerFor returns the client that a message should go to: that of its call or, if no call is out, that of the last one.
// It may return nil.
func (s *session) peerFor(known *exchange) *tools.Peer {
	x := s.exchangeFor(known, "")
	if x != nil {
		return x.peer
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastPeer
}

// answer replies to a request from the downstream, which came during the given call, or during none if that is nil.
func (s *session) answer(m *wire.Message, call *exchange) {
	reply := &wire.Message{ID: m.ID}
	var err error
	switch {
	case m.Method == "ping": // The answer is an empty result.
	case m.Method == wire.ListRoots:
		reply.Result, err = s.askRoots(m, call)
	case call == nil:
		err = cannotAsk(m.Method)
	default:
		ctx, stop := context.WithCancel(call.ctx)
		defer stop()
		s.cancelQuestion.Store(string(m.ID), stop)
		defer s.cancelQuestion.Delete(string(m.ID))
		reply.Result, err = s.askPeer(ctx, call.peer, m.Method, m.Params)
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
	s.sendBestEffort(reply)
}

// askRoots puts a roots/list to the session's caller. Roots describe the whole
// session, so the question may come before any call and outlast the one that is out.
func (s *session) askRoots(m *wire.Message, call *exchange) (rawjson.Object, error) {
	if s.shared() && call == nil {
		return rawjson.Object{{Name: "roots", Value: rawjson.Array()}}, nil
	}
	ctx, cancel := context.WithTimeout(s.life, 30*time.Second)
	defer cancel()
	if call == nil {
		select {
		case <-s.firstCall:
		case <-ctx.Done():
		}
	}
	return s.askPeer(ctx, s.peerFor(call), m.Method, m.Params)
}

// askPeer puts an input request to the client, if it has declared the capability for it, and waits for the answer.
func (s *session) askPeer(ctx context.Context, peer *tools.Peer, method string, params rawjson.Object) (rawjson.Object, error) {
	needs := wire.Capability(method)
	if needs == "" || peer == nil || peer.Ask == nil || peer.Capabilities.Get(needs) == nil {
		return nil, cannotAsk(method)
	}
	result, err := peer.Ask(ctx, method, params)
	return s.confineRoots(result), err
}

func cannotAsk(method string) error {
	return &wire.Error{Code: jsonrpc.CodeMethodNotFound, Message: "The client of this call cannot answer " + rawjson.Cut(method, 80) + "."}
}
