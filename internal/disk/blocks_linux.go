package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// blockSize is the unit in which statfs counts blocks.
func blockSize(system *unix.Statfs_t) int64 { return int64(system.Frsize) } //nolint:unconvert // not int64 on every platform

// allocate takes blocks for a part of a file without writing them.
func allocate(file *os.File, offset, length int64) error {
	return unix.Fallocate(int(file.Fd()), 0, offset, length)
}
