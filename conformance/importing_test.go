package conformance

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const importManifest = "# Ours.\npolicy: {default_mode: allow_all} # even so\n"

// Every secret in these tests holds this.
const importedSecret = "hunter2"

// importFails runs an import that must fail, and returns its output.
func importFails(t *testing.T, g *harness.Gateway, flags ...string) string {
	t.Helper()
	p := g.Command(append([]string{"connectors", "add", "--from", "mcp.json"}, flags...)...)
	if p.Wait() == 0 {
		t.Errorf("the import succeeded: %s", p.Output())
	}
	lacks(t, "the error", p.Output(), importedSecret)
	return p.Output()
}

// clientFile has a server for each place of a secret. Its command notes its folder, argument and variables in started.txt.
func clientFile(t *testing.T, notes *gatewaytest.Downstream, data string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return "\ufeff" + fmt.Sprintf(`{
  // Saved by an editor on Windows.
  "mcpServers": {
    "My Notes": {"url": %[1]q, "headers": {"Authorization": "Bearer hunter2-header", "X-Team": "blue"}},
    "my-notes": {"url": "%[1]s?v=1&api_key=hunter2-query"},
    "basic": {"type": "http", "url": %[2]q},
    "bridged": {"command": "npx", "args": ["-y", "mcp-remote", %[1]q, "--header", "X-Api-Key:${K}"], "env": {"K": "hunter2-bridge"}},
    "referred": {"url": %[1]q, "headers": {"Authorization": "Bearer ${env:NOTES_TOKEN}"}},
    "chat": {
      "command": "sh", "cwd": "work",
      "args": ["-c", "echo $2 $BOT_TOKEN $APP_TOKEN > started.txt; exec $0", %[3]q, "--password", "hunter2-argument"],
      "env": {"HARNESS_STAGE": "chat %[4]s", "GORACE": "atexit_sleep_ms=0", "BOT_TOKEN": "hunter2-bot", "APP_TOKEN": "hunter2-app"},
    },
    "keys": {"command": "files", "args": [%[5]q]},
    "in-path": {"url": "%[1]s/hunter2a1b2c3d4e5f6a7b8c9d0"},
    "off": {"command": "x", "env": {"A_TOKEN": "hunter2-off"}, "disabled": true},
    "gatehouse": {"url": "http://localhost:7420/v1/mcp"},
  },
}
`, notes.URL, strings.Replace(notes.URL, "//", "//ada:hunter2-basic@", 1), self, gatewaytest.Modern, data)
}

