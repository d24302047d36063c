//go:build unix

package testenv

import (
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
