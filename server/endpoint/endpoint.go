// Package endpoint serves MCP at /v1/mcp, for every protocol revision. It turns requests into calls to the
// broker, and must not decide anything about a call itself.
//
// A request passes through [Endpoint.ServeHTTP], which authenticates it, and servePOST, which reads its
// messages. The MCP SDK then checks them against the protocol, unless the request is an ordinary tools/call
// (see direct.go). Those that concern connectors are answered by the handlers in answer.go, which work on raw
// JSON so that nothing in it is changed.
//
// A client is "modern" if it speaks revision 2026-07-28, which has no sessions, and "older" otherwise. What an
// older client declares when it initializes travels in a signed session id, so any replica can serve its next
// request.
package endpoint

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/internal/fleet"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/wire"
	"gatehouse/server/flow"
	"gatehouse/server/gateway/core"
)

// Path is where the endpoint is served.
const Path = "/v1/mcp"

// DefaultMaxRequest is the usual bound on a request's body.
const DefaultMaxRequest = 8 << 20

// Options configure an Endpoint.
type Options struct {
	// Key signs session ids.
	Key *seal.Key
	// Version is the version of Gatehouse that clients are told.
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
	core       *core.Core
	sdk        http.Handler
	serverInfo jsontext.Value

	declarations declarationCache

	// lifetime ends when Close calls stop.
	lifetime context.Context
	stop     context.CancelFunc

	mu        sync.Mutex
	sessions  map[string]*session // by id
	listeners map[*listener]bool
}

// New returns the endpoint, which must be closed.
func New(c *core.Core, oauth *oauthserver.Server, opts Options) *Endpoint {
	e := &Endpoint{
		opts:       opts,
		callers:    c.Auth.Callers,
		oauth:      oauth,
		core:       c,
		serverInfo: rawjson.Marshal(map[string]string{"name": serverName, "version": opts.Version}),
		sessions:   map[string]*session{},
		listeners:  map[*listener]bool{},
	}
	e.sdk = e.newSDKHandler()
	e.lifetime, e.stop = context.WithCancel(context.Background())
	c.Projects.OnChange(e.wakeListeners)
	if opts.Fleet != nil {
		// These outlast Close, since the calls that go on still need their clients' answers.
		fleet.Listen(opts.Fleet, sessionTopic, e.receiveEvent)
		fleet.Listen(opts.Fleet, streamsTopic, e.receiveOpenStreams)
	}
	go e.maintainSessions()
	return e
}

// Close ends the notification streams and the waits for approvals. Calls that have been sent go on.
func (e *Endpoint) Close() { e.stop() }

// ServeHTTP authenticates a request, finds its session if it has one, and serves it by its HTTP method.
func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, err := e.callers.Authenticate(auth.BearerToken(r), auth.MCP)
	if err != nil {
		e.oauth.Challenge(w, r, err)
		return
	}
	lease := e.core.Memory.Lease(caller)
	defer lease.Close()
	x := &exchange{
		endpoint: e,
		request:  r,
		ctx:      memory.With(r.Context(), lease),
		caller:   caller,
		modern:   r.Header.Get(wire.VersionHeader) >= wire.Modern, // Revisions are dates, which sort as text.
		stream:   &stream{w: w},
	}
	defer x.stream.close()

	if err := flow.Admit(lease, r); err != nil {
		x.refuseForMemory(err)
		return
	}
	if err := x.findSession(); err != nil {
		x.refuseForMemory(err)
		return
	}
	switch {
	case r.Method == http.MethodPost:
		x.servePOST()
	case x.lostSession:
		x.rejectLostSession()
	case r.Method == http.MethodGet && x.session != nil:
		x.serveGET()
	case r.Method == http.MethodDelete && x.session != nil:
		x.serveDELETE()
	default:
		w.Header().Set("Allow", http.MethodPost)
		x.reject(http.StatusMethodNotAllowed, jsonrpc.CodeInvalidRequest,
			"Send MCP messages with POST. GET and DELETE need the Mcp-Session-Id that initialize gives.")
	}
}
