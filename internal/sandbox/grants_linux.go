package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// An identity is the same for every name of a file or folder.
type identity struct{ device, inode uint64 }

func identityOf(stat *unix.Stat_t) identity {
	return identity{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // Dev is narrower on some processors
}

// identitiesOf leaves out the paths that do not exist.
func identitiesOf(paths []string) []identity {
	var ids []identity
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil {
			ids = append(ids, identityOf(&stat))
		}
	}
	return ids
}

// A withholding holds the rights that a protection denies.
type withholding struct {
	// whole is denied on a file, or on a folder and all in it.
	whole map[identity]rights
	// partly is denied on a folder because of something below it. Its other entries may have those rights.
	partly map[identity]rights
}

func withhold(p *protection) *withholding {
	w := &withholding{whole: map[identity]rights{}, partly: map[identity]rights{}}
	deny := func(on map[identity]rights, paths []string, denied rights) {
		slices.Sort(paths)
		for _, id := range identitiesOf(slices.Compact(paths)) {
			on[id] |= denied
		}
	}
	deny(w.whole, p.unchangeable(), mayWrite)
	deny(w.partly, allAncestors(slices.Concat(p.unchangeable(), p.steps)), mayWrite)
	deny(w.whole, slices.Clone(p.secret), mayRead|mayConnect)
	deny(w.partly, allAncestors(p.secret), mayRead|mayConnect)
	return w
}

func allAncestors(paths []string) []string {
	var folders []string
	for _, path := range paths {
		folders = append(folders, ancestors(path)...)
	}
	return folders
}

// grants records what a running program was given. It does not change once the program has started.
type grants struct {
	// given has each file or folder that was looked at, with the rights of its rule.
	given map[identity]rights
	// below has the rights that were given somewhere below a folder, and not on it.
	below map[identity]rights
	// divided holds the folders whose entries each have a rule for these rights. An entry that is made there later has none.
	divided map[string]rights
	// findsHosts is set if the program could read the resolver's files when it started.
	findsHosts bool
}

func newGrants() *grants {
	return &grants{given: map[identity]rights{}, below: map[identity]rights{}, divided: map[string]rights{}}
}

// fitTest returns a function that reports whether a program's grants still fit the files.
func fitTest(p *protection) func(*grants) bool {
	w := withhold(p)
	resolver := resolverFiles()
	return func(g *grants) bool {
		return !g.exposes(w) && (!g.findsHosts || g.readsAll(resolver))
	}
}

// exposes reports whether the program has a right that is to be withheld.
func (g *grants) exposes(w *withholding) bool {
	for id, denied := range w.whole {
		if (g.given[id]|g.below[id])&denied != 0 {
			return true
		}
	}
	for id, denied := range w.partly {
		if g.given[id]&denied != 0 {
			return true
		}
	}
	return false
}

// resolverFiles returns each file that names are looked up with, followed by the folders above it. The system replaces
// these files as the network changes. With a secret elsewhere in /etc, a running program cannot read the new ones.
func resolverFiles() [][]identity {
	var files [][]identity
	for _, path := range realPaths([]string{"/etc/resolv.conf", "/etc/hosts"}) {
		if _, err := os.Stat(path); err == nil {
			files = append(files, identitiesOf(append(ancestors(path), path)))
		}
	}
	return files
}

func (g *grants) noteResolverFiles() { g.findsHosts = g.readsAll(resolverFiles()) }

func (g *grants) readsAll(files [][]identity) bool {
	for _, way := range files {
		if !slices.ContainsFunc(way, func(id identity) bool { return g.given[id]&mayRead != 0 }) {
			return false
		}
	}
	return true
}

// misses reports whether a clean, absolute path lacks a right only because it, or a folder
// above it, was made or replaced after the program started.
func (g *grants) misses(path string, onlyReads bool) bool {
	needed := mayRead
	if !onlyReads {
		needed |= mayWrite
	}
	for ; path != "/"; path = filepath.Dir(path) {
		if g.divided[filepath.Dir(path)]&needed != 0 && g.isNew(path) {
			return true
		}
	}
	return false
}

// missesNewEntry reports whether a failure names a file or folder that has no rule only because it was
// made or replaced after the program started. The program's relative paths start at workDir.
func (g *grants) missesNewEntry(failure, workDir string) bool {
	for folder := range g.divided {
		if folder != workDir && !strings.Contains(failure, folder) {
			continue
		}
		entries, _ := os.ReadDir(folder) // one that cannot be listed has no entries to find
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			named := strings.Contains(failure, path) || folder == workDir && namesRelative(failure, entry.Name())
			if named && g.isNew(path) {
				return true
			}
		}
	}
	return false
}

func namesRelative(failure, name string) bool {
	words := strings.FieldsFunc(failure, func(r rune) bool { return strings.ContainsRune(" '\"`:,", r) })
	return slices.ContainsFunc(words, func(word string) bool { return within(name, filepath.Clean(word)) })
}

// isNew reports whether there is a file or folder at a path that was not looked at for a rule. A link needs none.
func (g *grants) isNew(path string) bool {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return false
	}
	_, seen := g.given[identityOf(&stat)]
	return !seen
}

// changeTime returns when a file was last written or moved, or the zero time if there is none.
func changeTime(path string) time.Time {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}
