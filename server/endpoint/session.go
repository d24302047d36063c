package endpoint

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/fleet"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

const (
	sessionPurpose = "mcp session"
	// sessionIdle is how long an unused session stays in memory. Its id stays good:
	// only its log level and subscriptions go.
	sessionIdle = 30 * time.Minute
	// maxSubscriptions bounds the resources that one session or listen request follows.
	maxSubscriptions = 256
	// sessionCost is about how many bytes a session holds.
	sessionCost = 2 << 10
)

// sessionClaims is what a session id carries.
type sessionClaims struct {
	Nonce        string         `json:"n"`
	Owner        string         `json:"o"`
	Capabilities jsontext.Value `json:"c"`
}

// A session is what this process holds for a client of the older revisions.
type session struct {
	id, owner    string
	lease        *memory.Lease
	fleet        *fleet.Fleet
	capabilities rawjson.Object
	life         context.Context
	end          context.CancelFunc
	used         atomic.Int64 // in Unix seconds
	rootsChanges atomic.Int64

	mu       sync.Mutex
	logLevel string
	// standing is the client's GET stream, or nil.
	standing *listener
	// listed is the version of the tool list that the client was last given.
	listed string
	// calls can cancel the client's requests, and waiting takes its answers to ours. Both are by id.
	calls         map[string]*openCall
	waiting       map[string]chan *wire.Message
	subscriptions map[string]context.CancelFunc // by URI
}

// ownerOf names whom a session belongs to. It leaves out the token, since a client keeps its session when it signs in again.
func ownerOf(c *policy.Caller) string { return c.User + "/" + c.Project + "/" + c.Agent }

func (e *Endpoint) newSessionID(caller *policy.Caller, initialize rawjson.Object) string {
	return e.opts.Key.Sign(sessionPurpose, rawjson.Marshal(sessionClaims{
		Nonce: rand.Text(), Owner: ownerOf(caller), Capabilities: inputCapabilities(initialize.Object("capabilities")).JSON(),
	}))
}

// callerOf returns as much of a session's caller as ownerOf keeps.
func callerOf(owner string) *policy.Caller {
	user, rest, _ := strings.Cut(owner, "/")
	project, agent, _ := strings.Cut(rest, "/")
	return &policy.Caller{User: user, Project: project, Agent: agent}
}

// session returns the caller's session with this id, or nil if it has ended or is not theirs.
// The error says that there is no room for a session that is new to this process.
func (e *Endpoint) session(id string, caller *policy.Caller) (*session, error) {
	s, err := e.takeUp(id)
	if s == nil || s.owner != ownerOf(caller) || s.life.Err() != nil {
		return nil, err
	}
	return s, nil
}

// takeUp returns the session with this id, whether or not this process has seen it.
// It is nil for a false id, and with an error where its owner's share of memory is full.
func (e *Endpoint) takeUp(id string) (*session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.sessions[id]
	if s == nil {
		var claims sessionClaims
		payload, ok := e.opts.Key.Verify(sessionPurpose, id)
		if !ok || json.Unmarshal(payload, &claims) != nil {
			return nil, nil
		}
		lease := e.broker.Lease(callerOf(claims.Owner))
		if err := lease.TakeNow(sessionCost); err != nil {
			lease.Close()
			return nil, err
		}
		s = &session{
			id: id, owner: claims.Owner, lease: lease, fleet: e.opts.Fleet, capabilities: rawjson.Fields(claims.Capabilities),
			calls: map[string]*openCall{}, waiting: map[string]chan *wire.Message{}, subscriptions: map[string]context.CancelFunc{},
		}
		s.life, s.end = context.WithCancel(context.Background())
		e.sessions[id] = s
	}
	s.used.Store(time.Now().Unix())
	return s, nil
}

func (e *Endpoint) forgetIdleSessions() {
	tick := time.Tick(time.Minute)
	vouch := time.Tick(vouchEvery)
	for {
		select {
		case <-e.life.Done():
			return
		case <-vouch:
			e.vouch()
		case <-tick:
		}
		e.mu.Lock()
		for id, s := range e.sessions {
			if s.idle() {
				s.end()
				s.lease.Close()
				delete(e.sessions, id)
			}
		}
		e.mu.Unlock()
	}
}

