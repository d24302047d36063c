package harness

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// Node returns the command that runs Node in conformance/node, where npm's programs
// are under node_modules/.bin. Whatever it and its children listen on is on loopback.
func Node(t gatewaytest.T, args ...string) *exec.Cmd {
	t.Helper()
	dir := filepath.Join(testenv.Root(), "conformance", "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testenv.Missing(t, "the npm packages")
	}
	if node22() == "" {
		testenv.Missing(t, "Node 22")
	}
	cmd := exec.Command(node22(), args...)
	preload := url.URL{Scheme: "file", Path: filepath.Join(dir, "loopback.js")}
	cmd.Dir = dir
	cmd.Env = []string{
		"NODE_OPTIONS=--import=" + preload.String(),
		"PATH=" + filepath.Dir(cmd.Path) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	return cmd
}

// node22 finds a Node of version 22 or later, or returns "".
var node22 = sync.OnceValue(func() string {
	for _, name := range []string{filepath.Join(testenv.Root(), ".tools", "node", "bin", "node"), "node"} {
		check := exec.Command(name, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)")
		if err := check.Run(); err == nil {
			return name
		}
	}
	return ""
})

// Everything starts npm's server-everything on "streamableHttp" or "sse", and returns its origin.
func Everything(t gatewaytest.T, transport string) string {
	t.Helper()
	address := testenv.Address(t)
	cmd := Node(t, "node_modules/.bin/mcp-server-everything", transport)
	cmd.Env = append(cmd.Env, "PORT="+testenv.Port(address))
	testenv.Spawn(t, cmd).Expect("on port " + testenv.Port(address))
	return "http://" + address
}
