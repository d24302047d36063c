package testenv

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is a running program. If it reports a data race or a panic, the test
// fails; if the test fails, its output is logged.
type Process struct {
	// Stdin is the program's input.
	Stdin io.WriteCloser

	t           T
	cmd         *exec.Cmd
	stdout, all Buffer
	exited      chan struct{}
	quiet       bool
}

var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |http: panic serving`)

// Spawn starts cmd with cmd.Env added to this process's environment, less its GATEHOUSE_ variables.
func Spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GATEHOUSE_") })
	cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, cmd.Env)
	cmd.Stdout = io.MultiWriter(&p.stdout, &p.all)
	cmd.Stderr = &p.all
	cmd.WaitDelay = time.Second
	var err error
	p.Stdin, err = cmd.StdinPipe()
	Check(t, err)
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if crash.MatchString(p.Output()) {
			t.Errorf("%s raced or panicked", p)
		}
		if t.Failed() && !p.quiet {
			t.Logf("output of %s:\n%.20000s", p, p.Output())
		}
	})
	return p
}

func (p *Process) String() string {
	return filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")
}

// Quiet keeps the output of a command that did its job out of the log of a test that fails.
func (p *Process) Quiet() { p.quiet = true }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// CPU returns the user and system time that the program has spent. While it runs, that needs Linux.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	if p.hasExited() {
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	}
	return p.cpuSoFar()
}

// Stdout returns what the program has written to its standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Output is Stdout and the standard error together.
func (p *Process) Output() string { return p.all.String() }

// Expect waits for output that matches a regular expression, and returns its last group.
func (p *Process) Expect(pattern string) string {
	p.t.Helper()
	var match []string
	expression := regexp.MustCompile(pattern)
	p.Until("output that matches "+pattern, func() bool {
		match = expression.FindStringSubmatch(p.Output())
		return match != nil
	})
	return match[len(match)-1]
}

// Until is Eventually, but gives up at once if the program exits.
func (p *Process) Until(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		exited := p.hasExited()
		ok := done()
		if exited && !ok {
			p.t.Fatalf("%s exited with %d before %s", p, p.cmd.ProcessState.ExitCode(), what)
		}
		return ok
	})
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the program to exit and returns its code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Errorf("%s did not exit", p)
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() int {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited already
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
}

// A Buffer gathers output that one goroutine writes while others read it.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
