// Package harness starts the real gatehouse binary and real downstreams on
// loopback, and talks to them as people and MCP clients do. Everything that it
// starts ends with the test, and any failure of its own fails the test.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	notes := harness.Notes(t, harness.Modern)
//	g := harness.Start(t, "connectors: [{slug: notes, provider: mcp, url: "+notes.URL+"}]")
//	owner := g.Owner()
//	client := g.Connect(owner.Token(), harness.Legacy)
//	held := client.Call("notes__send_note", `{"text": "hello"}`)
//	owner.Approve(held.ApprovalURL)
package harness

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// T is what the harness needs of [testing.T]. The benchmark has its own.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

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

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

// Main runs a package's tests and removes the binary that they shared. Call it from TestMain.
// A test binary that a gateway has started as a stdio [Stage] serves that instead.
func Main(m interface{ Run() int }) {
	if serveStage() {
		return
	}
	code := m.Run()
	RemoveBinary()
	os.Exit(code)
}

// RemoveBinary removes the gatehouse binary that this process built.
func RemoveBinary() { os.RemoveAll(binaryDir()) }

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

func binaryDir() string {
	return filepath.Join(Root(), ".tools", fmt.Sprint("run-", os.Getpid()))
}

// binary builds gatehouse once, with the race detector if this process has it.
// GATEHOUSE_TEST_BINARY names a program to use instead, which is how to see that a
// new test fails on an earlier release.
var binary = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("GATEHOUSE_TEST_BINARY"); given != "" {
		return given, nil
	}
	if err := noteSources(); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir(), "gatehouse")
	build := exec.Command("go", "build", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	} else {
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it ships
	}
	build.Args = append(build.Args, "./cmd/gatehouse")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building gatehouse: %w\n%s", err, output)
	}
	return path, nil
})

// noteSources lists the source folders, which is how `go test` learns that a
// cached result depends on them.
func noteSources() error {
	return filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != Root() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}

// Address returns a loopback address that stays this test's own while nothing
// listens there, so that a server can restart on it. The port is below those that
// the system hands out, and a UDP socket of the same number keeps other tests off it.
func Address(t T) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if free(address) {
			return address
		}
	}
	t.Fatalf("found no free port")
	return ""
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func free(address string) bool {
	// A child that was forked meanwhile would hold the socket open for a moment. On
	// Linux, os forks one without the lock when it first deals with any process.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// Eventually waits until done reports true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Missing skips a test that needs a program which is not here. Under CI=true it fails it.
func Missing(t T, program string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: run `make test`", program)
	}
	fmt.Printf("SKIP: a test needs %s: run `make test`\n", program)
	t.Skipf("this test needs %s", program)
}

// Decode reads JSON as a V.
func Decode[V any](t T, text string) (v V) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v, in %.2000s", err, text)
	}
	return v
}

// ReadFile returns the file at the path that these parts make.
func ReadFile(t T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return string(content)
}

// Check ends the test if there is an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
