package disk

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// Measure returns the usage of the file system that holds dir.
func Measure(dir string) (Usage, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return Usage{}, err
	}
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return Usage{}, err
	}
	var free, total uint64
	if err := windows.GetDiskFreeSpaceEx(name, &free, &total, nil); err != nil {
		return Usage{}, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	return Usage{Free: int64(free), Total: int64(total), volume: strings.ToUpper(filepath.VolumeName(path))}, nil
}

// IsFull reports whether a file could not be written because its disk has no room.
func IsFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}
