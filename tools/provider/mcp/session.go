package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/traces"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A link carries one session's messages.
type link interface {
	// roundTrip sends a request and returns its response. Whatever else arrives
	// goes to the session's receive.
	roundTrip(ctx context.Context, x *exchange) (*wire.Message, error)
	// send sends a notification or a response.
	send(ctx context.Context, m *wire.Message) error
	// close is called once the session's life has ended.
	close()
}

// An exchange is one request that is out.
type exchange struct {
	wire.Message
	number int64
	// once is set where the request must not be sent again if it may have run.
	once bool
	// header holds the Mcp-Param-* headers, and may be nil.
	header http.Header
	// ctx is the request's own. Peer hears what the downstream says meanwhile, and may be nil.
	ctx  context.Context
	peer *tools.Peer
	// progressToken is the client's. The downstream is given the request's id
	// instead, since two clients on one session may choose the same token.
	progressToken jsontext.Value
	// acknowledged is called when a subscriptions/listen request has taken effect.
	acknowledged func(params rawjson.Object)
}

// A session is one conversation with a downstream: a process, an Mcp-Session-Id,
// or on 2026-07-28 over HTTP no more than what discovery said.
type session struct {
	provider *Provider
	target   *tools.Target
	key      sessionKey
	// opener is the caller whose call opened the session.
	opener tools.Holder
	life   context.Context
	end    context.CancelCauseFunc
	lastID atomic.Int64
	// announced is set once the downstream has said on this session that a list changed.
	announced atomic.Bool
	// beyondWatched is set on a listing session for which maxWatched has no room. It ends after one use.
	beyondWatched atomic.Bool
	// repliesOnly is set where the downstream can speak only within a reply, so that no last peer is needed.
	repliesOnly atomic.Bool
	// asking counts the downstream's requests that await an answer, and asked can cancel them, by id.
	asking atomic.Int32
	asked  sync.Map
	// rootsChanges is the Peer.RootsChanges that the downstream has been told of.
	rootsChanges atomic.Int64
	// rootsQuestions hands a roots/list to whichever parked call is attended.
	rootsQuestions chan *question
	// called is closed once a caller's first request is out.
	called chan struct{}

	// These are set before ready is closed.
	ready        chan struct{}
	openErr      error
	link         link
	capabilities rawjson.Object
	instructions string
	title        string
	version      atomic.Pointer[string]

	// These are guarded by the provider's mutex.
	users   int
	used    time.Time
	retired bool
	// holder is whose share a session at a remote server comes out of.
	holder tools.Holder
	// A session with a process has either a slot or, if it is for listing, a turn to end. Neither changes once it is set.
	slot    *slot
	endTurn func()
	// exited is closed when the session's process is gone, and is nil while it has none. Only opening and ending use it.
	exited <-chan struct{}

	mu       sync.Mutex
	out      map[string]*exchange // by id
	lastPeer *tools.Peer
	logLevel string
	topics   map[string]*topic // by URI
	// subscribing keeps a subscribe and an unsubscribe from crossing.
	subscribing sync.Mutex
}

func newSession(p *Provider, t *tools.Target, key sessionKey) *session {
	s := &session{provider: p, target: t, key: key, ready: make(chan struct{}), called: make(chan struct{}), out: map[string]*exchange{}}
	s.rootsQuestions = make(chan *question)
	s.life, s.end = context.WithCancelCause(p.life)
	return s
}

// listenPatience is how long a new session waits for its stream of notices. Some
// servers send no headers on it until they have something to say.
const listenPatience = 200 * time.Millisecond

// run opens the session and arranges its end, so that an idle one holds no goroutine.
// Opening does not depend on the call that asked for it, since others may be waiting too.
func (s *session) run() {
	unbind := context.AfterFunc(s.target.Life, func() { s.provider.abandon(s) })
	s.openErr = s.open()
	if s.openErr != nil {
		s.end(s.openErr)
	}
	var watching sync.WaitGroup
	if s.openErr == nil {
		// A notice about the first call would be lost if it came before we listen.
		listening := make(chan struct{})
		started := sync.OnceFunc(func() { close(listening) })
		watching.Go(func() {
			defer started()
			s.watch(started)
			s.unwatched()
		})
		select {
		case <-listening:
		case <-time.After(listenPatience):
		}
	}
	close(s.ready)
	s.provider.running.Add(1)
	context.AfterFunc(s.life, func() {
		defer s.provider.running.Done()
		unbind()
		watching.Wait()
		s.provider.abandon(s)
		if s.link != nil {
			s.link.close()
		}
		s.vacate()
	})
}

