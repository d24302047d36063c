package project

import (
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

// sourceFiles are the files on this machine that a connection's catalogue was read from.
type sourceFiles struct {
	mu     sync.Mutex
	stamps map[string]fileStamp
}

// A fileStamp is zero for a file that is missing.
type fileStamp struct {
	size     int64
	modified time.Time
}

func stampOf(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{size: info.Size(), modified: info.ModTime()}
}

// note adds a file that is about to be read.
func (f *sourceFiles) note(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stamps == nil {
		f.stamps = map[string]fileStamp{}
	}
	if _, known := f.stamps[path]; !known {
		f.stamps[path] = stampOf(path)
	}
}

func (f *sourceFiles) paths() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.stamps))
}

// changed reports whether any of them has changed since it was noted or last looked at.
func (f *sourceFiles) changed() (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, before := range f.stamps {
		if now := stampOf(path); now != before {
			f.stamps[path] = now
			changed = true
		}
	}
	return changed
}
