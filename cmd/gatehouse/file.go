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
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if the name was taken meanwhile.
	if err := os.Link(file.Name(), path); errors.Is(err, fs.ErrExist) {
		return err
	} else if err != nil { // the file system has no links
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
	}
	return datadir.SyncFolder(filepath.Dir(path))
}
