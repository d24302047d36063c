package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
)

// A run stands in for a test, so that the benchmark can use the harness.
type run struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
	ending   sync.Once
}

// newRun returns a run that also cleans up when it is interrupted.
func newRun() *run {
	t := new(run)
	t.Cleanup(harness.RemoveBinary)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { t.Fatalf("%v", <-signals) }()
	return t
}

func (*run) Helper()                  {}
func (*run) Context() context.Context { return context.Background() }
func (t *run) Failed() bool           { return t.failed.Load() }

func (*run) Logf(format string, args ...any)    { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (t *run) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *run) Errorf(format string, args ...any) {
	t.failed.Store(true)
	t.Logf("bench: "+format, args...)
}

func (t *run) Fatalf(format string, args ...any) {
	if !t.failed.Swap(true) {
		t.Logf("bench: "+format, args...)
	}
	t.exit()
}

func (t *run) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

// TempDir is under the repository, since /tmp may be in memory, where a sync costs nothing.
func (t *run) TempDir() string {
	parent := filepath.Join(testenv.Root(), ".tools")
	err := os.MkdirAll(parent, 0o755)
	var dir string
	if err == nil {
		dir, err = os.MkdirTemp(parent, "bench-")
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// exit cleans up and ends the process.
func (t *run) exit() {
	t.ending.Do(func() {
		t.mu.Lock() // for good: nothing more may be started
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		if t.Failed() {
			os.Exit(1)
		}
		os.Exit(0)
	})
}
