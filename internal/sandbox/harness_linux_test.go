package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary be a helper, or a program that dials one address.
func TestMain(m *testing.M) {
	RunHelper()
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// A machine is a home folder with a project and a data folder in their usual places, and a sandbox that protects them.
type machine struct {
	*Sandbox
	t    testing.TB
	home string

	mu        sync.Mutex
	protected Protected
}

const (
	dataFolder = ".local/state/gatehouse"
	masterKey  = dataFolder + "/master.key"
	manifest   = "project/gatehouse.yaml"
)

func newMachine(t testing.TB) *machine {
	t.Helper()
	if landlockVersion() < versionScopes {
		t.Skip("this test needs the Landlock of Linux 6.12 or later")
	}
	m := &machine{t: t, home: realPath(t.TempDir())}
	m.Sandbox = New(func() Protected {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.protected
	})
	t.Cleanup(m.Close)
	m.write(masterKey, manifest, "project/readme", "project/notes/a", "documents/b")
	m.protect(Protected{Secret: m.paths(dataFolder, ".config/gatehouse"), ReadOnly: m.paths(manifest)})
	return m
}

func (m *machine) protect(more Protected) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.protected.Add(more)
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) paths(names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, m.path(name))
	}
	return paths
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// write creates files, with the folders above them.
func (m *machine) write(names ...string) {
	m.t.Helper()
	for _, path := range m.paths(names...) {
		m.check(os.MkdirAll(filepath.Dir(path), 0o700))
		m.check(os.WriteFile(path, []byte("text\n"), 0o600))
	}
}

func (m *machine) command(name string) *exec.Cmd {
	cmd := exec.Command(name)
	cmd.Dir = m.home
	cmd.Env = []string{"HOME=" + m.home, "PATH=/usr/bin:/bin", "LC_ALL=C"}
	return cmd
}

// A shell is a running program that carries out the commands that it is sent.
type shell struct {
	*Process
	t        testing.TB
	input    io.WriteCloser
	output   *bufio.Scanner
	outdated atomic.Bool
	// end closes its input and waits for it.
	end func()
}

func (m *machine) shell(limits *Limits) *shell {
	m.t.Helper()
	s := &shell{t: m.t}
	cmd := m.command("/bin/sh")
	input, err := cmd.StdinPipe()
	m.check(err)
	output, err := cmd.StdoutPipe()
	m.check(err)
	s.input = input
	s.output = bufio.NewScanner(output)
	s.Process, err = m.Start(cmd, limits, func() { s.outdated.Store(true) })
	m.check(err)
	s.end = sync.OnceFunc(func() {
		_ = input.Close()
		_ = s.Wait()
	})
	m.t.Cleanup(s.end)
	return s
}

func (s *shell) run(command string) (output string, ok bool) {
	s.t.Helper()
	fmt.Fprintf(s.input, "(%s) </dev/null 2>&1; echo \"exit:$?\"\n", command)
	for s.output.Scan() {
		text, status, last := strings.Cut(s.output.Text(), "exit:")
		output += text + "\n"
		if last {
			return strings.TrimSpace(output), status == "0"
		}
	}
	s.t.Fatalf("the shell ended during %s: %s", command, output)
	return "", false
}

// can returns the output of the last command.
func (s *shell) can(commands ...string) (output string) {
	s.t.Helper()
	for _, command := range commands {
		var ok bool
		output, ok = s.run(command)
		if !ok {
			s.t.Errorf("%s failed: %s", command, output)
		}
	}
	return output
}

// cannot wants each command to be refused by the system, and not to fail for another reason.
func (s *shell) cannot(commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		output, ok := s.run(command)
		if ok || !s.SoundsDenied(output) && !strings.Contains(output, "cross-device") {
			s.t.Errorf("%s was not refused: %.200s", command, output)
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func says(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %q, want it to have %q", fmt.Sprint(got), want)
	}
}
