package main

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/internal/audit"
	"gatehouse/internal/egress"
	"gatehouse/internal/fleet"
	"gatehouse/internal/sandbox"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/server"
	"gatehouse/server/endpoint"
	"gatehouse/server/flow"
	"gatehouse/tools"
	"gatehouse/tools/provider/composio"
	"gatehouse/tools/provider/graphql"
	"gatehouse/tools/provider/mcp"
	"gatehouse/tools/provider/openapi"
	"gatehouse/tools/provider/pipedream"
	"gatehouse/tools/provider/postman"
	"gatehouse/tools/provider/routes"
)

// drainTime is how long calls that are out get to finish at shutdown.
const drainTime = 30 * time.Second

// A gateway is a running server.
type gateway struct {
	// LocalURL reaches it from this machine. SetupURL creates the owner, and is "" if there is one.
	LocalURL, SetupURL string
	// ListenURL is where --listen is bound.
	ListenURL string
	Auth      *auth.Service
	Broker    *broker.Broker

	settings settings
	memory   memoryPlan
	// connections bounds those of all listeners.
	connections *flow.Connections
	store       store.Store
	key         *seal.Key
	audit       *audit.Log
	fleet       *fleet.Fleet
	mcp         *mcp.Provider
	sandbox     serverSandbox
	metrics     *prometheus.Registry
	failed      chan error
	// closers undo the start, last first.
	closers []func(context.Context) error
}

// newProviders returns the providers that are built in, by their name in the manifest.
func newProviders(s settings, box *sandbox.Sandbox) map[string]tools.Provider {
	newMCP := func() tools.Provider {
		return mcp.New(mcp.Options{
			Version: version(), Idle: s.Idle, MaxProcesses: s.MaxProcesses, MaxCallerProcesses: s.MaxCallerProcesses,
			Sandbox: box, Log: s.Log,
		})
	}
	return map[string]tools.Provider{
		"composio":  composio.New(),
		"pipedream": pipedream.New(newMCP()),
		"graphql":   graphql.New(s.Log),
		"mcp":       newMCP(),
		"http":      routes.New(s.Log),
		"postman":   postman.New(s.Log),
		"openapi":   openapi.New(s.Log),
	}
}

// startGateway returns once the server is answering. Close or Wait stops it.
func startGateway(ctx context.Context, s settings) (_ *gateway, err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.Data, err = dataFolder(s.Data); err != nil {
		return nil, err
	}
	manifests, err := loadManifests(s.Manifests)
	if err != nil {
		return nil, err
	}
	g := &gateway{settings: s}
	defer func() {
		if err != nil {
			_ = g.Close()
		}
	}()
	if err := g.planMemory(); err != nil {
		return nil, err
	}
	listeners, err := g.listen(ctx)
	if err != nil {
		return nil, err
	}
	// A server must start on a full store, since archiving needs one that runs.
	ctx, started := store.WithNeedUntil(ctx, store.Recovery)
	defer started()
	if err := g.openData(ctx); err != nil {
		return nil, err
	}
	if err := g.govern(ctx); err != nil {
		return nil, err
	}
	if err := g.load(ctx, manifests...); err != nil {
		return nil, err
	}
	if g.SetupURL, err = g.Auth.EnsureOwner(ctx, s.OwnerEmail, s.OwnerPassword); err != nil {
		return nil, err
	}
	if err := g.Auth.AssessEarlierInvites(ctx); err != nil {
		return nil, err
	}
	if err := g.serveMetrics(ctx); err != nil {
		return nil, err
	}
	g.watch(manifests)
	return g, g.serve(listeners)
}

func (g *gateway) onClose(f func()) {
	g.closers = append(g.closers, func(context.Context) error { f(); return nil })
}

