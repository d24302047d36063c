package main

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"gatehouse/broker/inventory"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

const refundManifest = `connectors:
  - slug: pay
    provider: mcp
    url: http://127.0.0.1:1/mcp
    policies:
      - {match: refund, action: require_approval, conditions: [{arg: amount, gt: 18014398509481984}], approvers: [group:finance]}
      - {match: refund, action: always_run, callers: [group:support]}
      - {match: refund, action: block}
`

// runOnFiles runs a command that needs no server, in the current folder.
func runOnFiles(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SilenceUsage = true
	cmd.SilenceErrors = true
	err := cmd.Execute()
	return out.String(), err
}

func inFolderWith(t *testing.T, name, text string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCheckPassesAndNotesTheMode(t *testing.T) {
	inFolderWith(t, "kortix.yaml", refundManifest+"tests: [{action: pay.refund, args: {amount: 1}, expect: block}]")
	out, err := runOnFiles(newCheckCommand(), "--offline")
	if err != nil || !strings.Contains(out, "policy: {default_mode: allow_all}\n") || !strings.Contains(out, "1 test passed") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCheckFailsOnAFailedTest(t *testing.T) {
	inFolderWith(t, "m.yaml", refundManifest+"tests: [{action: pay.refund, expect: always_run}]")
	out, err := runOnFiles(newCheckCommand(), "--offline", "--manifest", "m.yaml")
	if err == nil || !strings.Contains(out, "FAIL m.yaml:9: pay.refund: expected always_run, got block from connector m.yaml:8") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCheckPrintsMistakesAsJSON(t *testing.T) {
	inFolderWith(t, manifest.FileName, refundManifest+"polices: []")
	out, err := runOnFiles(newCheckCommand(), "--offline", "--json")
	var report checkReport
	if err == nil || json.Unmarshal([]byte(out), &report) != nil || report.OK || len(report.Errors) != 1 || report.Errors[0].Line != 9 {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCheckOnlyWarnsOfLiveFindings(t *testing.T) {
	inFolderWith(t, manifest.FileName, refundManifest)
	m, err := gateway.LoadManifest("")
	if err != nil {
		t.Fatal(err)
	}
	if r := newCheckReport(
		m,
		survey{unreached: map[string]error{"pay": errors.New("it is down")}},
	); !r.OK || len(r.Warnings) != 1 ||
		!strings.Contains(r.Warnings[0], "it is down") {
		t.Errorf("unreachable: %+v", r)
	}
	renamed := lintActions(inventory.Connector{Slug: "pay", Actions: []inventory.Action{{Name: "create_refund"}}})
	if r := newCheckReport(m, survey{known: map[string]lint.Connector{"pay": {Actions: renamed}}}); !r.OK || len(r.Warnings) != 3 {
		t.Errorf("renamed: %+v", r)
	}
}

func TestExplainFromTheFile(t *testing.T) {
	inFolderWith(t, manifest.FileName, refundManifest)
	explain := func(args ...string) (string, error) {
		return runOnFiles(newExplainCommand(), append([]string{"pay.refund", "--risk", "Write", "--caller", "group:support"}, args...)...)
	}
	out, err := explain(`{"amount": 18014398509481984}`, "--json")
	if want := `{"decision":"always_run","source":"connector","rule":"gatehouse.yaml:7"}`; err != nil ||
		strings.Join(strings.Fields(out), "") != want {
		t.Errorf("got %q, %v", out, err)
	}
	if out, err := explain(`{"amount": 18014398509481985}`); err != nil || !strings.Contains(out, "1 approval from group:finance") {
		t.Errorf("got %q, %v", out, err)
	}
	for _, bad := range [][]string{{"[]"}, {"{amount: 1}"}, {`{"a": 1, "a": 2}`}, {"--risk", "low"}, {"--agent", "ghost"}} {
		if out, err := explain(bad...); err == nil {
			t.Errorf("%q gave %q", bad, out)
		}
	}
}

func TestInitWritesAManifestThatPasses(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := runOnFiles(newInitCommand()); err != nil {
		t.Fatal(err)
	}
	if out, err := runOnFiles(newCheckCommand(), "--offline"); err != nil || !strings.HasPrefix(out, "ok") {
		t.Errorf("as written: %q, %v", out, err)
	}
	inFolderWith(t, manifest.FileName, regexp.MustCompile(`(?m)^# `).ReplaceAllString(starterManifest, ""))
	if out, err := runOnFiles(newCheckCommand(), "--offline"); err != nil || !strings.Contains(out, "3 tests passed") {
		t.Errorf("with its examples: %q, %v", out, err)
	}
}

func TestTheStartersExamplesWorkBesideAnAddedApp(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := runOnFiles(newAddCommand(), "linear", "--offline", "--data", t.TempDir()); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(manifest.FileName)
	if err != nil {
		t.Fatal(err)
	}
	inFolderWith(t, manifest.FileName, regexp.MustCompile(`(?m)^# `).ReplaceAllString(string(text), ""))
	if out, err := runOnFiles(
		newCheckCommand(),
		"--offline",
	); err != nil ||
		!strings.Contains(out, "2 connectors, 1 agent, 3 tests passed") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestInitNeverReplacesOrHidesAManifest(t *testing.T) {
	for _, name := range []string{manifest.FileName, "kortix.yaml"} {
		inFolderWith(t, name, "mine")
		_, err := runOnFiles(newInitCommand())
		kept, _ := os.ReadFile(name)
		if files, _ := os.ReadDir("."); err == nil || string(kept) != "mine" || len(files) != 1 {
			t.Errorf("%s: %v, holds %q, %d files", name, err, kept, len(files))
		}
	}
}
