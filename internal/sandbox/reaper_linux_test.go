package sandbox

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
)

// startStubborn starts a process that ignores SIGTERM and outlives its parent.
func startStubborn(s *shell) (pid string) {
	return s.can("trap '' TERM; sleep 120 >/dev/null 2>&1 & echo $!")
}

func isRunning(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func waitForEnd(t *testing.T, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, "process "+pid+" to end", func() bool { return !isRunning(pid) })
	}
}

func TestWhatAProgramLeftEndsWithItAndNothingOfAnothers(t *testing.T) {
	m := newMachine(t)
	first := m.shell(nil)
	left := startStubborn(first)
	others := startStubborn(m.shell(nil))
	first.end()
	waitForEnd(t, left)
	if !isRunning(others) {
		t.Error("a process of another program ended")
	}
	if first.family.group != 0 || len(m.reaper.groups) != 1 {
		t.Errorf("an ended group can still be signalled: %d, and the reaper has %v", first.family.group, m.reaper.groups)
	}
}

func TestTheReaperForgetsAGroupThatHasEnded(t *testing.T) {
	got := readGroups(strings.NewReader("add 500\nadd 600\nremove 500\n"))
	if !maps.Equal(got, map[group]bool{600: true}) {
		t.Errorf("got %v", got)
	}
}

// The reaper's input ends here as it does when the gateway is killed.
func TestTheReaperEndsEveryProgramAndIsReplacedIfItDies(t *testing.T) {
	m := newMachine(t)
	s := m.shell(nil)
	pids := []string{startStubborn(s), fmt.Sprint(s.cmd.Process.Pid)}
	current := func() *os.Process {
		m.reaper.mu.Lock()
		defer m.reaper.mu.Unlock()
		return m.reaper.cmd.Process
	}
	first := current()
	m.check(first.Kill())
	eventually(t, "a new reaper", func() bool { return current() != first })
	m.reaper.close()
	waitForEnd(t, pids...)
	if _, err := os.Stat(m.tempRoot); err == nil {
		t.Error("the temporary folders were left")
	}
}

// BenchmarkStart runs `true` with and without the sandbox.
func BenchmarkStart(b *testing.B) {
	m := newMachine(b)
	for name, box := range map[string]*Sandbox{"plain": None(), "sandboxed": m.Sandbox} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := m.command("true")
				started, err := box.Start(cmd, nil, func() {})
				m.check(err)
				m.check(started.Wait())
			}
		})
	}
}
