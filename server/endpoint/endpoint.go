// Package endpoint serves MCP at /v1/mcp, for every protocol revision.
//
// The SDK's stateless handler checks each request, and those that concern
// connectors are then answered from the broker in raw JSON. What the older revisions keep in
// a session travels in a signed session id, so no request depends on the process
// that served the last. The package decides nothing about calls.
package endpoint

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker"
	"gatehouse/internal/fleet"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/server/flow"
)

// Path is where the endpoint is served.
const Path = "/v1/mcp"

// DefaultMaxRequest is the usual bound on a request's body.
const DefaultMaxRequest = 8 << 20

// Options configure an Endpoint.
type Options struct {
	// Key signs session ids.
	Key     *seal.Key
	Version string
	// MaxRequest bounds a request's body, in bytes.
	MaxRequest int64
	// Fleet is nil where no other replica can share the store.
	Fleet *fleet.Fleet
	Log   zerolog.Logger
}

// An Endpoint is the handler for Path.
type Endpoint struct {
	opts       Options
	callers    *auth.Callers
	oauth      *oauthserver.Server
	broker     *broker.Broker
	sdk        http.Handler
	serverInfo jsontext.Value

	declarations declarations

	life context.Context
	stop context.CancelFunc

	mu        sync.Mutex
	sessions  map[string]*session // by id
	listeners map[*listener]bool
}

// New returns the endpoint, which must be closed.
func New(callers *auth.Callers, oauth *oauthserver.Server, b *broker.Broker, opts Options) *Endpoint {
	e := &Endpoint{
		opts: opts, callers: callers, oauth: oauth, broker: b, sessions: map[string]*session{}, listeners: map[*listener]bool{},
		serverInfo: rawjson.Marshal(map[string]string{"name": serverName, "version": opts.Version}),
	}
	e.sdk = e.newSDKHandler()
	e.life, e.stop = context.WithCancel(context.Background())
	b.OnChange(e.wakeListeners)
	if opts.Fleet != nil {
		// These outlast Close, since the calls that go on still need their clients' answers.
		fleet.Listen(opts.Fleet, newsTopic, e.takeNews)
		fleet.Listen(opts.Fleet, streamsTopic, e.takeVouched)
	}
	go e.forgetIdleSessions()
	return e
}

// Close ends the standing streams and the waits for approvals. Calls that are out go on.
func (e *Endpoint) Close() { e.stop() }

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, err := e.callers.Authenticate(auth.BearerToken(r), auth.MCP)
	if err != nil {
		e.oauth.Challenge(w, r, err)
		return
	}
	lease := e.broker.Lease(caller)
	defer lease.Close()
	x := &exchange{
		endpoint: e, request: r, ctx: memory.With(r.Context(), lease), caller: caller,
		stream: &stream{w: w}, modern: r.Header.Get(wire.VersionHeader) >= wire.Modern,
	}
	defer x.stream.close()
	refusal := flow.Admit(lease, r)
	id := r.Header.Get(wire.SessionHeader)
	if refusal == nil && id != "" && !x.modern {
		x.session, refusal = e.session(id, caller)
		x.lostSession = x.session == nil
	}
	switch {
	case refusal != nil:
		x.shedBody(refusal)
	case r.Method == http.MethodPost:
		x.post()
	case x.lostSession:
		x.sessionLost()
	case r.Method == http.MethodGet && x.session != nil:
		x.standingStream()
	case r.Method == http.MethodDelete && x.session != nil:
		x.session.end()
		x.session.settle(news{Ended: true})
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", http.MethodPost)
		x.reject(
			http.StatusMethodNotAllowed,
			jsonrpc.CodeInvalidRequest,
			"Send MCP messages with POST. GET and DELETE need the Mcp-Session-Id that initialize gives.",
		)
	}
}

// An exchange is one HTTP request and its reply.
type exchange struct {
	endpoint *Endpoint
	request  *http.Request
	// ctx is the request's context with its memory lease.
	ctx    context.Context
	caller *policy.Caller
	modern bool
	// session is nil on 2026-07-28, and for an older client that sends no id.
	session     *session
	lostSession bool
	stream      *stream
	// messages holds the requests in the body: one, unless it is a batch.
	messages []*wire.Message
	// shed is the HTTP status of a lone call that there was no room for.
	shed atomic.Int32
}

func (x *exchange) post() {
	metered := x.endpoint.broker.Meter(x.caller, x.request.Body, x.request.ContentLength)
	defer metered.Close()
	body, ok := x.readBody(metered)
	if !ok || !x.confirmCaller() {
		return
	}
	batch := jsontext.Value(body).Kind() == '['
	texts, ok := x.parse(body, batch)
	if !ok {
		return
	}
	if x.messages[0].Method == wire.Initialize && !x.modern {
		x.session = nil
		x.stream.w.Header().Set(wire.SessionHeader, x.endpoint.newSessionID(x.caller, x.messages[0].Params))
	} else if x.lostSession {
		x.sessionLost()
		return
	}
	if x.session != nil {
		for _, m := range x.messages {
			x.session.share(m)
		}
	}
	x.stream.keepAlive(quietFor)
	if !batch && x.plainCall(x.messages[0]) {
		x.answerDirectly(x.messages[0])
		return
	}
	x.throughSDK(texts, batch)
}

// confirmCaller judges the caller again, since a body can be held back until its sender has lost their rights.
func (x *exchange) confirmCaller() bool {
	a := x.endpoint.callers
	now, ok := a.Current(x.caller)
	if !ok {
		_, why := a.Authenticate(auth.BearerToken(x.request), auth.MCP)
		x.endpoint.oauth.Challenge(x.stream.w, x.request, why)
		return false
	}
	x.caller = now
	return true
}

// findRequest returns the request with this id, or nil.
func findRequest(messages []*wire.Message, id jsontext.Value) *wire.Message {
	for _, m := range messages {
		if id != nil && m.Method != "" && idKey(m.ID) == idKey(id) {
			return m
		}
	}
	return nil
}

// idKey spells a request id one way, however it was escaped.
func idKey(id jsontext.Value) string {
	if id.Kind() == '"' {
		return `"` + rawjson.Text(id)
	}
	return string(id)
}

func (x *exchange) sessionLost() {
	x.reject(http.StatusNotFound, jsonrpc.CodeInvalidRequest, "This session has ended, or is not yours. Initialize a new one.")
}

// reject answers a request that never became a message.
func (x *exchange) reject(status int, code int64, why string) {
	x.stream.finish(status, (&wire.Message{ID: jsontext.Value("null"), Error: &wire.Error{Code: code, Message: why}}).Append(nil))
}
