package sandbox

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// auditArch is how seccomp names this processor's system calls, or 0 where the filter has not been written for them.
func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// cutNetwork keeps this thread, and what it runs, from making any socket that could leave the machine or reach a port.
// Landlock's own network rules cover only plain TCP and, on the newest kernels, UDP.
func cutNetwork() error {
	// These are offsets in struct seccomp_data. The argument's is that of its low half on a little-endian processor.
	const (
		callNumber    = 0
		architecture  = 4
		firstArgument = 16
	)
	const (
		allow      = unix.SECCOMP_RET_ALLOW
		deny       = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
		noSuchCall = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
		// firstX32Call begins a second numbering of the calls on amd64.
		firstX32Call = 0x40000000
	)
	filter := []unix.SockFilter{
		load(architecture),
		skipIf(unix.BPF_JEQ, auditArch()), answer(noSuchCall),
		load(callNumber),
		skipUnless(unix.BPF_JGE, firstX32Call), answer(noSuchCall),
		// io_uring makes sockets without a system call that a filter would see.
		skipUnless(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP), answer(noSuchCall),
		skipIf(unix.BPF_JEQ, unix.SYS_SOCKET), answer(allow),
		load(firstArgument),
		skipUnless(unix.BPF_JEQ, unix.AF_UNIX), answer(allow),
		// Programs list the machine's interfaces through netlink as they start.
		skipUnless(unix.BPF_JEQ, unix.AF_NETLINK), answer(allow),
		answer(deny),
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
		uintptr(unsafe.Pointer(&program))) //nolint:gosec // the kernel takes the filter by its address
	if errno != 0 {
		return errno
	}
	return nil
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// skipIf passes over the next instruction if the loaded word compares so with the value.
func skipIf(comparison uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: 1}
}

func skipUnless(comparison uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: 1}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}
