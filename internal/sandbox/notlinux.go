//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"time"
)

// grants records what a running program is kept from, on a system whose rules go by path.
type grants struct{ *protection }

// fitTest returns a function that reports whether a program is kept from all that is protected now.
func fitTest(now *protection) func(*grants) bool {
	return func(g *grants) bool {
		readable := func(path string) bool {
			return !slices.ContainsFunc(g.secret, func(folder string) bool { return within(folder, path) })
		}
		writable := func(path string) bool { return !g.covers(path) }
		return !slices.ContainsFunc(now.secret, readable) && !slices.ContainsFunc(now.unchangeable(), writable)
	}
}

// misses is never so where rules go by path.
func (*grants) misses(string, bool) bool { return false }

// missesNewEntry is never so where rules go by path.
func (*grants) missesNewEntry(_, _ string) bool { return false }

// changeTime returns when a file was last written, or the zero time if there is none.
func changeTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// waitFor waits for cmd, and then calls ended.
func waitFor(cmd *exec.Cmd, ended func()) error {
	defer ended()
	return cmd.Wait()
}

// runLauncher has nothing to do, since only Linux needs a launcher.
func runLauncher() {}
