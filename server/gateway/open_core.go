package gateway

import (
	"context"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker"
	"gatehouse/broker/admin"
	"gatehouse/broker/inbox"
	"gatehouse/broker/limit"
	"gatehouse/broker/project"
	"gatehouse/internal/egress"
	"gatehouse/internal/fleet"
	"gatehouse/server"
	"gatehouse/server/gateway/core"
	"gatehouse/tools/provider/mcp"
)

// openCore starts the parts that are below HTTP, as the settings say.
func (g *Gateway) openCore(ctx context.Context) error {
	s := g.settings
	guard := s.Guard
	if guard == nil {
		guard = NewGuard()
	}
	proxies, err := server.ParseProxies(s.TrustedProxies)
	if err != nil {
		return err
	}
	identityProvider, err := s.identityProvider(guard)
	if err != nil {
		return err
	}
	tracer, err := g.startTracer(ctx, guard)
	if err != nil {
		return err
	}
	if s.Store != "" {
		g.fleet, err = fleet.Join(ctx, g.Store, g.Key, s.Log)
		if err != nil {
			return err
		}
		g.closers.add(g.fleet.Leave)
	}
	g.openSandbox()
	providers := newProviders(s, g.sandbox.Sandbox)
	g.mcp = providers["mcp"].(*mcp.Provider)

	g.Core, err = core.Open(ctx, core.Options{
		Store:     g.Store,
		Key:       g.Key,
		Audit:     g.Audit,
		Fleet:     g.fleet,
		Log:       s.Log,
		PublicURL: s.PublicURL,
		Auth: auth.Options{
			Provider:           identityProvider,
			Recheck:            s.OIDCRecheck,
			ClientAddr:         proxies.ClientAddr,
			WeakPasswordHashes: s.WeakPasswordHashes,
		},
		Dialer: project.DialerOptions{
			Providers: providers,
			Guard:     guard,
			MaxResult: s.MaxResult,
			MaxSpec:   s.MaxSpec,
			Memory:    g.memory.budget(),
		},
		Broker:   broker.Options{MaxDepth: s.MaxDepth, CallTimeout: s.CallTimeout, Observe: g.countCalls(), Tracer: tracer},
		Inbox:    inbox.Limits{MaxPending: s.MaxPending, MaxHeld: s.MaxHeld, MaxWaits: s.MaxWaits},
		Admin:    admin.Options{Load: g.Load, SharedManifest: s.Store != ""},
		Refresh:  s.Refresh,
		MaxCalls: s.MaxCalls,
		// Even the smallest share must have room for the largest request.
		MaxRequestMemory: max(s.MaxRequestMemory, limit.PairShares*s.MaxRequest),
	})
	if err != nil {
		return err
	}
	g.closers.addGraceful(func(ctx context.Context) error {
		g.Core.Close(ctx)
		return nil
	})
	g.oauth = oauthserver.New(g.Core.Auth, g.Store, g.Key, oauthserver.Options{Fetch: guard.Client(egress.Scope{}), Log: s.Log})
	return nil
}
