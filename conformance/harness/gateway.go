package harness

import (
	"cmp"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A Gateway is `gatehouse serve` with a project folder and a data folder of its own.
type Gateway struct {
	gatewaytest.Site
	// Process is the server since its latest start.
	*testenv.Process
	// Flags are added to `serve`, and Env to every command. Set them before Start.
	Flags, Env []string
	// Binary is an installed gatehouse to run in place of the one that the harness builds.
	Binary string

	t gatewaytest.T
}

// Start starts a gateway on a manifest, with further flags for `serve`.
func Start(t gatewaytest.T, manifest string, flags ...string) *Gateway {
	t.Helper()
	g := New(t, manifest)
	g.Flags = flags
	return g.Start()
}

// New returns a gateway that has not been started.
func New(t gatewaytest.T, manifest string) *Gateway {
	t.Helper()
	return &Gateway{
		Site: gatewaytest.NewSite(t, manifest),
		Env:  []string{"GATEHOUSE_OWNER_EMAIL=" + gatewaytest.OwnerEmail, "GATEHOUSE_OWNER_PASSWORD=" + gatewaytest.Password},
		t:    t,
	}
}

// Install has the gateway run from a copy of its binary that cp has made. Linux may cache a file that was written in
// one piece, as by the linker, in larger units. It then counts up to 15 MB more of it as a process's resident memory.
func (g *Gateway) Install() {
	g.t.Helper()
	installed := filepath.Join(g.t.TempDir(), "gatehouse")
	gatewaytest.Check(g.t, exec.Command("cp", cmp.Or(g.Binary, Gatehouse(g.t).Path), installed).Run())
	g.Binary = installed
}

// Start starts the server, or starts it again after Stop or Kill, and waits until it answers.
func (g *Gateway) Start() *Gateway {
	g.t.Helper()
	g.Process = g.Serve()
	g.Expect("listening on " + g.URL)
	return g
}

// Serve runs `gatehouse serve` and waits for nothing, for a start that should fail.
func (g *Gateway) Serve() *testenv.Process {
	g.t.Helper()
	return g.Command(append([]string{
		"serve", "--manifest", filepath.Join(g.Dir, "gatehouse.yaml"), "--data", g.Data, "--listen", strings.TrimPrefix(g.URL, "http://"),
	}, g.Flags...)...)
}

// Restart stops the server cleanly and starts it again.
func (g *Gateway) Restart() {
	g.t.Helper()
	if code := g.Stop(); code != 0 {
		g.t.Fatalf("the gateway exited with %d on SIGTERM", code)
	}
	g.Start()
}

// Reload rewrites the manifest and waits until it is in force.
func (g *Gateway) Reload(manifest string) {
	g.t.Helper()
	if refusal := g.TryReload(manifest); refusal != "" {
		g.t.Fatalf("%s", refusal)
	}
}

// TryReload is Reload, but returns the server's log line if it refuses the manifest.
func (g *Gateway) TryReload(manifest string) (refusal string) {
	g.t.Helper()
	seen := len(g.Output())
	g.WriteFile("gatehouse.yaml", manifest)
	g.Until("the reload", func() bool {
		for line := range strings.Lines(g.Output()[seen:]) {
			if strings.Contains(line, "manifest not reloaded") {
				refusal = line
			}
			if refusal != "" || strings.Contains(line, "manifest loaded") {
				return true
			}
		}
		return false
	})
	return refusal
}

// Command starts gatehouse with these arguments, on the gateway's folders.
func (g *Gateway) Command(args ...string) *testenv.Process {
	g.t.Helper()
	cmd := exec.Command(g.Binary, args...)
	if g.Binary == "" {
		cmd = Gatehouse(g.t, args...)
	}
	cmd.Dir = g.Dir
	cmd.Env = append([]string{"GATEHOUSE_DATA=" + g.Data}, g.Env...)
	return testenv.Spawn(g.t, cmd)
}

// Gatehouse returns the command that runs the binary, for Spawn.
func Gatehouse(t gatewaytest.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := binary()
	gatewaytest.Check(t, err)
	return exec.Command(path, args...)
}

// Run runs a command that must succeed, and returns its standard output.
func (g *Gateway) Run(args ...string) string {
	g.t.Helper()
	return g.Pipe("", args...)
}

// Pipe is Run with standard input.
func (g *Gateway) Pipe(input string, args ...string) string {
	g.t.Helper()
	p := g.Command(args...)
	_, _ = io.WriteString(p.Stdin, input) // a command that exits without reading says why
	p.Stdin.Close()
	if code := p.Wait(); code != 0 {
		g.t.Fatalf("%s exited with %d: %s", p, code, p.Output())
	}
	p.Quiet()
	return p.Stdout()
}

// Token runs `tokens create` with these flags. With none it is the owner's personal token.
func (g *Gateway) Token(flags ...string) gatewaytest.Token {
	g.t.Helper()
	return gatewaytest.Decode[gatewaytest.Token](g.t, g.Run(append([]string{"tokens", "create", "--json"}, flags...)...))
}

// Credential runs `connectors credential` with these flags. With none it makes a project account.
func (g *Gateway) Credential(slug, secret string, flags ...string) gatewaytest.Account {
	g.t.Helper()
	return gatewaytest.Decode[gatewaytest.Account](
		g.t,
		g.Pipe(secret, append([]string{"connectors", "credential", slug, "-", "--json"}, flags...)...),
	)
}
