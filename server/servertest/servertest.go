// Package servertest starts the real parts of a gateway that are below HTTP. It is for tests that need
// to reach inside, or to put a store of their own underneath. Any other test uses gatewaytest.
package servertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/auth/oauthserver"
	"gatehouse/internal/audit"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway/core"
	"gatehouse/tools"
	"gatehouse/tools/provider/mcp"
)

// Parts last until the test ends.
type Parts struct {
	*core.Core
	Key   *seal.Key
	OAuth *oauthserver.Server
}

// Start returns the parts on opts.Store, with a project for each manifest's text.
// It fills in the key, the audit log, the guard and the one provider mcp.
func Start(t testing.TB, opts core.Options, manifests ...string) Parts {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var err error
	opts.Key = seal.NewRandom()
	opts.Audit, err = audit.Open(t.Context(), opts.Store, opts.Key, zerolog.Nop())
	check(err)
	t.Cleanup(func() { _ = opts.Audit.Close() })
	opts.Auth.WeakPasswordHashes = true
	opts.Dialer.Guard = egress.New(egress.Options{})
	opts.Dialer.Providers = map[string]tools.Provider{"mcp": mcp.New(mcp.Options{})}
	opened, err := core.Open(t.Context(), opts)
	check(err)
	t.Cleanup(func() { opened.Close(t.Context()) })

	var projects []*manifest.Manifest
	for _, text := range manifests {
		path := filepath.Join(t.TempDir(), manifest.FileName)
		check(os.WriteFile(path, []byte(text), 0o600))
		m, err := manifest.Load(path)
		check(err)
		projects = append(projects, m)
	}
	check(opened.Loader.Load(t.Context(), projects...))
	return Parts{Core: opened, Key: opts.Key, OAuth: oauthserver.New(opened.Auth, opts.Store, opts.Key, oauthserver.Options{})}
}
