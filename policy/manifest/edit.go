package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// A Draft is a manifest with one of its files changed in memory. Every byte that
// the change does not concern is as it was, and the result is known to load.
type Draft struct {
	// Manifest is the project as it will be once saved.
	Manifest *Manifest
	// Path is the file that changes: the manifest, or one of its imports.
	Path string

	before, after []byte
}

// RemoveConnector drafts m without a connector, in whichever file declares it.
func (m *Manifest) RemoveConnector(slug string) (*Draft, error) {
	path, err := m.fileOf(slug)
	if err != nil {
		return nil, err
	}
	return m.draft(path, func(text string) (string, error) { return removeConnector(text, slug) })
}

// fileOf returns the path of the file that declares a connector.
func (m *Manifest) fileOf(slug string) (string, error) {
	c := m.Connector(slug)
	if c == nil {
		return "", fmt.Errorf("the manifest has no connector %q; %s", slug, choices(slug, sortedKeys(m.bySlug)))
	}
	return filepath.Join(m.Dir, filepath.FromSlash(c.Place.File)), nil
}

// draft applies a change to the text of one of m's files, and loads the result. It fails if the file has
// changed since m was loaded.
func (m *Manifest) draft(path string, change func(string) (string, error)) (*Draft, error) {
	c := read(path)
	if !slices.Contains(m.sources, source{path: path, digest: c.digest()}) {
		return nil, errChanged(path)
	}
	if !utf8.Valid(c.data) {
		return nil, fmt.Errorf("%s is not UTF-8: save it as UTF-8, or edit it by hand", path)
	}
	text, err := change(string(c.data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d := &Draft{Path: path, before: c.data, after: []byte(text)}
	d.Manifest, _, err = load(m.Path, d)
	if problems, ok := errors.AsType[Problems](err); ok {
		d.renumber(problems, m.fileName(path))
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest would not load after this change, so it was left as it is:\n%w", err)
	}
	return d, nil
}

// renumber makes the problems point into the file as it stands on disk.
func (d *Draft) renumber(problems Problems, file string) {
	same := 0
	for same < min(len(d.before), len(d.after)) && d.before[same] == d.after[same] {
		same++
	}
	lines := func(text []byte) int { return bytes.Count(text, []byte("\n")) }
	first := lines(d.before[:same]) + 1
	shift := lines(d.before) - lines(d.after)
	for i := range problems {
		at := &problems[i].Place
		if at.File == file && at.Line >= first {
			at.Line = max(at.Line+shift, first)
		}
	}
}

// ErrChanged means that the file is no longer the one that was loaded.
var ErrChanged = errors.New("was changed meanwhile")

func errChanged(path string) error {
	return fmt.Errorf("%s %w, so it was left as it is: try again", path, ErrChanged)
}

// Diff is the change as `patch -p1` takes it in the manifest's folder. It is "" if there is none.
func (d *Draft) Diff() string {
	name := d.Manifest.fileName(d.Path)
	_, patch, _ := strings.Cut(string(diff.Diff("a/"+name, d.before, "b/"+name, d.after)), "\n")
	return patch
}
