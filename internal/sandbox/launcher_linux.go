package sandbox

import (
	"encoding/gob"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The launcher is a copy of this program that restricts itself and then becomes the command, so it does not stay.
// A thread of the gateway could do that for its child, but the child could then read the gateway's memory through it.

// The launcher's descriptors. It writes a report only if it fails.
const (
	orderFD = 3 + iota
	reportFD
	rulesetFD
)

// A launchOrder is what the launcher is to run. The environment comes with it so that it cannot steer the launcher.
type launchOrder struct {
	Path      string
	Args, Env []string
	NoNetwork bool
}

// runLauncher returns only if it fails.
func runLauncher() {
	// Restrictions hold for one thread, which is the only one to outlast exec.
	runtime.LockOSThread()
	fmt.Fprint(os.NewFile(reportFD, "report"), becomeCommand())
}

func becomeCommand() error {
	if err := closeOthersOnExec(); err != nil {
		return fmt.Errorf("listing open files: %w", err)
	}
	var order launchOrder
	if err := gob.NewDecoder(os.NewFile(orderFD, "order")).Decode(&order); err != nil {
		return fmt.Errorf("reading what to launch: %w", err)
	}
	if err := restrictThread(order.NoNetwork); err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: order.Path, Err: syscall.Exec(order.Path, order.Args, order.Env)}
}

// closeOthersOnExec leaves the command only its three streams. A descriptor that the gateway itself inherited,
// such as that of a secret, would otherwise pass on, and Landlock does not judge files that are already open.
func closeOthersOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

func restrictThread(noNetwork bool) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := landlock.LandlockRestrictSelf(rulesetFD, 0); err != nil {
		return fmt.Errorf("entering the Landlock sandbox: %w", err)
	}
	if !noNetwork {
		return nil
	}
	if err := cutNetwork(); err != nil {
		return fmt.Errorf("cutting off the network with seccomp: %w", err)
	}
	return nil
}

// dropCapabilities leaves root only what it needs to own files and change user. Others, such as CAP_PERFMON and
// CAP_SYS_RAWIO, read another process's environment or memory in spite of Landlock. With no_new_privs, none comes back.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_KILL |
		1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SYS_CHROOT
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	wanted := [2]unix.CapUserData{{
		Effective:   held[0].Effective & kept,
		Permitted:   held[0].Permitted & kept,
		Inheritable: held[0].Inheritable & kept,
	}}
	if wanted == held {
		return nil
	}
	return unix.Capset(&header, &wanted[0])
}
