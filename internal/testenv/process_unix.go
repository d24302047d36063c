//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Freeze stops the program where it stands, with its sockets open, until Thaw.
func (p *Process) Freeze() { Check(p.t, p.cmd.Process.Signal(syscall.SIGSTOP)) }

// Thaw lets it go on.
func (p *Process) Thaw() { Check(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }

func (p *Process) cpuSoFar() time.Duration {
	// This is the clock that clock_getcpuclockid(3) names. /proc counts only hundredths of a second.
	var spent unix.Timespec
	Check(p.t, unix.ClockGettime(int32(^p.PID()<<3|2), &spent))
	return time.Duration(spent.Nano())
}

// nobody is the user that a server runs as in place of root, which PostgreSQL refuses.
const nobody = 65534

func runUnprivileged(cmd *exec.Cmd) {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

func giveToUnprivileged(t T, path string) {
	t.Helper()
	if os.Geteuid() == 0 {
		Check(t, os.Chown(path, nobody, nobody))
	}
}

// killWithChildren is kill -9 for a program and its children. It is frozen first, so that it starts no more.
func killWithChildren(p *Process) {
	p.Freeze()
	listed, _ := exec.Command("pgrep", "-P", strconv.Itoa(p.PID())).Output() // It fails if there are none.
	for _, child := range strings.Fields(string(listed)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have exited.
		}
	}
	p.Kill()
}