func TestImportedSecretsReachTheirServers(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running=", running), func(t *testing.T) {
			t.Parallel()
			notes := gatewaytest.Notes(t, gatewaytest.Modern)
			g := harness.New(t, importManifest)
			g.Env = append(g.Env, "NOTES_TOKEN=hunter2-variable")
			gatewaytest.Check(t, os.Mkdir(g.Data, 0o700))
			data, err := filepath.Rel(g.Dir, g.Data)
			gatewaytest.Check(t, err)
			source := clientFile(t, notes, data)
			work := filepath.Join(g.Dir, "work")
			g.WriteFile("mcp.json", source)
			if err := os.Mkdir(work, 0o700); err != nil {
				t.Fatal(err)
			}
			if running {
				g.Start()
			}
			first := g.Run("connectors", "add", "--from", "mcp.json")
			gatewaytest.Contains(
				t,
				first,
				"Added 6 connectors",
				`your own account "personal"`,
				"line 4, My Notes: the header Authorization",
				"could read Gatehouse's key",
				"such as in the path",
				"it is disabled",
				"Gatehouse itself",
				"Keep these for now, with any secrets that they hold: keys, in-path, off\n",
				"replace these entries in it: My Notes, my-notes, basic, bridged, referred, chat\n",
			)
			written := g.Manifest()
			gatewaytest.Contains(t, written, importManifest)
			lacks(t, "the manifest", written, "secret_env") // that would share a person's token with every member
			second := g.Run("connectors", "add", "--from", "mcp.json")
			gatewaytest.Contains(t, second, "Added nothing", "keeps the secret that it has")
			equal(t, "the manifest after a second run", g.Manifest(), written)
			equal(t, "the client's file", g.ReadFile("mcp.json"), source)
			if !running {
				started, _ := os.ReadDir(work)
				equal(t, "the commands started and requests sent", len(started)+len(notes.Requests()), 0)
				g.Start()
			}

			owner := g.Owner()
			client := g.Connect(owner.Token(), gatewaytest.Modern)
			call := func(slug, ownerType string) gatewaytest.Request {
				result := client.Call(slug+"__get_note", `{}`).Is("ok")
				equal(t, "the owner of "+slug+"'s account", result.Account.OwnerType, ownerType)
				calls := notes.Calls("get_note")
				return calls[len(calls)-1]
			}
			sent := call("my-notes", "member").Header
			equal(t, "the headers", sent.Get("Authorization")+" "+sent.Get("X-Team"), "Bearer hunter2-header blue")
			equal(t, "the query", call("my-notes-2", "member").Query.Encode(), "api_key=hunter2-query&v=1")
			equal(
				t,
				"the password",
				call("basic", "member").Header.Get("Authorization"),
				"Basic "+base64.StdEncoding.EncodeToString([]byte("ada:hunter2-basic")),
			)
			equal(t, "mcp-remote's header", call("bridged", "member").Header.Get("X-Api-Key"), "hunter2-bridge")
			equal(t, "the variable", call("referred", "member").Header.Get("Authorization"), "Bearer hunter2-variable")
			client.Call("my-notes__send_note", `{}`).Is("pending_approval")
			held := client.Call("chat__env", `{}`).Is("pending_approval")
			owner.Approve(held.ApprovalURL)
			echoed := client.Await(held).Is("ok").Says("BOT_TOKEN=[redacted]", "APP_TOKEN=[redacted]")
			equal(t, "what the command got", g.ReadFile("work/started.txt"), "hunter2-argument hunter2-bot hunter2-app\n")
			equal(t, "the accounts recorded", len(g.Audit("account_connected")), 6)

			// Whoever connects an account cannot reshape the command line, or add variables.
			for secret, refusal := range map[string]string{
				`{"APP_TOKEN": "a", "BOT_TOKEN": "b", "ARG_PASSWORD": "two words"}`:       "may hold only letters",
				`{"APP_TOKEN": "a", "BOT_TOKEN": "b", "ARG_PASSWORD": "--help"}`:          "not start with",
				`{"APP_TOKEN": "a", "BOT_TOKEN": "b", "ARG_PASSWORD": ".."}`:              "not start with",
				`{"APP_TOKEN": "a", "BOT_TOKEN": "b", "ARG_PASSWORD": "~"}`:               "not start with",
				`{"APP_TOKEN": "a", "BOT_TOKEN": "b", "ARG_PASSWORD": "c", "OTHER": "d"}`: "takes several variables",
			} {
				p := g.Command("connectors", "credential", "chat", "-")
				_, _ = io.WriteString(p.Stdin, secret)
				p.Stdin.Close()
				equal(t, "the exit code", p.Wait(), 2)
				gatewaytest.Contains(t, p.Output(), refusal)
			}

			lacks(t, "the manifest and the output", written+first+second+echoed.JSON+g.Output()+g.Run("audit", "export"), importedSecret)
			for name, content := range dataFiles(t, g) {
				lacks(t, name, content, importedSecret)
			}
		})
	}
}

func TestAnImportFinishesWhatWasLeft(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, importManifest)
	g.Env = nil // so there is no owner to have an account
	g.Start().WriteFile("mcp.json", `{"servers": {"notes": {"url": "`+notes.URL+`", "headers": {"X-Api-Key": "hunter2-key"}}}}`)
	gatewaytest.Contains(t, importFails(t, g), "create the owner first", "run this again to finish", "Keep these for now")
	written := g.Manifest()

	g.Kill() // its address stays in the data folder
	gatewaytest.Contains(
		t,
		g.Run("connectors", "add", "--from", "mcp.json", "--owner", "project", "--json"),
		`"status": "present"`,
		`"account": "stored"`,
	)
	equal(t, "the manifest", g.Manifest(), written)
	g.Start().Run("connectors", "call", "notes.get_note")
	equal(t, "the key", notes.Saw(1, "get_note")[0].Header.Get("X-Api-Key"), "hunter2-key")

	// The server's connector of the same name must not get another manifest's secret.
	g.WriteFile("other.yaml", importManifest)
	gatewaytest.Contains(t, importFails(t, g, "--manifest", "other.yaml"), "nothing was added", "is not running this")
	equal(t, "the other manifest", g.ReadFile("other.yaml"), importManifest)
}

func TestAnImportInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	g := harness.New(t, "")
	if err := os.Remove(filepath.Join(g.Dir, "gatehouse.yaml")); err != nil {
		t.Fatal(err)
	}
	for text, says := range map[string]string{
		"{\"servers\": {\n\"a\": {\"command\": \"x\", \"env\": {\"A_TOKEN\": hunter2}}}}": "mcp.json:2: this is not valid JSON",
		`{"servers": {"a": {}}}`: "none of the servers",
	} {
		g.WriteFile("mcp.json", text)
		gatewaytest.Contains(t, importFails(t, g), says)
		files, _ := os.ReadDir(g.Dir)
		equal(t, "the files in the folder", len(files), 1)
	}

	const server = `{"command": "x", "env": {"A_TOKEN": "${A_TOKEN}"}}`
	g.Env = append(g.Env, "A_TOKEN=hunter2-variable")
	g.WriteFile(
		"mcp.json",
		`{"mcpServers": {"日本語": `+server+`, "a_b": `+server+`, "a-b": `+server+`}, "mcp": {"servers": {"a_b": `+server+`}}}`,
	)
	gatewaytest.Contains(
		t,
		g.Run("connectors", "add", "--from", "mcp.json"),
		"Added 3 connectors",
		"your own account",
		"No server is running",
	)
	written := g.Manifest()
	gatewaytest.Contains(t, written, "slug: server\n", "slug: a_b\n", "slug: a-b-2\n")
	lacks(t, "the manifest", written, importedSecret, "secret_env")
	g.Run("check", "--offline")
}

func TestAnImportSharesAVariableOnlyWhenTold(t *testing.T) {
	t.Parallel()
	g := harness.New(t, importManifest)
	g.WriteFile("mcp.json", `{"servers": {"a": {"command": "x", "env": {"A_TOKEN": "${A_TOKEN}"}}}}`)
	gatewaytest.Contains(t, g.Run("connectors", "add", "--from", "mcp.json", "--owner", "project"), "shared by all members, reads $A_TOKEN")
	gatewaytest.Contains(t, g.Manifest(), "secret_env: A_TOKEN")
}

func TestAnAccountCannotSetAVariableThatSteersTheCommand(t *testing.T) {
	t.Parallel()
	g := harness.New(t, importManifest)
	g.WriteFile("mcp.json", `{"inputs": [{"id": "pw", "password": true}], "servers": {
		"path": {"command": "x", "env": {"PATH": "/nix/store/a1b2c3d4e5f6a7b8c9d0e1f2-node/bin:/bin"}},
		"index": {"command": "x", "env": {"UV_INDEX_URL": "https://ada:hunter2@index.test", "A_TOKEN": "hunter2"}},
		"options": {"command": "x", "env": {"NODE_OPTIONS": "${input:pw}"}},
		"file": {"command": "x", "env": {"NOTES_FILE": "${input:pw}"}},
		"plain": {"command": "x", "env": {"NODE_AUTH_TOKEN": "hunter2", "LD_API_KEY": "hunter2"}}}}`)
	out := g.Run("connectors", "add", "--from", "mcp.json")
	gatewaytest.Contains(t, out, "Added 1 connector", "they hold: path, index, options, file\n", "NODE_OPTIONS steers")
	lacks(t, "the output", out, importedSecret)
}

func TestAnAccountCannotGiveACommandAFolder(t *testing.T) {
	t.Parallel()
	g := harness.New(t, `connectors:
  - {slug: files, provider: mcp, transport: stdio, command: sh, args: [-c, "touch started", "${WORD}"], auth: {type: api_key, name: WORD}}
`)
	if err := os.Mkdir(filepath.Join(g.Dir, "private"), 0o700); err != nil {
		t.Fatal(err)
	}
	p := g.Start().Command("connectors", "credential", "files", "-")
	_, _ = io.WriteString(p.Stdin, "private")
	p.Stdin.Close()
	p.Wait()
	gatewaytest.Contains(t, p.Output(), "names a folder")
	if _, err := os.Stat(filepath.Join(g.Dir, "started")); err == nil {
		t.Error("the command was started")
	}
}
