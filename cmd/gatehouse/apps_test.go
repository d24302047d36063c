package main

import (
	"bytes"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gatehouse/tools/apps/registrytest"
)

// cacheVariables say where the user's cache is, on Linux, macOS and Windows.
func cacheVariables() []string { return []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} }

// TestApps runs its script with a registry at $GATEHOUSE_REGISTRY, which `outage` stops.
func TestApps(t *testing.T) {
	var registry registrytest.Registry
	registry.Put(append(
		registrytest.Numbered(150),
		registrytest.Server{
			Name:        "com.example/linear",
			Title:       "Linear",
			Description: "\x1b[2JThe real one",
			Remotes:     registrytest.At("https://example.com/mcp"),
		},
		registrytest.Server{
			Name:    "com.example/linear-old",
			Status:  "deprecated",
			Remotes: registrytest.At("https://{team}.example.com/mcp"),
		},
	)...)
	server := httptest.NewServer(&registry)
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/apps",
		Setup: func(env *testscript.Env) error {
			for _, name := range cacheVariables() {
				env.Setenv(name, env.WorkDir)
			}
			env.Setenv("GATEHOUSE_REGISTRY", server.URL)
			env.Setenv("GORACE", quickExit)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exitsWith, "outage": func(*testscript.TestScript, bool, []string) { server.Close() },
		},
	})
}

// BenchmarkAppsCommand times the whole program, from its start to its exit, over 10,000 cached entries.
func BenchmarkAppsCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "gatehouse.exe")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	var registry registrytest.Registry
	registry.Put(registrytest.Numbered(10_000)...)
	server := httptest.NewServer(&registry)
	defer server.Close()
	for _, name := range cacheVariables() {
		b.Setenv(name, filepath.Dir(program))
	}
	search := func(b *testing.B, arg, want string) {
		out, err := exec.Command(program, "connectors", "apps", "--registry", server.URL, arg).CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte(want)) {
			b.Fatalf("%v: %s", err, out)
		}
	}
	search(b, "--refresh", "linear")
	for query, want := range map[string]string{"tool-09999": "maker09999", "your agents": "9,980 more"} {
		b.Run(query, func(b *testing.B) {
			for b.Loop() {
				search(b, query, want)
			}
		})
	}
}
