package manifest

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// Sandbox is what a stdio connector's `sandbox` key adds to the default sandbox.
type Sandbox struct {
	// Confined is set where read or write is given, even as an empty list.
	Confined bool
	// Read and Write hold paths as written. A relative one starts at Manifest.Dir, and "~" is the home folder.
	Read, Write []string
	NoNetwork   bool
}

// sandbox returns nil where the key is left out.
func sandbox(v value) *Sandbox {
	if !v.given() {
		return nil
	}
	if v.is(yaml.ScalarNode) {
		v.fail("sandbox cannot be turned on or off, only narrowed; write it like {read: [./docs], write: [./out], network: false}, " +
			"or remove it")
		return nil
	}
	f := v.fields()
	read := f.get("read")
	write := f.get("write")
	s := &Sandbox{
		Confined:  read.given() || write.given(),
		Read:      sandboxPaths(read),
		Write:     sandboxPaths(write),
		NoNetwork: !f.get("network").boolean(true),
	}
	f.refuseUnknown()
	return s
}

func sandboxPaths(v value) []string {
	var paths []string
	for _, item := range v.listOrOne() {
		if item.null() && item.node.Value == "~" {
			item.fail(`YAML reads a bare ~ as nothing; for the home folder write "~" in quotes`)
			continue
		}
		path := item.text()
		switch {
		case strings.ContainsAny(path, "*?"):
			item.fail("the path %q has a wildcard, which sandbox does not expand; name the folder, which covers all that is in it", path)
		case strings.HasPrefix(path, "$") || strings.Contains(path, "${"):
			item.fail("the path %q has a variable, which sandbox does not expand; write it out, with ~ for the home folder", path)
		case strings.HasPrefix(path, "~") && path != "~" && !strings.HasPrefix(path, "~/"):
			item.fail("the path %q names another user's home folder; write it out in full", path)
		case !isVisible(path):
			item.fail("the path %q holds a sign that does not show; retype it", path)
		}
		paths = append(paths, path)
	}
	return paths
}
