// Package harness adds to [gatewaytest] what needs another program: the real gatehouse binary, Node and Chromium.
// Everything that it starts is on loopback and ends with the test, and any failure of its own fails the test.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	g := harness.Start(t, manifest, "--max-calls", "8")
//	g.Run("audit", "verify")
//	g.Kill()
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// Main is [gatewaytest.Main], and also removes the binary that the tests shared.
func Main(m interface{ Run() int }) {
	gatewaytest.Main(m)
	RemoveBinary()
}

// RemoveBinary removes the gatehouse binary that this process built.
func RemoveBinary() { os.RemoveAll(binaryDir()) }

func binaryDir() string {
	return filepath.Join(testenv.Root(), ".tools", fmt.Sprint("run-", os.Getpid()))
}

// binary builds gatehouse once, with the race detector if this process has it.
// GATEHOUSE_TEST_BINARY names a program to use instead. `make test` sets it, and it is also how to see that a
// new test fails on an earlier release.
var binary = sync.OnceValues(func() (string, error) {
	if err := noteSources(); err != nil {
		return "", err
	}
	if given := os.Getenv("GATEHOUSE_TEST_BINARY"); given != "" {
		return given, nil
	}
	path := filepath.Join(binaryDir(), "gatehouse")
	build := exec.Command("go", "build", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	} else {
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it ships
	}
	build.Args = append(build.Args, "./cmd/gatehouse")
	build.Dir = testenv.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building gatehouse: %w\n%s", err, output)
	}
	return path, nil
})

// noteSources lists the source folders, which is how `go test` learns that a
// cached result depends on them.
func noteSources() error {
	return filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != testenv.Root() &&
			(strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}
