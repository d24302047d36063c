package main

import (
	"strings"

	"gatehouse/broker"
)

// diagnoseSandbox has nothing to say of a project without stdio servers.
func diagnoseSandbox(project string, report broker.SandboxReport) []diagnosis {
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
