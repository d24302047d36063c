package testenv

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func mountTmpfs(dir string, mebibytes int) (unmount func() error, _ error) {
	err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=0700", mebibytes))
	return func() error { return unix.Unmount(dir, unix.MNT_DETACH) }, err
}
