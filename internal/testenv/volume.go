package testenv

import (
	"fmt"
	"os"
	"path/filepath"

	"gatehouse/internal/disk"
)

// A Volume is a small file system of a test's own, which can really be full.
type Volume struct {
	Dir string
	t   T
}

// NewVolume mounts a tmpfs of so many MiB until the test ends. It skips the test where that is not allowed.
func NewVolume(t T, mebibytes int) *Volume {
	t.Helper()
	v := &Volume{Dir: t.TempDir(), t: t}
	unmount, err := mountTmpfs(v.Dir, mebibytes)
	if err != nil {
		fmt.Println("SKIP: a test needs to mount a tmpfs: run it on Linux, as root or under `unshare -Urm`")
		t.Skipf("this test needs to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { Check(t, unmount()) })
	return v
}

func (v *Volume) filler() string { return filepath.Join(v.Dir, "filler") }

// Free returns the bytes that can still be written.
func (v *Volume) Free() int64 {
	v.t.Helper()
	usage, err := disk.Measure(v.Dir)
	Check(v.t, err)
	return usage.Free
}

// Fill takes all but so many bytes, as another program would.
func (v *Volume) Fill(leave int64) {
	v.t.Helper()
	file, err := os.OpenFile(v.filler(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Check(v.t, err)
	defer file.Close()
	for free := v.Free(); free > leave; free = v.Free() {
		if _, err := file.Write(make([]byte, min(free-leave, 1<<20))); !disk.IsFull(err) {
			Check(v.t, err)
		}
	}
}

// Unfill gives back what Fill has taken.
func (v *Volume) Unfill() {
	v.t.Helper()
	Check(v.t, os.Remove(v.filler()))
}
