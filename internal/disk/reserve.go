package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	// ReserveFile holds the reserved space. What is in it means nothing.
	ReserveFile = "reserve"
	// loanFile is locked by whoever has borrowed from the reserve, so a loan ends with its process at the latest.
	loanFile = "reserve.lock"
	// leastKept is the part of a reserve that is never lent.
	leastKept = 256 << 10
)

// A Reserve is space that no other program can take, because a file holds it. The file's size is all of its state.
type Reserve struct{ dir string }

// ReserveIn returns the reserve of a folder. It is empty until Grow is called.
func ReserveIn(dir string) Reserve { return Reserve{dir} }

func (r Reserve) path() string { return filepath.Join(r.dir, ReserveFile) }

func (r Reserve) loanLock() *flock.Flock {
	return flock.New(filepath.Join(r.dir, loanFile), flock.SetPermissions(0o600))
}

// Size is how many bytes are held.
func (r Reserve) Size() int64 {
	info, err := os.Stat(r.path())
	if err != nil {
		return 0
	}
	return info.Size()
}

// Grow holds up to n more bytes. It takes nothing back while a loan is out.
func (r Reserve) Grow(n int64) error {
	loan := r.loanLock()
	if locked, err := loan.TryLock(); err != nil || !locked {
		return err
	}
	defer func() { _ = loan.Unlock() }()
	file, err := os.OpenFile(r.path(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	err = allocate(file, r.Size(), n)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = io.CopyN(file, rand.Reader, n) // A file system that compresses would give zeros no room.
	}
	return errors.Join(err, file.Close())
}

// Lent reports whether a loan is out.
func (r Reserve) Lent() bool {
	loan := r.loanLock()
	locked, err := loan.TryLock()
	_ = loan.Unlock()
	return err == nil && !locked
}

// Release gives up to n bytes to the file system, but keeps so many. It reports whether it gave any.
func (r Reserve) Release(n, keep int64) bool {
	held := r.Size()
	left := max(held-n, keep)
	return left < held && os.Truncate(r.path(), left) == nil
}

// Borrow releases half of the reserve for files in a folder, if that is on the same disk and has less room than this.
// Nothing is taken back until end is called. Where there is nothing to borrow, the writer meets the full disk as it is.
func (r Reserve) Borrow(forFolder string) (end func()) {
	here, err := Measure(r.dir)
	there, otherErr := Measure(forFolder)
	half := r.Size() / 2
	if err != nil || otherErr != nil || here.volume != there.volume || there.Free >= half {
		return func() {}
	}
	loan := r.loanLock()
	if loan.Lock() != nil {
		return func() {}
	}
	r.Release(half, leastKept)
	return func() { _ = loan.Unlock() }
}
