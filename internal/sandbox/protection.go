package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is the most symbolic links that are followed in one path, as on Linux.
const maxLinks = 40

// A protection is the protected paths as they stand at one moment, with every symbolic link resolved.
type protection struct {
	secret, readOnly []string
	// steps holds each folder and symbolic link on the way to those paths. To replace one is to replace the path.
	steps []string
}

func resolveAll(lists ...Protected) *protection {
	p := &protection{}
	for _, list := range lists {
		for _, path := range list.Secret {
			p.add(&p.secret, path)
			for _, file := range filesIn(path) { // a key in the folder may be a link to somewhere else
				p.add(&p.secret, file)
			}
		}
		for _, path := range list.ReadOnly {
			p.add(&p.readOnly, path)
		}
	}
	for _, paths := range []*[]string{&p.secret, &p.readOnly, &p.steps} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return p
}

// add passes over /dev/null, /dev/stdin and the like, which each process has its own use for.
func (p *protection) add(to *[]string, path string) {
	target, steps := resolve(path)
	info, err := os.Stat(target)
	if inProc(target) || err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return
	}
	*to = append(*to, target)
	p.steps = append(p.steps, slices.DeleteFunc(steps, inProc)...)
}

func inProc(path string) bool { return within("/proc", path) }

// unchangeable returns every protected path.
func (p *protection) unchangeable() []string { return slices.Concat(p.secret, p.readOnly) }

// covers reports whether a resolved path is a protected one, or lies in one.
func (p *protection) covers(path string) bool {
	return slices.ContainsFunc(p.unchangeable(), func(folder string) bool { return within(folder, path) })
}

// filesIn returns all but the folders that are directly in a folder, and nothing for a file.
func filesIn(folder string) []string {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(folder) // what cannot be listed is still protected as a whole
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() {
			files = append(files, folder+"/"+entry.Name())
		}
	}
	return files
}

// resolve follows an absolute path as the kernel would. It returns where that leads, and each folder and link
// that it passed. Unlike [filepath.EvalSymlinks] it goes on through names that do not exist yet.
func resolve(path string) (target string, steps []string) {
	target = "/"
	rest := strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		// Target has no links in it, so ".." may be taken by its text.
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		steps = append(steps, next)
		link, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			target = next
			continue
		}
		links++
		rest = append(strings.Split(link, "/"), rest...)
		if filepath.IsAbs(link) {
			target = "/"
		}
	}
	return target, steps
}

func realPath(path string) string {
	target, _ := resolve(path)
	return target
}

func realPaths(lists ...[]string) []string {
	paths := slices.Concat(lists...)
	for i, path := range paths {
		paths[i] = realPath(path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// within reports whether a clean path is the folder or lies below it.
func within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// ancestors returns the folders above a clean path, the nearest first.
func ancestors(path string) []string {
	var folders []string
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		folders = append(folders, path)
	}
	return folders
}
