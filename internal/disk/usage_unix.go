//go:build unix

package disk

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Measure returns the usage of the file system that holds dir.
func Measure(dir string) (Usage, error) {
	var system unix.Statfs_t
	var folder unix.Stat_t
	if err := errors.Join(unix.Statfs(dir, &system), unix.Stat(dir, &folder)); err != nil {
		return Usage{}, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	unit := blockSize(&system)
	return Usage{Free: int64(system.Bavail) * unit, Total: int64(system.Blocks) * unit, volume: fmt.Sprint(folder.Dev)}, nil
}

// IsFull reports whether a file could not be written because its disk, or its user's quota, has no room.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
