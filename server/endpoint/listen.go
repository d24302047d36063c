package endpoint

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// recheckEvery is how soon a stream notices that its token has run out, which nothing announces.
const recheckEvery = time.Minute

// A listener is a stream that stays open for notices: an older client's GET, or a subscriptions/listen request.
type listener struct {
	stream *stream
	// wanted says which lists' changes to announce, and meta is added to each notice.
	wanted rawjson.Object
	meta   jsontext.Value
	wake   chan struct{}
	end    context.CancelFunc
	// A GET stream has its time of opening, and takes what other replicas relay to it.
	opened  time.Time
	relayed chan *wire.Message
}

func (e *Endpoint) wakeListeners() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for l := range e.listeners {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (l *listener) notify(method string, params rawjson.Object) {
	if l.meta != nil {
		params = params.With("_meta", l.meta)
	}
	l.stream.send(&wire.Message{Method: method, Params: params})
}

// newListener registers a listener, which lasts until its context ends or it is released.
func (x *exchange) newListener() (l *listener, ctx context.Context, release func()) {
	e := x.endpoint
	l = &listener{stream: x.stream, wake: make(chan struct{}, 1)}
	ctx, l.end = context.WithCancel(x.ctx)
	stop := context.AfterFunc(e.life, l.end)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners[l] = true
	return l, ctx, func() {
		stop()
		l.end()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.listeners, l)
	}
}

// announce tells the listener whenever one of its caller's own lists differs from
// known, until ctx ends or the caller loses access.
func (x *exchange) announce(ctx context.Context, l *listener, known broker.Versions) {
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	for {
		caller, ok := x.endpoint.callers.Current(x.caller)
		if !ok {
			return
		}
		now := x.endpoint.broker.Versions(caller)
		for _, list := range [...]struct {
			key, method string
			changed     bool
		}{
			{"toolsListChanged", wire.ToolsChanged, now.Tools != known.Tools},
			{"promptsListChanged", wire.PromptsChanged, now.Prompts != known.Prompts},
			{"resourcesListChanged", wire.ResourcesChanged, now.Resources != known.Resources},
		} {
			if list.changed && (l.wanted == nil || l.wanted.True(list.key)) {
				l.notify(list.method, rawjson.Object{})
			}
		}
		known = now
		if !l.wait(ctx, recheck.C) {
			return
		}
	}
}

// wait writes what is relayed until the lists are to be looked at again, and reports whether the stream goes on.
func (l *listener) wait(ctx context.Context, recheck <-chan time.Time) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case m := <-l.relayed:
			l.stream.send(m)
		case <-l.wake:
			return true
		case <-recheck:
			return true
		}
	}
}

// standingStream serves an older client's GET. A newer one takes the place of the
// last, which may be a connection that has died unnoticed.
func (x *exchange) standingStream() {
	if !accepts(x.request, "text/event-stream") {
		x.reject(http.StatusNotAcceptable, jsonrpc.CodeInvalidRequest, "A GET must accept text/event-stream.")
		return
	}
	l, ctx, release := x.newListener()
	defer release()
	s := x.session
	l.opened = time.Now()
	if s.fleet != nil {
		l.relayed = make(chan *wire.Message, relayBacklog)
	}
	defer context.AfterFunc(s.life, l.end)()
	known := x.endpoint.broker.Versions(x.caller)
	s.mu.Lock()
	if s.standing != nil {
		s.standing.end()
	}
	// What changed between the client's last list and this stream is announced too.
	s.standing = l
	if s.listed != "" {
		known.Tools = s.listed
	}
	s.mu.Unlock()
	s.tell(news{Streaming: l.opened})
	x.stream.keepAlive(0)
	x.announce(ctx, l, known)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used.Store(time.Now().Unix())
	if s.standing == l {
		s.standing = nil
	}
}

func accepts(r *http.Request, mediaType string) bool {
	accept := strings.Join(r.Header["Accept"], ",")
	return strings.Contains(accept, mediaType) || strings.Contains(accept, "*/*")
}

// listen serves subscriptions/listen. Each resource is judged as a read of it, and
// one that is refused is left out of the acknowledgement.
func (x *exchange) listen(_ context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	asked := m.Params.Object("notifications")
	uris := rawjson.Elements(asked.Get("resourceSubscriptions"))
	if asked == nil || len(uris) > maxSubscriptions {
		return nil, &wire.Error{
			Code:    jsonrpc.CodeInvalidParams,
			Message: fmt.Sprintf("Name the notifications to listen for, with at most %d resources.", maxSubscriptions),
		}
	}
	l, ctx, release := x.newListener()
	defer release()
	l.wanted = rawjson.Object{}
	l.meta = rawjson.Object{{Name: sdk.MetaKeySubscriptionID, Value: m.ID}}.JSON()
	for _, key := range []string{"toolsListChanged", "promptsListChanged", "resourcesListChanged"} {
		if asked.True(key) {
			l.wanted = l.wanted.With(key, asked.Get(key))
		}
	}
	known := x.endpoint.broker.Versions(x.caller)

	// Nothing may come before the acknowledgement, so earlier updates wait for it.
	var mu sync.Mutex
	early := map[string]rawjson.Object{}
	peer := x.peer(m)
	peer.Until = ctx
	peer.Notify = func(method string, params rawjson.Object) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case method != wire.ResourceUpdated:
		case early != nil:
			early[params.Text("uri")] = params
		default:
			l.notify(method, params)
		}
	}
	var agreed []jsontext.Value
	for _, uri := range uris {
		request := &broker.Request{Method: wire.Subscribe, Params: rawjson.Object{{Name: "uri", Value: uri}}, Peer: peer}
		if x.endpoint.broker.Call(ctx, x.caller, request).Status == callstatus.OK {
			agreed = append(agreed, uri)
		}
	}
	if agreed != nil {
		l.wanted = l.wanted.With("resourceSubscriptions", rawjson.Array(agreed...))
	}
	mu.Lock()
	l.notify(wire.Acknowledged, rawjson.Object{{Name: "notifications", Value: l.wanted.JSON()}})
	for _, params := range early {
		l.notify(wire.ResourceUpdated, params)
	}
	early = nil
	mu.Unlock()

	if len(l.wanted) > 0 {
		x.announce(ctx, l, known)
	}
	return rawjson.Object{{Name: "_meta", Value: l.meta}}, nil
}

// subscribe serves an older client's resources/subscribe.
func (x *exchange) subscribe(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	uri := m.Params.Text("uri")
	peer := x.peer(m)
	if x.session != nil {
		x.session.settle(news{Unsubscribe: uri})
		peer.Until = x.session.subscribe(uri)
	}
	if peer.Until == nil {
		return nil, &wire.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("A subscription needs a session, which can have %d at most.", maxSubscriptions),
		}
	}
	result := x.call(ctx, &broker.Request{Method: m.Method, Params: m.Params, Peer: peer})
	if result.Status != callstatus.OK {
		x.session.unsubscribe(uri)
		return result.MCP(m.Method)
	}
	// The subscription keeps its request, to make it again when the account changes.
	lease := memory.From(ctx)
	lease.Keep()
	context.AfterFunc(peer.Until, lease.Close)
	return rawjson.Object{}, nil
}
