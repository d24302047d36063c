// Package testenv gives tests what they need of the machine: ports, child programs, a real PostgreSQL or Redis, and a small disk.
// Everything that it starts is on loopback and ends with the test. It must not know the gateway, so that the tests of
// any package can use it. The product must not import it.
package testenv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// T is what the test packages need of [testing.T]. The benchmark has its own.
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

// Patience bounds every wait. Only a failing test uses it up.
const Patience = 90 * time.Second

// Check ends the test if there is an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Contains fails the test unless text holds each of the parts.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %.3000s", part, text)
		}
	}
}

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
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
		if Free(address) {
			return address
		}
	}
	t.Fatalf("found no free port")
	return ""
}

// Free reports whether a server could listen on the address now.
func Free(address string) bool {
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

// AwaitFree waits until a server in this process can listen on the address again. A child
// process that another test was starting when the server stopped holds its old listener for a moment.
func AwaitFree(t T, address string) {
	t.Helper()
	Eventually(t, address+" to be free", func() bool { return Free(address) })
}

// Eventually waits until done reports true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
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

// Port returns the port of an address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
