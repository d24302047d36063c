package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gatehouse/policy"
)

// FileName is the manifest's usual name.
const FileName = "gatehouse.yaml"

// Find returns the path of gatehouse.yaml in dir, or of kortix.yaml where only that exists.
func Find(dir string) (string, error) {
	for _, name := range []string{FileName, "kortix.yaml"} {
		// Lstat, so that a dangling link is an error later and not a reason to use the other file.
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return path, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("look for a manifest: %w", err)
		}
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return "", fmt.Errorf("there is no %s or kortix.yaml in %s; run `gatehouse init`, or name one with --manifest", FileName, dir)
}

// Load reads a manifest and its imports. Mistakes in them are returned all at once, as Problems.
func Load(path string) (*Manifest, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the manifest: %w", err)
	}
	m, _, err := load(path, nil)
	return m, err
}

// loader gathers one manifest from its files.
type loader struct {
	m        *Manifest
	project  policy.Project
	problems Problems
	sources  []source
	hash     hash.Hash
	draft    *Draft
	// visited holds real paths, so that each file is read once however it is reached.
	visited map[string]bool
	// size and expanded count toward MaxSize and maxExpanded.
	size, expanded int
	// incomplete is set when a file or a name could not be read, so that references to it are not blamed.
	incomplete bool
	// deferredChecks run once every file has been read, since any file may declare the names that they look for.
	deferredChecks []func()
	// fullPatterns holds every pattern on full names.
	fullPatterns []*policy.Pattern
	// slugs and prefixes find the connector that already has a name.
	slugs, prefixes map[string]*Connector
	tokenEnvs       map[string]string
	// quoted has the index of each rule text among those of its line.
	quoted map[quote]int
	// mentions are kept only for a rename. Within is the slug of the connector that is being read, or "".
	keepsMentions bool
	mentions      []mention
	within        string
}

// load is Load, and also returns the files that it looked at, whether or not it succeeds. It reads a draft, if
// there is one, in place of that draft's files.
func load(path string, draft *Draft) (*Manifest, []source, error) {
	l := newLoader(path, draft)
	m, err := l.load()
	return m, l.sources, err
}

func newLoader(path string, draft *Draft) *loader {
	return &loader{
		m: &Manifest{
			Path:      path,
			Dir:       filepath.Dir(path),
			Agents:    map[string]*Agent{},
			Texts:     map[string]string{},
			RuleTexts: map[string][]string{},
			bySlug:    map[string]*Connector{},
		},
		quoted:    map[quote]int{},
		project:   policy.Project{Connectors: map[string]*policy.Connector{}, Grants: map[string]*policy.Grant{}},
		hash:      sha256.New(),
		draft:     draft,
		visited:   map[string]bool{},
		slugs:     map[string]*Connector{},
		prefixes:  map[string]*Connector{},
		tokenEnvs: map[string]string{},
	}
}

func (l *loader) load() (*Manifest, error) {
	path := l.m.Path
	l.firstVisit(path)
	c := l.read(path)
	switch {
	case c.folder:
		return nil, fmt.Errorf("%s is a folder; name the manifest in it", path)
	case errors.Is(c.err, fs.ErrNotExist):
		return nil, fmt.Errorf("read %s: %w; check the path, or run `gatehouse init`", path, c.err)
	case c.err != nil:
		return nil, fmt.Errorf("read %s: %w", path, c.err)
	}
	l.root(l.file(path, c.data))
	for _, check := range l.deferredChecks {
		if !l.incomplete && !l.problems.full() {
			check()
		}
	}
	if len(l.problems) > 0 {
		slices.SortStableFunc(l.problems, func(a, b Problem) int { return a.Place.Compare(b.Place) })
		return nil, l.problems
	}
	l.m.Hash = hex.EncodeToString(l.hash.Sum(nil))
	slugs := sortedKeys(l.m.bySlug)
	for _, p := range l.fullPatterns {
		p.SetSlugs(slugs)
	}
	l.m.Rules = policy.Compile(l.project)
	l.m.sources = l.sources
	return l.m, nil
}

