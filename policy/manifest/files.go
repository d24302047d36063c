package manifest

import (
	"path/filepath"
	"strings"
)

// Files returns the absolute paths of what the manifest is made from: its own file, the files
// and folders that it imports, and its connectors' specs on this machine.
func (m *Manifest) Files() []string {
	var paths []string
	for _, s := range m.sources {
		paths = append(paths, s.path)
	}
	for _, c := range m.Connectors {
		if c.Spec != "" && !strings.Contains(c.Spec, "://") {
			paths = append(paths, PathFrom(m.Dir, c.Spec))
		}
	}
	return paths
}

// SecretFiles returns the absolute path of every secret_file, whether or not its connector is enabled.
func (m *Manifest) SecretFiles() []string {
	var paths []string
	for _, c := range m.Connectors {
		for _, a := range c.Accounts {
			if a.SecretFile != "" {
				paths = append(paths, PathFrom(m.Dir, a.SecretFile))
			}
		}
	}
	return paths
}

// PathFrom returns where a path that a manifest in dir has written leads.
func PathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
