package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncData puts a file's content and size on disk. Unlike [os.File.Sync], it does not wait for the file's times.
func SyncData(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error = unix.EINTR
	for errors.Is(syncErr, unix.EINTR) {
		if err := raw.Control(func(fd uintptr) { syncErr = unix.Fdatasync(int(fd)) }); err != nil {
			return err
		}
	}
	return os.NewSyscallError("fdatasync", syncErr)
}
