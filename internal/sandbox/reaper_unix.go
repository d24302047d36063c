//go:build unix

package sandbox

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// A helper is a copy of this program that is started with one of these as its first argument.
// They look like flags, so that a program which has not called RunHelper refuses them and does nothing.
const (
	launcherRole = "--sandbox-launcher"
	reaperRole   = "--sandbox-reaper"
)

// helperName is not the program's own, so that killing the program by name spares the reaper.
const helperName = "stdio-helper"

// ownProgram leads to this program's file on Linux, even after an upgrade has replaced it.
const ownProgram = "/proc/self/exe"

// RunHelper does the work of a helper and exits, if this process was started as one. Otherwise it returns at once.
func RunHelper() {
	if len(os.Args) != 2 || os.Args[0] != helperName {
		return
	}
	switch os.Args[1] {
	case launcherRole:
		runLauncher()
		syscall.Exit(1)
	case reaperRole:
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
		endGroups(readGroups(os.Stdin))
		removeTemp(os.Getenv(tempRootVariable))
		syscall.Exit(0)
	}
}

// tempRootVariable names to the reaper the folder that it removes at the end.
const tempRootVariable = "SANDBOX_TEMP_ROOT"

// readGroups reads lines such as "add 512" and "remove 512" until the input ends, which it does however the gateway dies.
func readGroups(input io.Reader) map[group]bool {
	groups := map[group]bool{}
	for {
		var verb string
		var g group
		if _, err := fmt.Fscanln(input, &verb, &g); err != nil {
			return groups
		}
		if verb == "add" {
			groups[g] = true
		} else {
			delete(groups, g)
		}
	}
}

// endGroups gives the groups a moment to end by themselves, and then kills them.
// It drops a group as soon as that is empty, because its id may then become another's.
func endGroups(groups map[group]bool) {
	const (
		looks = 30
		pause = 10 * time.Millisecond
	)
	signalAll := func(signal syscall.Signal) {
		maps.DeleteFunc(groups, func(g group, _ bool) bool { return !g.signal(signal) })
	}
	signalAll(syscall.SIGTERM)
	for i := 0; i < looks && len(groups) > 0; i++ {
		time.Sleep(pause)
		signalAll(0)
	}
	signalAll(syscall.SIGKILL)
}

// A reaper is the gateway's side of the one process that ends every program when the gateway dies.
// The kernel's own signal at a parent's death would reach only the direct child, and only on Linux.
// A nil reaper does nothing.
type reaper struct {
	tempRoot string
	// done is closed when the last such process has exited.
	done chan struct{}

	mu     sync.Mutex
	groups map[group]bool
	closed bool
	cmd    *exec.Cmd
	// input fails only if the process has died, and the next one is then told of every group.
	input io.WriteCloser
}

func startReaper(tempRoot string) (*reaper, error) {
	r := &reaper{tempRoot: tempRoot, done: make(chan struct{}), groups: map[group]bool{}}
	if err := r.spawn(); err != nil {
		return nil, err
	}
	go r.keepAlive()
	return r, nil
}

// spawn starts the process and tells it of every group. The caller holds r.mu, or is the only user.
func (r *reaper) spawn() error {
	path, err := helperProgram()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: path, Args: []string{helperName, reaperRole}, Dir: "/", Env: []string{tempRootVariable + "=" + r.tempRoot},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // so that a signal to the gateway's group misses it
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.cmd = cmd
	r.input = input
	for g := range r.groups {
		fmt.Fprintln(input, "add", g)
	}
	return nil
}

func helperProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return ownProgram, nil
	}
	return os.Executable()
}

// keepAlive replaces the process whenever it dies, until the reaper is closed. It alone changes r.cmd.
func (r *reaper) keepAlive() {
	const restartPause = 200 * time.Millisecond
	defer close(r.done)
	for {
		_ = r.cmd.Wait() // it returns at once if the last spawn failed
		r.mu.Lock()
		closed := r.closed
		r.mu.Unlock()
		if closed {
			return
		}
		time.Sleep(restartPause)
		r.mu.Lock()
		if !r.closed {
			_ = r.spawn() // a failure is tried again after the pause
		}
		r.mu.Unlock()
	}
}

func (r *reaper) add(g group) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups[g] = true
	fmt.Fprintln(r.input, "add", g)
}

func (r *reaper) remove(g group) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.groups, g)
	fmt.Fprintln(r.input, "remove", g)
}

// close returns when the process has ended the groups that are left.
func (r *reaper) close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.closed = true
	_ = r.input.Close()
	r.mu.Unlock()
	<-r.done
}
