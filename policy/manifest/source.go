package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// MaxSize is the most bytes that a manifest and its imports may hold together.
const MaxSize = 4 << 20

var errTooLarge = fmt.Errorf("a manifest and its imports may hold %d MiB together; move long route lists into a spec file", MaxSize>>20)

// source is a file or folder that a load looked at, and what it found there.
type source struct {
	path   string
	digest [sha256.Size]byte
}

// content is what stands at a path: a file's bytes, a folder's YAML files, or neither.
type content struct {
	data   []byte
	folder bool
	files  []string
	err    error
}

// digest changes whenever the content does, including a folder's list of files and the reason why it cannot be
// read.
func (c content) digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(c.data[:len(c.data):len(c.data)], "\x00%t %q %v", c.folder, c.files, c.err))
}

// read returns what is at a path now.
func read(path string) content {
	var c content
	info, err := os.Stat(path)
	switch {
	case err != nil:
		c.err = err
	case info.IsDir():
		c.folder = true
		c.files, c.err = listYAML(path)
	case !info.Mode().IsRegular():
		c.err = errors.New("it is not a regular file; save the manifest to one")
	default:
		c.data, c.err = readFile(path)
	}
	var pathErr *fs.PathError
	if errors.As(c.err, &pathErr) && !c.folder {
		c.err = pathErr.Err // The message names the path already.
	}
	return c
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	return data, err
}

// listYAML returns the YAML files under dir in name order. It skips hidden
// names, which editors and Kubernetes use for their own copies.
func listYAML(dir string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		ext := strings.ToLower(filepath.Ext(name))
		switch {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(d.Name(), "."):
			if d.IsDir() {
				return fs.SkipDir
			}
		case !d.IsDir() && (ext == ".yaml" || ext == ".yml"):
			files = append(files, filepath.Join(dir, name))
		}
		return nil
	})
	return files, err
}