// govern starts auth and the broker, each of which asks the other about what it does not own.
func (g *gateway) govern(ctx context.Context) (err error) {
	s := g.settings
	guard := newGuard()
	proxies, err := server.ParseProxies(s.TrustedProxies)
	if err != nil {
		return err
	}
	provider, err := s.OIDC.provider(guard)
	if err != nil {
		return err
	}
	tracer, err := g.startTracer(ctx)
	if err != nil {
		return err
	}
	if s.Store != "" {
		if g.fleet, err = fleet.Join(ctx, g.store, g.key, s.Log); err != nil {
			return err
		}
		g.onClose(g.fleet.Leave)
	}
	var loaded atomic.Pointer[broker.Broker]
	g.Auth, err = auth.New(ctx, g.store, g.key, g.audit, auth.Options{
		PublicURL: s.PublicURL, Fetch: guard.Client(egress.Scope{}), Log: s.Log,
		Provider: provider, Recheck: s.OIDC.Recheck, ClientAddr: proxies.ClientAddr,
		LapseAccounts: func(ctx context.Context, by *policy.Caller, user string) error {
			return loaded.Load().LapseAccountsOf(ctx, by, user)
		},
		Projects: func() []*manifest.Manifest {
			if b := loaded.Load(); b != nil {
				return b.Projects()
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	g.onClose(g.Auth.Close)
	g.openSandbox()
	providers := newProviders(s, g.sandbox.Sandbox)
	g.mcp = providers["mcp"].(*mcp.Provider)
	g.Broker, err = broker.New(ctx, g.store, g.key, g.audit, broker.Options{
		PublicURL:        g.Auth.PublicURL(),
		Providers:        providers,
		Guard:            guard,
		Current:          g.Auth.Current,
		Log:              s.Log,
		Observe:          g.countCalls(),
		Tracer:           tracer,
		MaxCalls:         s.MaxCalls,
		MaxRequestMemory: int64(max(s.MaxRequestMemory, broker.PairShares*s.MaxRequest)),
		Fleet:            g.fleet,
		MaxHeld:          int64(s.MaxHeld),
		MaxWaits:         s.MaxWaits,
		Memory:           g.memory.budget(),
		MaxResult: int64(
			s.MaxResult,
		),
		MaxSpec:     int64(s.MaxSpec),
		MaxDepth:    s.MaxDepth,
		MaxPending:  s.MaxPending,
		CallTimeout: s.CallTimeout,
		Refresh:     s.Refresh,
	})
	if err != nil {
		return err
	}
	loaded.Store(g.Broker)
	g.Auth.OnChange(g.Broker.Stir)
	g.closers = append(g.closers, func(ctx context.Context) error { g.Broker.Close(ctx); return nil })
	return nil
}

func (g *gateway) serve(listeners []net.Listener) error {
	s := g.settings
	handler, err := server.New(server.Options{
		Auth: g.Auth, Broker: g.Broker, Audit: g.audit, Load: g.load, Backup: g.writeBackup, AllowedOrigins: s.AllowedOrigins,
		Ready: g.ready, Log: s.Log,
		SharedManifest: s.Store != "", LoopbackOnly: s.loopbackOnly(),
		Endpoint: endpoint.Options{Key: g.key, Fleet: g.fleet, Version: version(), MaxRequest: int64(s.MaxRequest), Log: s.Log},
	})
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		// Longer replies set deadlines of their own as they go.
		WriteTimeout: 3 * time.Minute,
		ErrorLog:     stdlog.New(s.Log.With().Str(zerolog.LevelFieldName, "warn").Logger(), "", 0),
	}
	g.connections.Govern(web)
	g.failed = make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { g.failed <- web.Serve(listener) }()
	}
	g.closers = append(g.closers, func(ctx context.Context) error {
		handler.EndStreams()
		if web.Shutdown(ctx) != nil {
			return web.Close()
		}
		return nil
	})
	g.onClose(func() { _ = os.Remove(filepath.Join(s.Data, contactFile)) })
	defer g.borrowReserve()()
	if err := noteServed(s.Data, g.Broker.Projects()); err != nil {
		return err
	}
	return writeContact(s.Data, contact{URL: g.LocalURL, Token: g.Auth.LocalToken()})
}

// Wait serves until ctx ends, and then closes the gateway.
func (g *gateway) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return g.Close()
	case err := <-g.failed:
		return errors.Join(fmt.Errorf("serving: %w", err), g.Close())
	}
}

// Close lets calls that are out finish, and stops everything.
func (g *gateway) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for _, undo := range slices.Backward(g.closers) {
		err = errors.Join(err, undo(ctx))
	}
	g.closers = nil
	return err
}
