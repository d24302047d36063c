package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A save waits up to lockTimeout for another to end, and tries the lock every lockRetry.
const (
	lockTimeout = 5 * time.Second
	lockRetry   = 10 * time.Millisecond
)

// Save replaces the file in one step, unless it or another of the manifest's files has
// changed since the draft was made. It keeps the file's mode, and writes through a symlink.
func (d *Draft) Save() error {
	path, err := filepath.EvalSymlinks(d.Path)
	if err != nil {
		return fmt.Errorf("save the manifest: %w", err)
	}
	lock, err := lockForSaving(path)
	if err != nil {
		return err
	}
	defer lock.Close()

	// With the lock held, files of these names can only be left from a save that was killed.
	next := hiddenSibling(path, "new")
	_ = os.Remove(next)
	_ = os.Remove(hiddenSibling(path, "lock"))
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("save the manifest: %w", err)
	}
	err = errors.Join(d.write(file, path), file.Close())
	if err == nil {
		err = d.checkUnchanged(path) // This comes last, since an editor takes no lock.
	}
	if err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(next))
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// hiddenSibling names a hidden file next to the one at path. Imports pass over hidden names.
func hiddenSibling(path, extension string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+extension)
}

// lockForSaving takes a lock that ends with the process. It locks the file's folder, so that no lock file is
// left there. Where a folder cannot be locked, as on Windows, it locks a hidden file.
func lockForSaving(path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	_, err := lock.TryLockContext(ctx, lockRetry)
	if err != nil && ctx.Err() == nil {
		lock = flock.New(hiddenSibling(path, "flock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("another program has kept the folder of %s locked for %v: "+
			"try again when it has ended", path, lockTimeout)
	case err != nil:
		return nil, fmt.Errorf("save the manifest: %w", err)
	}
	return lock, nil
}

// write fills the file that is to take the place of the one at path.
func (d *Draft) write(file *os.File, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("save the manifest: %w", err)
	}
	if !writable(info) {
		return fmt.Errorf("%s is read-only: make it writable first", d.Path)
	}
	keepOwner(file, info)
	_, err = file.Write(d.after)
	if err = errors.Join(err, file.Chmod(info.Mode().Perm()), file.Sync()); err != nil {
		return fmt.Errorf("save the manifest: %w", err)
	}
	return nil
}

// checkUnchanged makes sure that, once saved, the files are the manifest which the draft was checked as.
func (d *Draft) checkUnchanged(path string) error {
	if !bytes.Equal(read(path).data, d.before) {
		return errChanged(d.Path)
	}
	for _, s := range d.Manifest.sources {
		if s.path != d.Path && read(s.path).digest() != s.digest {
			return errChanged(s.path)
		}
	}
	return nil
}

// syncFolder makes a rename outlast a power cut, where the system can.
func syncFolder(dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	_ = folder.Sync() // Windows cannot sync a folder, and need not.
}

func writable(info fs.FileInfo) bool { return info.Mode().Perm()&0o200 != 0 }

// Writable reports whether the draft's file is open to change, as far as can be told without saving it.
func (d *Draft) Writable() bool {
	file, err := os.OpenFile(d.Path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && writable(info)
}
