//go:build unix

package sandbox

import (
	"sync"
	"syscall"
)

// A group is the id of a process group that this package created.
type group int

// signal reports whether the group still had a member. It is the only place where a group is signalled.
func (g group) signal(signal syscall.Signal) bool {
	// To kill(2), 0 and 1 would mean our own group and every process.
	if g <= 1 {
		return false
	}
	return syscall.Kill(-int(g), signal) == nil
}

// A family is a program and the descendants that stay in its process group.
type family struct {
	mu sync.Mutex
	// group is 0 before the program starts and after it has ended, when its id may become another's.
	group group
}

// startDirectly starts the command as it stands, and tells the reaper of it. A session of its own gives it a
// process group, because npx and the like run the server as their child, and takes away the gateway's terminal.
func (p *Process) startDirectly() error {
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	p.family.group = group(p.cmd.Process.Pid)
	p.sandbox.reaper.add(p.family.group)
	return nil
}

func (f *family) signal(signal syscall.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.group.signal(signal)
}

func (f *family) terminate() { f.signal(syscall.SIGTERM) }

func (f *family) kill() { f.signal(syscall.SIGKILL) }

// release kills what is left of the family, and makes sure that it is never signalled again.
func (f *family) release(r *reaper) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.group.signal(syscall.SIGKILL)
	r.remove(f.group)
	f.group = 0
}
