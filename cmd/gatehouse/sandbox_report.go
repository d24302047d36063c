package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"gatehouse/broker/admin"
	"gatehouse/policy/manifest"
	"gatehouse/tools/provider/mcp"
)

// This file has what `doctor` and `check` say of the sandbox.

// diagnoseSandbox has nothing to say of a project without stdio servers.
func diagnoseSandbox(project string, report admin.SandboxReport) []diagnosis {
	name := "sandbox of " + project
	switch {
	case len(report.Servers) == 0:
		return nil
	case report.Problem != "":
		return []diagnosis{{name, checkWarning, report.Problem,
			"Linux 6.12 or later, with Landlock enabled, has the whole sandbox."}}
	}
	return []diagnosis{{name, checkOK, "it is enforced for " + strings.Join(report.Servers, ", "), ""}}
}

// sandboxWarnings names the stdio servers that are given the manifest's own folder, in which Landlock lets them create nothing.
func sandboxWarnings(m *manifest.Manifest) []string {
	if runtime.GOOS != "linux" {
		return nil
	}
	isManifestsFolder := func(folder string) bool { return mcp.Within(folder, m.Dir) && mcp.Within(m.Dir, folder) }
	var warnings []string
	for _, c := range m.Connectors {
		if c.Enabled && slices.ContainsFunc(mcp.Folders(c, m.Dir), isManifestsFolder) {
			warnings = append(warnings, fmt.Sprintf("%s: %s is given the manifest's folder, where its sandbox lets it create and replace "+
				"files only in subfolders; if it needs more, move the manifest out of that folder", c.Place, c.Slug))
		}
	}
	return warnings
}
