package sandbox

import (
	"slices"
	"strings"
)

// seatbeltProfile returns the profile for macOS's sandbox-exec. In that language the last rule that matches decides.
func seatbeltProfile(plan *plan) string {
	var profile strings.Builder
	profile.WriteString(`(version 1)
(allow default)
(deny signal process-info* mach-priv-task-port)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
`)
	if plan.confined {
		profile.WriteString("(deny file-read-data file-write*)\n")
		// The loader reads the root folder itself.
		writeRule(&profile, "allow file-read-data", "literal", []string{"/"})
		writeRule(&profile, "allow file-read-data", "subpath", plan.read)
		writeRule(&profile, "allow file-read-data file-write*", "subpath", append(slices.Clone(plan.write), "/dev/fd"))
	}
	writeRule(&profile, "deny file-read-data", "subpath", plan.secret)
	writeRule(&profile, "deny file-write* file-link", "subpath", plan.unchangeable())
	// Rules go by path, so a protected file must not be moved away from its own with a folder above it.
	writeRule(&profile, "deny file-write-unlink file-write-create", "literal", plan.steps)
	writeRule(&profile, "allow file-read-data file-write* file-link", "subpath", plan.own)
	if plan.noNetwork {
		profile.WriteString("(deny network*)\n")
		writeRule(&profile, "allow network*", "subpath", plan.own) // its own Unix sockets
	}
	return profile.String()
}

// writeRule writes nothing if there are no paths, since a rule without any would match everything.
func writeRule(profile *strings.Builder, rule, filter string, paths []string) {
	if len(paths) == 0 {
		return
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	profile.WriteString("(" + rule)
	for _, path := range paths {
		profile.WriteString("\n  (" + filter + ` "` + escape.Replace(path) + `")`)
	}
	profile.WriteString(")\n")
}
