// Package servertest wires the real parts that the handlers stand on, for their
// tests in one process. It knows nothing of the handlers themselves.
package servertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker"
	"gatehouse/internal/audit"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/provider/mcp"
)

// Parts last until the test ends. The broker has the one provider mcp.
type Parts struct {
	Key    *seal.Key
	Audit  *audit.Log
	Auth   *auth.Service
	OAuth  *oauthserver.Server
	Broker *broker.Broker
}

// Start returns the parts on a store, with a project for each manifest's text. It sets opts.Projects.
func Start(t *testing.T, db store.Store, opts auth.Options, manifests ...string) Parts {
	t.Helper()
	var projects []*manifest.Manifest
	for _, text := range manifests {
		path := filepath.Join(t.TempDir(), manifest.FileName)
		must(0, os.WriteFile(path, []byte(text), 0o600))
		projects = append(projects, must(manifest.Load(path)))
	}
	opts.Projects = func() []*manifest.Manifest { return projects }

	ctx := t.Context()
	key := seal.NewRandom()
	log := must(audit.Open(ctx, db, key, zerolog.Nop()))
	t.Cleanup(func() { _ = log.Close() })
	a := must(auth.New(ctx, db, key, log, opts))
	t.Cleanup(a.Close)
	b := must(broker.New(ctx, db, key, log, broker.Options{
		PublicURL: a.PublicURL(), Current: a.Callers.Current, Guard: egress.New(egress.Options{}),
		Providers: map[string]tools.Provider{"mcp": mcp.New(mcp.Options{})},
	}))
	t.Cleanup(func() { b.Close(ctx) })
	must(0, b.Load(ctx, projects...))
	return Parts{Key: key, Audit: log, Auth: a, OAuth: oauthserver.New(a, db, key, oauthserver.Options{}), Broker: b}
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
