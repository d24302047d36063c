package admin

import (
	"strings"
	"testing"

	"gatehouse/internal/sandbox"
	"gatehouse/policy/manifest"
)

func TestAMissingSandboxIsReportedOnlyWithStdioServers(t *testing.T) {
	missing := sandbox.Support{Missing: "there is none"}
	m := &manifest.Manifest{Connectors: []*manifest.Connector{
		{Slug: "remote", Transport: "http", Enabled: true}, {Slug: "off", Transport: "stdio"},
	}}
	if got := ReportSandbox(m, missing).Problem; got != "" {
		t.Errorf("with no stdio server: %s", got)
	}
	m.Connectors = append(m.Connectors, &manifest.Connector{Slug: "files", Transport: "stdio", Enabled: true})
	if got := ReportSandbox(m, missing).Problem; !strings.Contains(got, "(files) have no sandbox, because there is none") {
		t.Errorf("with no sandbox: %q", got)
	}
	if got := ReportSandbox(m, sandbox.Support{}).Problem; got != "" {
		t.Errorf("with a sandbox: %s", got)
	}
}
