package gateway

import (
	"gatehouse/broker/inventory"
	"gatehouse/internal/sandbox"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/provider/composio"
	"gatehouse/tools/provider/graphql"
	"gatehouse/tools/provider/mcp"
	"gatehouse/tools/provider/openapi"
	"gatehouse/tools/provider/pipedream"
	"gatehouse/tools/provider/postman"
	"gatehouse/tools/provider/routes"
)

// newProviders returns the providers that are built in, by their name in the manifest.
func newProviders(s Settings, box *sandbox.Sandbox) map[string]tools.Provider {
	newMCP := func() tools.Provider {
		return mcp.New(mcp.Options{
			Version: s.Version, Idle: s.Idle, MaxProcesses: s.MaxProcesses, MaxCallerProcesses: s.MaxCallerProcesses,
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

// NewProber returns what reaches a manifest's connectors with no server running, until done is called.
// The stdio servers that it starts are kept from the files that the settings and the manifest name.
func NewProber(s Settings, m *manifest.Manifest) (_ inventory.Prober, done func()) {
	paths := ownPaths(s)
	paths.Add(projectPaths(m))
	box := sandbox.New(func() sandbox.Protected { return paths })
	providers := newProviders(s, box)
	done = func() {
		for _, p := range providers {
			p.Close()
		}
		box.Close()
	}
	return inventory.Prober{Providers: providers, Guard: NewGuard(), MaxSpec: s.MaxSpec}, done
}
