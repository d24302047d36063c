package manifest

import (
	"context"
	"slices"
	"time"
)

const (
	pollEvery = 200 * time.Millisecond
	// quietPolls is how many further polls must find a change the same, so that a file is not loaded while it is
	// being written.
	quietPolls = 2
)

// Watch calls changed with the new manifest, or with the reason why it cannot be loaded, each time the content
// of its file or imports changes. It blocks until ctx ends.
//
// The function inForce returns the manifest that is in use, which an edit in the console may replace too. If
// the old file is put back right after such an edit, that counts as a change, although the file is as Watch
// last saw it.
//
// It compares content instead of waiting for file events, which are missed for a symlink swapped higher up the
// path, and on network and container mounts.
func Watch(ctx context.Context, inForce func() *Manifest, changed func(*Manifest, error)) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	m := inForce()
	reported := m.sources
	previous := m.sources
	quiet := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		current := inForce()
		if current != m {
			m = current
			reported = m.sources
		}
		now := reread(reported)
		if slices.Equal(now, reported) || !slices.Equal(now, previous) {
			previous = now
			quiet = 0
			continue
		}
		quiet++
		if quiet < quietPolls {
			continue
		}
		next, sources, err := load(m.Path, nil)
		if slices.Equal(reread(reported), now) && slices.Equal(reread(sources), sources) {
			reported = sources
			changed(next, err)
		}
	}
}

// reread returns the sources as they are now.
func reread(sources []source) []source {
	now := make([]source, len(sources))
	for i, s := range sources {
		now[i] = source{path: s.path, digest: read(s.path).digest()}
	}
	return now
}

// Broken says what is wrong with m's files, if they have been changed since into something that does not load.
func (m *Manifest) Broken() error {
	if slices.Equal(reread(m.sources), m.sources) {
		return nil
	}
	_, err := Load(m.Path)
	return err
}
