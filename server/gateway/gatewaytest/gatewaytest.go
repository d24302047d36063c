// Package gatewaytest starts the real gateway in the test's own process, with real downstreams on loopback, and talks to
// it as people and MCP clients do. Everything that it starts ends with the test, and any failure of its own fails the
// test. Tests that use it may run in parallel. The product must not import it.
//
//	func TestMain(m *testing.M) { gatewaytest.Main(m) }
//
//	notes := gatewaytest.Notes(t, gatewaytest.Modern)
//	g := gatewaytest.Start(t, "connectors: [{slug: notes, provider: mcp, url: "+notes.URL+"}]")
//	owner := g.Owner()
//	client := g.Connect(owner.Token(), gatewaytest.Legacy)
//	held := client.Call("notes__send_note", `{"text": "hello"}`).Is("pending_approval")
//	owner.Approve(held.ApprovalURL)
//
// It imports nearly every package, so the tests beside one of those must be in an external test package, such as broker_test.
package gatewaytest

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"gatehouse/internal/sandbox"
	"gatehouse/internal/testenv"
)

// T is what this package needs of [testing.T].
type T = testenv.T

// Patience bounds every wait. Only a failing test uses it up.
const Patience = testenv.Patience

// An Era is the protocol revision that a client or a downstream speaks.
type Era string

const (
	// Legacy is the last revision with a handshake and sessions.
	Legacy Era = "2025-11-25"
	// Modern is the first without them.
	Modern Era = "2026-07-28"
)

// Eras returns both eras.
func Eras() []Era { return []Era{Legacy, Modern} }

// EachEra runs a test once in each era, in parallel.
func EachEra(t *testing.T, test func(*testing.T, Era)) {
	t.Helper()
	for _, era := range Eras() {
		t.Run(string(era), func(t *testing.T) {
			t.Parallel()
			test(t, era)
		})
	}
}

// Main runs a package's tests. TestMain must call it, and then return.
// A gateway starts the test binary again as the sandbox's helper or as a stdio [Stage], and Main then does that job instead.
func Main(m interface{ Run() int }) {
	sandbox.RunHelper()
	isStage := serveStage()
	if isStage {
		return
	}
	// These tests mostly wait, so more of them should run at once than there are cores. -parallel overrides this.
	_ = flag.Set("test.parallel", fmt.Sprint(max(8, runtime.GOMAXPROCS(0))))
	m.Run() // the test binary exits with its result when TestMain returns
}

// variables numbers the names that Variable makes.
var variables atomic.Int64

// Variable sets an environment variable until the test ends, and returns its name, for a manifest's secret_env or the like.
// The name is prefix and a number that no other test has, so unlike [testing.T.Setenv] it is safe in parallel tests.
func Variable(t T, prefix, value string) (name string) {
	t.Helper()
	name = fmt.Sprint(prefix, "_", variables.Add(1))
	Check(t, os.Setenv(name, value))
	t.Cleanup(func() { _ = os.Unsetenv(name) })
	return name
}
