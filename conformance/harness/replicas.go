package harness

import (
	"slices"

	"gatehouse/server/gateway/gatewaytest"
)

// OnStore makes a gateway that has not been started keep its state at a store URL.
func (g *Gateway) OnStore(store string) *Gateway {
	g.Env = append(g.Env, "GATEHOUSE_STORE="+store, "GATEHOUSE_KEY="+gatewaytest.Key)
	return g
}

// Replica returns another gateway, not started, with g's flags and environment, a
// copy of its manifest, and an address and a data folder of its own.
func (g *Gateway) Replica() *Gateway {
	g.t.Helper()
	replica := New(g.t, g.Manifest())
	replica.Flags = slices.Clone(g.Flags)
	replica.Env = slices.Clone(g.Env)
	return replica
}

// A Fleet is replicas on one store behind a round-robin balancer.
type Fleet struct {
	// Gateway has the balancer's URL, which is every replica's public one, and the
	// first replica's folders and first process. Stop and start through Replicas.
	*Gateway
	Replicas []*Gateway
}

// StartFleet starts n replicas at once on a store URL, with further flags for `serve`.
func StartFleet(t gatewaytest.T, store string, n int, manifest string, flags ...string) *Fleet {
	t.Helper()
	first := New(t, manifest).OnStore(store)
	first.Flags = flags
	f := &Fleet{Replicas: []*Gateway{first}}
	for range n - 1 {
		f.Replicas = append(f.Replicas, first.Replica())
	}
	var origins []string
	for _, g := range f.Replicas {
		origins = append(origins, g.URL)
	}
	public := gatewaytest.Balance(t, origins...)
	for _, g := range f.Replicas {
		g.Env = append(g.Env, "GATEHOUSE_PUBLIC_URL="+public)
		g.Process = g.Serve()
	}
	for _, g := range f.Replicas {
		g.Expect("listening on " + g.URL)
	}
	front := *first
	front.URL = public
	front.MCP = public + gatewaytest.MCPPath
	f.Gateway = &front
	return f
}