func (s *session) protocol() string {
	if v := s.version.Load(); v != nil {
		return *v
	}
	return ""
}

func (s *session) modern() bool { return s.protocol() >= wire.Modern }

// dialect is all that decides whether a server can read the session's requests.
func (s *session) dialect() string {
	if web, ok := s.link.(*httpLink); ok && web.id.Load() != nil {
		return s.protocol() + " with a session"
	}
	return s.protocol()
}

// shared reports whether more than one caller uses the session.
func (s *session) shared() bool { return s.key.listing || s.target.Connector.Shared }

// withdrawn reports whether the credential may no longer be used, not even to tidy up.
func (s *session) withdrawn() bool {
	return errors.Is(context.Cause(s.target.Life), tools.ErrWithdrawn)
}

// ask makes a request on nobody's behalf.
func (s *session) ask(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
	return s.request(ctx, &exchange{Message: wire.Message{Method: method, Params: params}})
}

// request sends x with the metadata of the session's revision, and returns its result.
func (s *session) request(ctx context.Context, x *exchange) (rawjson.Object, error) {
	x.number = s.lastID.Add(1)
	x.ID = wire.Number(x.number)
	x.ctx = ctx
	if meta := traces.ToMeta(ctx, s.meta(x)); len(meta) > 0 {
		x.Params = x.Params.With("_meta", meta.JSON())
	}
	s.mu.Lock()
	s.out[string(x.ID)] = x
	if x.peer != nil && !s.shared() && !s.repliesOnly.Load() {
		if s.lastPeer == nil {
			close(s.called)
		}
		s.lastPeer = lasting(x.peer)
	}
	s.mu.Unlock()

	reply, err := s.link.roundTrip(ctx, x)

	s.mu.Lock()
	delete(s.out, string(x.ID))
	s.mu.Unlock()
	switch {
	case err != nil && ctx.Err() != nil:
		s.cancel(x)
		return nil, err
	case err != nil:
		return nil, err
	case reply.Error != nil:
		return nil, reply.Error
	}
	return reply.Result, nil
}

// lasting returns what is needed of a peer after its call, without the parts that may be as large as a request.
func lasting(peer *tools.Peer) *tools.Peer {
	if peer.Meta == nil && peer.Responses == nil && peer.State == "" {
		return peer
	}
	return &tools.Peer{Capabilities: peer.Capabilities, Notify: peer.Notify, Ask: peer.Ask}
}

func (s *session) meta(x *exchange) rawjson.Object {
	var meta rawjson.Object
	if x.peer != nil {
		meta = x.peer.Meta
		x.progressToken = meta.Get("progressToken")
		if x.progressToken != nil {
			meta = meta.With("progressToken", x.ID)
		}
	}
	if !s.modern() {
		return meta
	}
	capabilities := jsontext.Value("{}")
	switch {
	case x.peer != nil:
		capabilities = x.peer.Capabilities.JSON()
	case s.key.listing:
		capabilities = jsontext.Value(s.key.capabilities)
	}
	meta = append(append(make(rawjson.Object, 0, len(meta)+4), meta...),
		rawjson.Member{Name: sdk.MetaKeyProtocolVersion, Value: jsontext.Value(`"` + wire.Modern + `"`)},
		rawjson.Member{Name: sdk.MetaKeyClientInfo, Value: s.provider.clientInfo},
		rawjson.Member{Name: sdk.MetaKeyClientCapabilities, Value: capabilities})
	if x.peer != nil && x.peer.LogLevel != "" {
		meta = append(meta, rawjson.Member{Name: sdk.MetaKeyLogLevel, Value: rawjson.String(x.peer.LogLevel)})
	}
	return meta
}

// cancel tells the downstream to stop working on x. On 2026-07-28 over HTTP,
// hanging up has said so already.
func (s *session) cancel(x *exchange) {
	if _, overHTTP := s.link.(*httpLink); overHTTP && s.modern() || x.Method == wire.Initialize || x.Method == discover {
		return
	}
	if s.withdrawn() {
		return
	}
	go s.tell(&wire.Message{Method: wire.Cancelled, Params: rawjson.Object{{Name: "requestId", Value: x.ID}}})
}

// tell sends a message whose loss the downstream can live with.
func (s *session) tell(m *wire.Message) {
	ctx, cancel := context.WithTimeout(s.life, 30*time.Second)
	defer cancel()
	if err := s.link.send(ctx, m); err != nil && !errors.Is(err, context.Canceled) {
		s.provider.opts.Log.Debug().Err(err).Str("connector", s.target.Connector.Slug).Msg("a message did not reach the downstream")
	}
}
