//go:build unix && !linux

package disk

import "golang.org/x/sys/unix"

// blockSize is the unit in which statfs counts blocks.
func blockSize(system *unix.Statfs_t) int64 { return int64(system.Bsize) }