// idle reports whether the session can be forgotten. One that has ended, or holds nothing but what its id carries, goes sooner.
func (s *session) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	after := sessionIdle
	if s.life.Err() != nil || s.logLevel == "" && len(s.subscriptions) == 0 {
		after = 2 * time.Minute
	}
	return s.standing == nil && len(s.calls) == 0 && time.Since(time.Unix(s.used.Load(), 0)) > after
}

// hear takes from a client's message what concerns the session, and reports whether anything here did.
func (s *session) hear(m *wire.Message) bool {
	if m.Method == wire.CallTool {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m.Method {
	case "":
		if answer := s.waiting[idKey(m.ID)]; answer != nil {
			delete(s.waiting, idKey(m.ID))
			answer <- m
			return true
		}
	case wire.Cancelled:
		if call := s.calls[idKey(m.Params.Get("requestId"))]; call != nil {
			call.cancel()
			return true
		}
	case wire.SetLevel:
		if level := m.Params.Text("level"); severity(level) >= 0 {
			s.logLevel = level
			return true
		}
	case wire.RootsChanged:
		s.rootsChanges.Add(1)
		return true
	}
	return false
}

// An openCall is a request that the client can still cancel.
type openCall struct {
	// cancelled ends at the client's notice, and not when it merely hangs up.
	cancelled context.Context
	cancel    func()
}

// track lets the client cancel a request until done is called.
func (s *session) track(ctx context.Context, id jsontext.Value) (_ context.Context, done func()) {
	ctx, end := context.WithCancel(ctx)
	cancelled, cancel := context.WithCancel(context.Background())
	key := idKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[key] = &openCall{cancelled, func() { cancel(); end() }}
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, key)
		end()
	}
}

// cancellation returns the context that ends when the client cancels a tracked request, or nil.
func (s *session) cancellation(id jsontext.Value) context.Context {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[idKey(id)]; call != nil {
		return call.cancelled
	}
	return nil
}

func (s *session) level() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logLevel
}

// stream returns the client's GET stream, if it is open at this replica.
func (s *session) stream() *listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.standing
}

// send writes a message to the standing stream, and reports whether there may be one.
func (s *session) send(m *wire.Message) bool {
	standing := s.stream()
	return standing != nil && standing.stream.send(m) || s.sendElsewhere(m)
}

// ask puts a request to the client through send, and waits for its answer.
func (s *session) ask(ctx context.Context, send func(*wire.Message) bool, method string, params rawjson.Object) (rawjson.Object, error) {
	request := &wire.Message{ID: rawjson.String(rand.Text()), Method: method, Params: params}
	answer := make(chan *wire.Message, 1)
	s.mu.Lock()
	s.waiting[idKey(request.ID)] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, idKey(request.ID))
	}()
	gone := &wire.Error{Code: jsonrpc.CodeInternalError, Message: "The client is no longer there to answer."}
	if !send(request) {
		return nil, gone
	}
	select {
	case m := <-answer:
		if m.Error != nil {
			return nil, m.Error
		}
		return m.Result, nil
	case <-s.life.Done():
		return nil, gone
	case <-ctx.Done():
		send(&wire.Message{Method: wire.Cancelled, Params: rawjson.Object{{Name: "requestId", Value: request.ID}}})
		return nil, ctx.Err()
	}
}

// subscribe returns the context that a subscription to uri lasts for, in place of
// any earlier one. It is nil if the session has too many.
func (s *session) subscribe(uri string) context.Context {
	s.unsubscribe(uri)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.subscriptions) >= maxSubscriptions {
		return nil
	}
	until, cancel := context.WithCancel(s.life)
	s.subscriptions[uri] = cancel
	return until
}

func (s *session) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.subscriptions[uri]; cancel != nil {
		cancel()
		delete(s.subscriptions, uri)
	}
}