// firstVisit marks a path as read, and reports whether that is for the first time.
func (l *loader) firstVisit(path string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	first := !l.visited[path]
	l.visited[path] = true
	return first
}

// read reads a file or a folder, records it as a source, and counts it against MaxSize.
func (l *loader) read(path string) content {
	c := read(path)
	if changed := l.draft.file(path); changed != nil {
		c.data = changed.after
	}
	l.sources = append(l.sources, source{path: path, digest: c.digest()})
	l.size += len(c.data)
	if l.size > MaxSize {
		return content{err: errTooLarge}
	}
	return c
}

// Size returns how many bytes the manifest and its imports have.
func (m *Manifest) Size() (size int) {
	for _, text := range m.Texts {
		size += len(text)
	}
	return size
}

// fileName is how a file is called in messages and decisions.
func (m *Manifest) fileName(path string) string {
	if relative, err := filepath.Rel(m.Dir, path); err == nil {
		path = relative
	}
	return printable(filepath.ToSlash(path))
}

// file parses one file, adds it to the manifest's hash, and returns its top-level keys.
func (l *loader) file(path string, data []byte) *fields {
	name := l.m.fileName(path)
	fmt.Fprintf(l.hash, "%s\x00%d\x00%s", name, len(data), data)
	l.m.Texts[name] = string(data)
	root := l.document(name, data)
	l.incomplete = l.incomplete || !root.given()
	return root.fields()
}

// imports adds the files and folders that v lists, which are relative to dir.
func (l *loader) imports(v value, dir string) {
	for _, item := range v.optional().listOrOne() {
		path := item.text()
		switch {
		case path == "":
		case filepath.IsAbs(path):
			item.fail("the import %q is an absolute path; write it relative to this file", path)
		default:
			l.importPath(item, filepath.Join(dir, path))
		}
	}
}

// importPath imports a file, or each YAML file in a folder. Its problems are reported at from.
func (l *loader) importPath(from value, path string) {
	if l.problems.full() {
		return
	}
	first := l.firstVisit(path)
	if !first {
		return
	}
	c := l.read(path)
	switch {
	case c.err != nil:
		l.incomplete = true
		from.fail("cannot import %s (%v); mend the path, which is relative to this file, or remove it", l.m.fileName(path), c.err)
	case c.folder:
		for _, file := range c.files {
			l.importPath(from, file)
		}
	default:
		f := l.file(path, c.data)
		for _, key := range projectKeys() {
			f.refuse(key, "cannot be imported; move it to "+l.m.fileName(l.m.Path)+", since an import adds only connectors and agents")
			f.get(key) // This makes a misspelling of the key a near miss.
		}
		l.declarations(f, filepath.Dir(path))
	}
}

// declarations reads the top-level keys that any file may have. It comes last for each file.
func (l *loader) declarations(f *fields, dir string) {
	for _, item := range f.get("connectors").optional().list() {
		l.connector(item)
	}
	for _, e := range f.get("agents").optional().entries() {
		l.agent(e)
	}
	l.imports(f.get("imports"), dir)
	f.refuse("default_mode", "would be ignored here; write `policy: {default_mode: …}`")
	for _, key := range []string{"enabled", "policy_sets", "sensitive", "read_only", "audience", "approvers", "approvals_needed", "conditions"} {
		f.refuse(key, "would be ignored here; indent it under the connector, agent or rule that it belongs to")
	}
	for _, key := range []string{"admins", "members"} {
		f.refuse(key, "would be ignored here; indent it under access")
	}
	f.refuseNearMisses()
}

// note tells the author something that is not a mistake.
func (l *loader) note(at policy.Place, format string, args ...any) {
	l.m.Notes = append(l.m.Notes, at.String()+": "+fmt.Sprintf(format, args...))
}

// fullPattern compiles a pattern on full names, which learns the slugs once every file has been read.
func (l *loader) fullPattern(text string) (*policy.Pattern, error) {
	p, err := policy.ParsePattern(text)
	if err == nil {
		l.fullPatterns = append(l.fullPatterns, p)
	}
	return p, err
}
