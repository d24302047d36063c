//go:build !unix

package testenv

import (
	"os/exec"
	"time"
)

// Freeze skips the test.
func (p *Process) Freeze() { p.t.Skipf("freezing a program needs Unix") }

// Thaw has nothing to undo.
func (p *Process) Thaw() {}

func (p *Process) cpuSoFar() time.Duration {
	p.t.Skipf("the processor time of a running program needs Linux")
	return 0
}

func runUnprivileged(*exec.Cmd) {}

func giveToUnprivileged(T, string) {}

func killWithChildren(p *Process) { p.Kill() }
