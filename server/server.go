// Package server is Gatehouse's HTTP face. It decides which hosts and origins are
// served, and routes to /v1/mcp (endpoint), the REST API (api) and the pages
// (web). It holds no rules of its own about calls.
package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker"
	"gatehouse/internal/audit"
	"gatehouse/internal/traces"
	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
	"gatehouse/server/api"
	"gatehouse/server/endpoint"
	"gatehouse/server/web"
)

// Options are the parts that a Server is made of, and its settings.
type Options struct {
	Auth   *auth.Service
	OAuth  *oauthserver.Server
	Broker *broker.Broker
	Audit  *audit.Log
	// Load puts manifests in force.
	Load func(context.Context, ...*manifest.Manifest) error
	// Backup writes a backup of the store.
	Backup func(context.Context, io.Writer) error
	// Endpoint configures /v1/mcp.
	Endpoint endpoint.Options
	// AllowedOrigins are further web origins that may call, with CORS.
	AllowedOrigins []string
	// SharedManifest is set where other replicas have copies of the manifest files.
	SharedManifest bool
	// LoopbackOnly is set where only this machine can reach the server.
	LoopbackOnly bool
	// Ready reports whether calls could be served now.
	Ready func(context.Context) error
	Log   zerolog.Logger
}

// A Server is the handler for everything.
type Server struct {
	opts     Options
	public   *url.URL
	endpoint *endpoint.Endpoint
	api      *api.API
	mux      *http.ServeMux
	probe    rate.Sometimes
	unready  atomic.Bool
}

// New returns the server.
func New(opts Options) (*Server, error) {
	public, err := url.Parse(opts.Auth.PublicURL())
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, public: public, mux: http.NewServeMux()}
	s.endpoint = endpoint.New(opts.Auth.Callers, opts.OAuth, opts.Broker, opts.Endpoint)
	s.probe.Interval = 250 * time.Millisecond
	s.opts.AllowedOrigins = nil
	for _, origin := range opts.AllowedOrigins {
		u, err := url.Parse(strings.TrimSpace(origin))
		if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" || strings.Contains(u.Host, "*") {
			return nil, fmt.Errorf("--allowed-origins: %q is not an origin: write it like https://app.example.com", origin)
		}
		s.opts.AllowedOrigins = append(s.opts.AllowedOrigins, weburl.Origin(u))
	}
	opts.OAuth.Routes(strangers{s})
	s.api = api.New(opts.Auth, opts.Broker, opts.Audit, api.Options{
		MaxRequest: opts.Endpoint.MaxRequest, Version: opts.Endpoint.Version, Backup: opts.Backup, Log: opts.Log,
	})
	s.api.Routes(s.mux)
	web.New(
		opts.Auth,
		web.Options{
			OAuth:          opts.OAuth,
			Broker:         opts.Broker,
			Load:           opts.Load,
			Audit:          opts.Audit,
			SharedManifest: opts.SharedManifest,
			LoopbackOnly:   opts.LoopbackOnly,
			Log:            opts.Log,
		},
	).Routes(
		s.mux,
	)
	return s, nil
}

// EndStreams closes the streams that would otherwise hold up a shutdown.
func (s *Server) EndStreams() {
	s.endpoint.Close()
	s.api.EndWaits()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case path == "/readyz":
		s.ready(w)
	case !s.admit(w, r):
	case path == endpoint.Path || path == endpoint.Path+"/":
		s.endpoint.ServeHTTP(w, traces.Continue(r))
	default:
		s.mux.ServeHTTP(w, traces.Continue(r))
	}
}

func (s *Server) ready(w http.ResponseWriter) {
	// Anyone may ask, so the store is asked only a few times a second.
	s.probe.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		err := s.opts.Ready(ctx)
		if was := s.unready.Swap(err != nil); err != nil && !was {
			s.opts.Log.Warn().Err(err).Msg("not ready")
		}
	})
	if s.unready.Load() {
		http.Error(w, "the store does not answer, or is full", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// admit checks Host and Origin, which is what keeps a web page from reaching a
// server on its visitor's machine. It reports whether the request goes on.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	host := url.URL{Scheme: s.public.Scheme, Host: r.Host}
	loopback := r.Host != s.public.Host && weburl.IsLoopback(host.Hostname())
	if r.Host != s.public.Host && !loopback && !weburl.SameOrigin(&host, s.public) {
		http.Error(
			w,
			fmt.Sprintf(
				"This server does not answer for the host %.100q. Use its public address, or start it with that one as --public-url.",
				r.Host,
			),
			http.StatusForbidden,
		)
		return false
	}
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return true
	}
	switch origin := strings.ToLower(origins[0]); {
	case origin == weburl.Origin(s.public), loopback && origin == "http://"+strings.ToLower(r.Host):
		return true
	case slices.Contains(s.opts.AllowedOrigins, origin):
		return allowCORS(w, r)
	}
	http.Error(
		w,
		fmt.Sprintf("Requests from the origin %.100q are not allowed. Add it to --allowed-origins if you trust it.", origins[0]),
		http.StatusForbidden,
	)
	return false
}

// allowCORS lets a listed origin use tokens, and never cookies. It answers a preflight itself.
func allowCORS(w http.ResponseWriter, r *http.Request) bool {
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
	if r.Method != http.MethodOptions {
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}
