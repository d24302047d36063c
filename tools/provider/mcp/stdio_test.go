//go:build unix

package mcp_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatehouse/internal/sandbox"
	"gatehouse/server/gateway/gatewaytest"
)

// ends waits until the processes are gone. One that only waits to be reaped counts as gone.
func ends(t *testing.T, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		gatewaytest.Eventually(t, "process "+pid+" to end", func() bool {
			state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
			if _, ran := err.(*exec.ExitError); err != nil && !ran { //nolint:errorlint // Output returns it unwrapped
				t.Fatal(err)
			}
			return len(state) == 0 || state[0] == 'Z'
		})
	}
}

func TestStdioProcessBelongsToOneAccountAndCaller(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		own := gatewaytest.NewStage(t, "own", "stdio", era)
		pool := gatewaytest.NewStage(t, "pool", "stdio", era)
		gatewaytest.Variable(t, "CLOUD_SECRET", "of the gateway")
		gatewaytest.Variable(t, "GATEHOUSE_OWNER_PASSWORD", gatewaytest.Password)
		manifest := gatewaytest.StagesManifest([]*gatewaytest.Stage{own}, "auth: {type: api_key, in: env, name: STAGE_KEY}")
		g := gatewaytest.Start(t, manifest+pool.Connector("shared: true"))
		g.Credential("own", "red-secret", "label", "red")
		g.Credential("own", "blue-secret", "label", "blue")
		ann := g.Raw(g.Token().Secret, era)
		bob := g.Raw(g.Token().Secret, era)
		pid := func(c *gatewaytest.Raw, tool, account string) string {
			text := c.Call(tool, selecting(account)).Is("ok").Text
			return text[strings.LastIndex(text, "\n")+1:] // after the note that names the account
		}
		pids := map[string]bool{}
		for range 2 {
			for _, c := range []*gatewaytest.Raw{ann, bob} {
				pids[pid(c, "own__pid", "red")] = true
				pids[pid(c, "own__pid", "blue")] = true
			}
		}
		gatewaytest.Equal(t, "the processes of two callers with two accounts", len(pids), 4)
		gatewaytest.Equal(t, "a shared process", pid(ann, "pool__pid", ""), pid(bob, "pool__pid", ""))

		// Only the account's own credential is blanked, so any other would show.
		env := ann.Call("own__env", selecting("red")).Is("ok").Says("STAGE_KEY=[redacted]", "PATH=", "HARNESS_STAGE=own").Text
		gatewaytest.Lacks(t, "the environment", env, "GATEHOUSE_", "CLOUD_SECRET", "-secret", gatewaytest.Password)

		red := pid(ann, "own__pid", "red")
		blue := pid(ann, "own__pid", "blue")
		g.Raw(g.Token().Secret, gatewaytest.Modern).Call("own__interview", selecting("red")).Is("ok", "input_required")
		g.Credential("own", "new-secret", "label", "red")
		ends(t, red)
		gatewaytest.Equal(t, "the other account's process", pid(ann, "own__pid", "blue"), blue)
		g.Reload(gatewaytest.StagesManifest([]*gatewaytest.Stage{pool}))
		ends(t, blue)
	})
}

func TestStdioProcessWithAnOpenQuestionEndsWithItsConnector(t *testing.T) {
	t.Parallel()
	g := gatewaytest.StartLoaded(t,
		gatewaytest.StagesManifest([]*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy)}))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	pid := raw.Call("p__pid", `{}`).Is("ok").Text
	raw.Call("p__interview", `{}`).Is("ok", "input_required")
	g.Reload("connectors: []")
	ends(t, pid)
}

func TestStdioProcessIsRestartedAndStoppedWithItsChildren(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		g := gatewaytest.StartLoaded(t,
			gatewaytest.StagesManifest([]*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", era)}, "timeout: 30s"))
		token := g.Token().Secret
		raw := g.Raw(token, era)
		family := func() []string {
			return []string{raw.Call("p__pid", `{}`).Is("ok").Text, raw.Call("p__spawn", `{}`).Is("ok").Text}
		}
		crashed := family() // the child keeps the pipes open
		raw.Call("p__die", gatewaytest.Tagged("out of cheese")).Is("unknown").Says("exit status 3", "out of cheese")
		ends(t, crashed...)

		last := family()
		g.Settings.Idle = time.Second
		g.Restart()
		ends(t, last...)

		ends(t, family()...)
		raw.Call("p__echo", `{}`).Is("ok")
	})
}

func TestNoiseOnStandardOutputIsPassedOver(t *testing.T) {
	t.Parallel()
	g := gatewaytest.StartLoaded(t,
		gatewaytest.StagesManifest([]*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy)}))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, noise := range []string{
		"Server listening", "", "\r", "42", `["a"]`, "\x1b[32mready\x1b[0m", `{"level":"info","msg":"ready"}`,
		`got {"jsonrpc":"2.0","id":$ID}`, `{"level":"debug","request":{"jsonrpc":"2.0","id":$ID}}`, `{"level":"info","id":$ID}`,
	} {
		gatewaytest.Equal(t, "the answer after "+noise, raw.Call("p__say", gatewaytest.Cue{Text: noise, Tag: "done"}.String()).Text, "done")
	}
}

func TestStdioCommandThatCannotServeSaysWhy(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, `connectors:
  - {slug: missing, provider: mcp, transport: stdio, command: no-such-program}
  - {slug: failing, provider: mcp, transport: stdio, command: sh, args: [-c, "echo set API_KEY first >&2; exit 2"]}
`)
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	raw.Call("missing__any", `{}`).Is("error", "connector_unavailable").Says("no-such-program", "install it", "gatehouse.yaml:2")
	raw.Call("failing__any", `{}`).Is("error", "connector_unavailable").Says("exit status 2", "set API_KEY first")
}

func TestStdioConnectorIsRefusedTheDataFolder(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, "connectors: []")
	if err := os.Symlink(g.Data, filepath.Join(g.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	given := func(arg string) string {
		return "connectors: [{slug: files, provider: mcp, transport: stdio, command: 'true', args: ['" + arg + "']}]"
	}
	args := []string{"link", "--root=" + g.Data, g.Data}
	if sandbox.Supported().Missing != "" {
		args = append(args, filepath.Dir(g.Data), "..")
	}
	for _, arg := range args {
		gatewaytest.Contains(t, g.TryReload(given(arg)), "could read Gatehouse's key", "--data")
	}
	g.Stop()
	gatewaytest.Contains(t, fmt.Sprint(g.TryStart()), "could read Gatehouse's key")
}
