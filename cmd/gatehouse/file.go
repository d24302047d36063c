package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gatehouse/internal/datadir"
)

// createDurably puts a whole file on disk or none, and never replaces one.
func createDurably(path string, content io.Reader) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	// Unlike a rename, a link fails if the name was taken meanwhile.
	err = os.Link(file.Name(), path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		// The file system has no links.
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return err
	}
	return datadir.SyncFolder(filepath.Dir(path))
}
