package datadir

import (
	"crypto/rand"
	"os"
)

// ReplaceFile writes a private file whole, since another command may be reading or writing it.
func ReplaceFile(path string, content []byte) error {
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
