package conformance

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// releaseTag is put only on the test's own copy of the source.
const releaseTag = "v0.99.1"

func TestInstallingOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	clone := cloneSource(t)
	bin := t.TempDir()
	unpacked := t.TempDir()
	folder := strings.Join([]string{"gatehouse", releaseTag, runtime.GOOS, runtime.GOARCH}, "_")
	archive := filepath.Join(clone, "dist", folder+".tar.gz")

	runTool(t, clone, "make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	sum := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(gatewaytest.ReadFile(t, archive))), filepath.Base(archive))
	equal(t, "SHA256SUMS", gatewaytest.ReadFile(t, clone, "dist", "SHA256SUMS"), sum)
	runTool(t, unpacked, "tar", "-xzf", archive)
	runTool(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/gatehouse")
	if err := os.RemoveAll(clone); err != nil { // neither binary may need its source
		t.Fatal(err)
	}

	t.Run("from an archive", func(t *testing.T) {
		archiveIsWhole(t, filepath.Join(unpacked, folder))
		works(t, filepath.Join(unpacked, folder, "gatehouse"))
	})
	t.Run("from a clone", func(t *testing.T) { works(t, filepath.Join(bin, "gatehouse")) })
}

// cloneSource commits the working tree, saved edits and all, to a new repository, and clones that by URL.
func cloneSource(t *testing.T) string {
	t.Helper()
	origin := t.TempDir()
	clone := t.TempDir()
	runTool(t, origin, "git", "init", "--bare")
	for _, command := range []string{"add --all", "commit --message Source", "tag " + releaseTag} {
		git := []string{"--git-dir", origin, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com"}
		runTool(t, testenv.Root(), "git", append(git, strings.Fields(command)...)...)
	}
	runTool(t, clone, "git", "clone", "file://"+origin, ".")
	return clone
}

// runTool runs a program to its end, free of the settings of a make or git that started the tests.
// Go gets the flags of `make dist`, so that the two installs compile each package once.
func runTool(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testenv.Missing(t, program)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(GIT_|MAKE|VERSION=)`).MatchString),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "CGO_ENABLED=0", "GOFLAGS=-trimpath")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func archiveIsWhole(t *testing.T, folder string) {
	t.Helper()
	for _, page := range readManual(t, folder) {
		page.checkLinks(t)
	}
	gatewaytest.Contains(t, gatewaytest.ReadFile(t, folder, "LICENSE"), "Apache License")
	info, err := buildinfo.ReadFile(filepath.Join(folder, "gatehouse"))
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("the binary names no modules (%v)", err)
	}
	for _, setting := range []debug.BuildSetting{{Key: "CGO_ENABLED", Value: "0"}, {Key: "-trimpath", Value: "true"}} {
		equal(t, fmt.Sprint("built with ", setting), slices.Contains(info.Settings, setting), true)
	}
	notices := gatewaytest.ReadFile(t, folder, "THIRD_PARTY_NOTICES.txt")
	for _, module := range info.Deps {
		equal(t, "a licence for "+module.Path, strings.Contains(notices, "== "+module.Path+" "+module.Version+": "), true)
	}
}

func showsTheDemo(t *testing.T, demo *testenv.Process) {
	t.Helper()
	demo.Expect(`http\S+/approvals/\S+\n`)
	gatewaytest.Contains(t, demo.Output(), "✓ ran", "✗ blocked", "● held")
	equal(t, "the demo's exit code", demo.Stop(), 0)
}

// works takes an installed binary through the demo, and through a manifest to a call and a page.
func works(t *testing.T, binary string) {
	t.Helper()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes))
	g.Binary = binary
	equal(t, "the version", g.Run("version"), "gatehouse "+releaseTag+"\n")

	showsTheDemo(t, g.Command("demo", "--listen", "127.0.0.1:0"))

	s := enter(g.Start(), notes)
	s.client.Call(getNote, `{}`).Is("ok")
	notes.Saw(1, "get_note")
	page := s.owner.Open(hold(s.client, `{"text":"hello"}`).ApprovalURL)
	gatewaytest.Contains(t, page.Text, "hello")
	assets := regexp.MustCompile(`/static/[^"]+`).FindAllString(page.Body, -1)
	gatewaytest.Contains(t, strings.Join(assets, " "), ".css", ".svg")
	for _, path := range assets {
		asset := gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, g.URL+path, ""))
		equal(t, path+"'s status", asset.Status, http.StatusOK)
		equal(t, path+" is as in the source", asset.Body == gatewaytest.ReadFile(t, testenv.Root(), "server", "web", path), true)
	}
}
