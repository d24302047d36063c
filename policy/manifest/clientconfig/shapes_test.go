package clientconfig_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachClientsShapeIsRead(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	t.Setenv("MY_TOKEN", "hunter2")
	t.Setenv("REGION", "north")
	const bearer = `{url: https://a.test/mcp, auth: {type: bearer}}`
	for _, c := range []struct{ path, text, entry, secret string }{
		{
			"/home/ada/.gemini/settings.json",
			`{"mcpServers": {"a": {"httpUrl": "https://a.test/mcp", "headers": {"Authorization": "Bearer $MY_TOKEN"}}}}`,
			bearer, "hunter2",
		},
		{
			"/home/ada/.codex/config.toml",
			"[mcp_servers.a]\nurl = 'https://a.test/mcp'\nbearer_token_env_var = 'MY_TOKEN'\n",
			bearer, "hunter2",
		},
		{
			"/home/ada/.codex/config.toml",
			"[mcp_servers.a]\ncommand = 'srv'\nargs = ['-v']\nenv_vars = ['REGION']\n[mcp_servers.a.env]\nAPI_KEY = 'hunter2'\n",
			`{command: srv, args: [-v], env: {REGION: north}, auth: {name: API_KEY}}`, "hunter2",
		},
		{
			"/home/ada/.config/opencode/opencode.jsonc",
			`{"mcp": {"a": {"type": "remote", "url": "https://a.test/mcp", "headers": {"Authorization": "Bearer {env:MY_TOKEN}"}}}}`,
			bearer, "hunter2",
		},
		{
			"/srv/app/opencode.json",
			`{"mcp": {"a": {"type": "local", "command": ["./srv", "-v"], "environment": {"AREA": "{env:REGION}"}}}}`,
			`{command: ./srv, args: [-v], env: {AREA: north}, cwd: /srv/app}`, "",
		},
		{
			"/srv/app/.zed/settings.json",
			`{"context_servers": {"a": {"command": {"path": "node", "args": ["./srv.js"]}}}}`,
			`{command: node, args: [./srv.js], cwd: /srv/app}`, "",
		},
		{"/home/ada/.config/amp/settings.json", `{"amp.mcpServers": {"a": {"command": "srv"}}}`, `{command: srv}`, ""},
		{"/work/plugin/.mcp.json", `{"a": {"command": "./srv"}}`, `{command: ./srv, cwd: /work/plugin}`, ""},
		{"/srv/app/.gemini/settings.json", `{"mcpServers": {"a": {"command": "srv", "cwd": "tools"}}}`, `{command: srv, cwd: /srv/app/tools}`, ""},
	} {
		server := read(t, c.path, c.text)[0]
		if server.Skipped != nil {
			t.Errorf("%s was skipped: %v", c.text, server.Skipped)
			continue
		}
		secret := ""
		if len(server.Secrets) > 0 {
			secret, _ = server.Credential()
		}
		if got := oneLine(t, server); got != c.entry || secret != c.secret || len(server.Ignored) > 0 {
			t.Errorf("%s\ngives %s with the secret %q, ignoring %v\nwant  %s", c.text, got, secret, server.Ignored, c.entry)
		}
	}
}

func TestARelativePathNeedsAKnownFolder(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	const text = `{"mcpServers": {"a": {"command": "./srv"}}}`
	if s := read(t, "/home/ada/.cursor/mcp.json", text)[0]; s.Skipped == nil || !strings.Contains(s.Skipped.Error(), "relative path") {
		t.Errorf("in a file for every project: %v", s.Skipped)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "srv"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if s := read(t, filepath.Join(dir, "servers.json"), text)[0]; s.Entry.Cwd != dir {
		t.Errorf("beside the file: cwd = %q, %v", s.Entry.Cwd, s.Skipped)
	}
}

func TestSettingsThatAreNotCarriedOverAreNamed(t *testing.T) {
	const text = `{"mcpServers": {"a": {"url": "https://a.test/mcp", "timeout": 5, "env": {"A": "b"}, "trust": false,
		"oauth": {"clientId": "x", "callbackPort": 9}}}}`
	got := read(t, "mcp.json", text)[0].Ignored
	if want := []string{"timeout", "env", "oauth.callbackPort"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
