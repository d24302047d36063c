package manifest

import (
	"context"
	"slices"
	"time"
)

const (
	lookEvery = 200 * time.Millisecond
	// quietLooks is how many further looks a change must survive, so that a
	// file is not loaded while it is being written.
	quietLooks = 2
)

// Watch calls changed with the new manifest, or with the reason why it cannot
// be loaded, each time the content of its file or imports changes. It blocks
// until ctx ends. InForce returns the manifest that is in use, which others may replace too:
// a file that is put back right after an edit in the console has changed, though it is as last reported.
//
// It compares content instead of waiting for file events, which are missed
// for a symlink swapped higher up the path and on network and container mounts.
func Watch(ctx context.Context, inForce func() *Manifest, changed func(*Manifest, error)) {
	ticker := time.NewTicker(lookEvery)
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
		if current := inForce(); current != m {
			m = current
			reported = m.sources
		}
		now := look(reported)
		if slices.Equal(now, reported) || !slices.Equal(now, previous) {
			previous = now
			quiet = 0
			continue
		}
		quiet++
		if quiet < quietLooks {
			continue
		}
		next, sources, err := load(m.Path, nil)
		if slices.Equal(look(reported), now) && slices.Equal(look(sources), sources) {
			reported = sources
			changed(next, err)
		}
	}
}

// look returns the sources as they stand now.
func look(sources []source) []source {
	now := make([]source, len(sources))
	for i, s := range sources {
		now[i] = source{s.path, read(s.path).digest()}
	}
	return now
}

// Broken says what is wrong with m's files, if they have been changed since into something that does not load.
func (m *Manifest) Broken() error {
	if slices.Equal(look(m.sources), m.sources) {
		return nil
	}
	_, err := Load(m.Path)
	return err
}
