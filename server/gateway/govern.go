package gateway

import (
	"context"
	"sync/atomic"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker"
	"gatehouse/internal/egress"
	"gatehouse/internal/fleet"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/server"
	"gatehouse/tools/provider/mcp"
)

// govern starts auth and the broker, each of which asks the other about what it does not own.
func (g *Gateway) govern(ctx context.Context) (err error) {
	s := g.settings
	guard := NewGuard()
	proxies, err := server.ParseProxies(s.TrustedProxies)
	if err != nil {
		return err
	}
	provider, err := s.identityProvider(guard)
	if err != nil {
		return err
	}
	tracer, err := g.startTracer(ctx)
	if err != nil {
		return err
	}
	if s.Store != "" {
		if g.fleet, err = fleet.Join(ctx, g.Store, g.Key, s.Log); err != nil {
			return err
		}
		g.closers.add(g.fleet.Leave)
	}
	var loaded atomic.Pointer[broker.Broker]
	g.Auth, err = auth.New(ctx, g.Store, g.Key, g.Audit, auth.Options{
		PublicURL: s.PublicURL, Log: s.Log,
		Provider: provider, Recheck: s.OIDCRecheck, ClientAddr: proxies.ClientAddr,
		WeakPasswordHashes: s.WeakPasswordHashes,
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
	g.closers.add(g.Auth.Close)
	g.oauth = oauthserver.New(g.Auth, g.Store, g.Key, oauthserver.Options{Fetch: guard.Client(egress.Scope{}), Log: s.Log})
	g.openSandbox()
	providers := newProviders(s, g.sandbox.Sandbox)
	g.mcp = providers["mcp"].(*mcp.Provider)
	g.Broker, err = broker.New(ctx, g.Store, g.Key, g.Audit, broker.Options{
		PublicURL:        g.Auth.PublicURL(),
		Providers:        providers,
		Guard:            guard,
		Current:          g.Auth.Callers.Current,
		Log:              s.Log,
		Observe:          g.countCalls(),
		Tracer:           tracer,
		MaxCalls:         s.MaxCalls,
		MaxRequestMemory: max(s.MaxRequestMemory, broker.PairShares*s.MaxRequest),
		Fleet:            g.fleet,
		MaxHeld:          s.MaxHeld,
		MaxWaits:         s.MaxWaits,
		Memory:           g.memory.budget(),
		MaxResult:        s.MaxResult,
		MaxSpec:          s.MaxSpec,
		MaxDepth:         s.MaxDepth,
		MaxPending:       s.MaxPending,
		CallTimeout:      s.CallTimeout,
		Refresh:          s.Refresh,
	})
	if err != nil {
		return err
	}
	loaded.Store(g.Broker)
	g.Auth.Callers.OnChange(g.Broker.Stir)
	g.closers.addGraceful(func(ctx context.Context) error {
		g.Broker.Close(ctx)
		return nil
	})
	return nil
}
