package admin

import (
	"strings"

	"gatehouse/internal/sandbox"
	"gatehouse/policy/manifest"
)

// A SandboxReport says how well this system keeps a project's stdio servers from Gatehouse's own files.
type SandboxReport struct {
	// Servers holds the slugs of the enabled stdio connectors.
	Servers []string `json:"servers"`
	// Problem is a sentence on what is not enforced for them, or "".
	Problem string `json:"problem,omitempty"`
}

// ReportSandbox describes a project's stdio servers on a system with this support.
func ReportSandbox(m *manifest.Manifest, support sandbox.Support) SandboxReport {
	var report SandboxReport
	for _, c := range m.Connectors {
		if c.Enabled && c.Transport == "stdio" {
			report.Servers = append(report.Servers, c.Slug)
		}
	}
	subject := "Local servers (" + strings.Join(report.Servers, ", ") + ")"
	switch {
	case len(report.Servers) == 0:
	case support.Missing != "":
		report.Problem = subject + " have no sandbox, because " + support.Missing + ". " +
			"They can read Gatehouse's keys and change the manifest. Run them as another user, and connect to them by URL."
	case support.Gaps != "":
		report.Problem = subject + " have a weaker sandbox on this kernel: " + support.Gaps + ". A newer kernel closes that."
	}
	return report
}
