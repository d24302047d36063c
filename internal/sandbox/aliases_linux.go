package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// addAliases protects the other ways to a protected file: a second mount of its folder, as containers often have, and the disk itself.
func (p *protection) addAliases() {
	table, _ := os.ReadFile("/proc/self/mountinfo") // without /proc no program starts anyway
	mounts := parseMounts(string(table))
	p.secret = slices.Concat(p.secret, mounts.otherPaths(p.secret), rawDevices())
	p.readOnly = slices.Concat(p.readOnly, mounts.otherPaths(p.readOnly))
}

// A mount shows the folder root of a file system at the path point.
type mount struct{ device, root, point string }

type mounts []mount

// parseMounts reads the format of /proc/PID/mountinfo.
func parseMounts(table string) mounts {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var all mounts
	for line := range strings.Lines(table) {
		fields := strings.Split(line, " ")
		if len(fields) >= 5 {
			all = append(all, mount{device: fields[2], root: unescape.Replace(fields[3]), point: unescape.Replace(fields[4])})
		}
	}
	return all
}

// holding returns the mount through which a path is reached.
func (all mounts) holding(path string) mount {
	var found mount
	for _, m := range all {
		if within(m.point, path) && len(m.point) >= len(found.point) {
			found = m
		}
	}
	return found
}

// otherPaths returns where other mounts show these paths, or a part of them.
func (all mounts) otherPaths(paths []string) []string {
	var others []string
	for _, path := range paths {
		own := all.holding(path)
		inFileSystem := filepath.Join(own.root, strings.TrimPrefix(path, own.point))
		for _, m := range all {
			if m.device != own.device || m == own {
				continue
			}
			other := m.point
			if within(m.root, inFileSystem) {
				other = filepath.Join(m.point, strings.TrimPrefix(inFileSystem, m.root))
			} else if !within(inFileSystem, m.root) {
				continue
			}
			if all.holding(other) == m { // or else a later mount hides it
				others = append(others, other)
			}
		}
	}
	return others
}

// rawDevices returns the disks that this user may read, as root may. Every file can be read from its disk.
// The devices that show memory need a capability that the program loses.
func rawDevices() []string {
	var devices []string
	_ = filepath.WalkDir("/dev", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == "/dev/shm":
			return fs.SkipDir
		case entry.Type() == fs.ModeDevice && unix.Access(path, unix.R_OK) == nil:
			devices = append(devices, path)
		}
		return nil
	})
	return devices
}
