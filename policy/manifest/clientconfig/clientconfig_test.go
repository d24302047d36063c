package clientconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"gatehouse/policy/manifest/clientconfig"
)

func read(t *testing.T, path, text string) []clientconfig.Server {
	t.Helper()
	servers, err := clientconfig.Read(path, []byte(text), clientconfig.Options{Dir: "/project", Gatehouse: "http://127.0.0.1:7420"})
	if err != nil {
		t.Fatal(err)
	}
	return servers
}

// oneLine is the entry in YAML's flow style, without the keys that are always the same.
func oneLine(t *testing.T, s clientconfig.Server) string {
	t.Helper()
	var node yaml.Node
	if err := node.Encode(s.Entry); err != nil {
		t.Fatal(err)
	}
	node.Style = yaml.FlowStyle
	node.Content = node.Content[4:]
	text, err := yaml.Marshal(&node)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(
		"'",
		"",
		`"`,
		"",
		"transport: stdio, ",
		"",
		"type: api_key, in: env, ",
		"",
	).Replace(
		strings.TrimSpace(string(text)),
	)
}

const inputs = `"inputs": [{"id": "pw", "type": "promptString", "password": true}, {"id": "site", "type": "promptString", "default": "eu"}]`

func TestSecretsLeaveTheEntry(t *testing.T) {
	t.Setenv("MY_TOKEN", "hunter2")
	t.Setenv("REGION", "north")
	t.Setenv("WHOLE", "https://a.test/mcp?token=hunter2")
	t.Setenv("HOME", "/home/ada")
	const opaque, commit = "a1b2c3d4e5f6a7b8c9d0e1f2", "0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6a7b8c9d"
	for _, c := range []struct{ server, entry, secret string }{
		{`"url": "https://a.test/v1/mcp"`, `{url: https://a.test/v1/mcp}`, ``},
		{`"url": "https://a.test/sse"`, `{url: https://a.test/sse, transport: sse}`, ``},
		{`"type": "sse", "url": "${BASE:-https://a.test}/${REGION}/${input:site}"`, `{url: https://a.test/north/eu, transport: sse}`, ``},
		{
			`"url": "https://a.test", "headers": {"authorization": "bearer hunter2", "X-Team": 7}`,
			`{url: https://a.test, headers: {X-Team: 7}, auth: {type: bearer}}`, `hunter2`,
		},
		{
			`"url": "https://a.test", "headers": {"Authorization": "Token ${MY_TOKEN}"}`,
			`{url: https://a.test, auth: {type: api_key, name: Authorization, prefix: Token }}`, `hunter2`,
		},
		{
			`"url": "https://a.test", "headers": {"X-Thing": "${env:MY_TOKEN}"}`,
			`{url: https://a.test, auth: {type: api_key, name: X-Thing}}`, `hunter2`,
		},
		{
			`"url": "https://a.test", "headers": {"X-Thing": "` + opaque + `"}`,
			`{url: https://a.test, auth: {type: api_key, name: X-Thing}}`, opaque,
		},
		{
			`"url": "https://a.test/?a=1&key=hunter%2B2&b=2"`,
			`{url: https://a.test/?a=1&b=2, auth: {type: api_key, in: query, name: key}}`, `hunter+2`,
		},
		{`"url": "${WHOLE}"`, `{url: https://a.test/mcp, auth: {type: api_key, in: query, name: token}}`, `hunter2`},
		{`"url": "https://ada:hunter%402@a.test/"`, `{url: https://a.test/, auth: {type: basic}}`, `ada:hunter@2`},
		{
			`"url": "https://a.test", "oauth": {"clientId": "app", "scopes": "a b"}`,
			`{url: https://a.test, auth: {type: bearer, oauth: {client_id: app, scopes: [a, b]}}}`, ``,
		},
		{
			`"url": "https://a.test", "auth": {"CLIENT_ID": "app", "CLIENT_SECRET": "${env:MY_TOKEN}", "scopes": ["a"]}`,
			`{url: https://a.test, auth: {type: bearer, oauth: {client_id: app, client_secret_env: MY_TOKEN, scopes: [a]}}}`, ``,
		},
		{
			`"command": "npx", "args": ["-y", "mcp-remote@latest", "https://a.test/x", "9696", "--header", "Authorization:${H}", ` +
				`"--transport", "sse-only"], "env": {"H": "Bearer hunter2"}`,
			`{url: https://a.test/x, transport: sse, auth: {type: bearer}}`, `hunter2`,
		},
		{`"command": "cmd", "args": ["/c", "npx", "mcp-remote", "https://a.test/x", "--allow-http"]`, `{url: https://a.test/x}`, ``},
		{`"command": "npx -y files ${userHome}${/}notes"`, `{command: npx, args: [-y, files, /home/ada/notes]}`, ``},
		{
			`"command": "run", "args": ["${workspaceFolder}", 8], "cwd": "sub", "env": {"A": null, "B": true}`,
			`{command: run, args: [/project, 8], env: {B: true}, cwd: /project/sub}`, ``,
		},
		{
			`"command": "run", "env": {"MAX_TOKENS": 4096, "KEY_FILE": "/etc/key.pem", ` +
				`"TENANT_ID": "` + opaque + `", "API_KEY_PROD": "hunter2hunter2"}`,
			`{command: run, env: {KEY_FILE: /etc/key.pem, MAX_TOKENS: 4096, TENANT_ID: ` + opaque + `}, auth: {name: API_KEY_PROD}}`,
			`hunter2hunter2`,
		},
		{`"command": "run", "env": {"DB": "postgres://a:hunter2@db/x"}`, `{command: run, auth: {name: DB}}`, `postgres://a:hunter2@db/x`},
		{
			`"command": "run", "env": {"A_TOKEN": "hunter2", "DB_PWD": "x"}`, `{command: run, auth: {names: [A_TOKEN, DB_PWD]}}`,
			`{"A_TOKEN":"hunter2","DB_PWD":"x"}`,
		},
		{
			`"command": "docker", "args": ["run", "-e", "A_TOKEN=hunter/2", "-e", "B=1", "img"]`,
			`{command: docker, args: [run, -e, A_TOKEN, -e, B=1, img], auth: {name: A_TOKEN}}`, `hunter/2`,
		},
		{
			`"command": "run", "args": ["--api-key", "hunter2", "x"]`,
			`{command: run, args: [--api-key, ${ARG_API_KEY}, x], auth: {name: ARG_API_KEY}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["--token=${MY_TOKEN}"]`,
			`{command: run, args: [--token=${ARG_TOKEN}], auth: {name: ARG_TOKEN}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["postgres://a:hunter2@db/x"]`,
			`{command: run, args: [postgres://a:${ARG_PASSWORD}@db/x], auth: {name: ARG_PASSWORD}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["--config", "{\"apiKey\":\"hunter2\"}"]`,
			`{command: run, args: [--config, {apiKey:${ARG_APIKEY}}], auth: {name: ARG_APIKEY}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["-H", "Authorization:Bearer hunter2"]`,
			`{command: run, args: [-H, Authorization:Bearer ${ARG_AUTHORIZATION}], auth: {name: ARG_AUTHORIZATION}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["--header=X-Api-Key: hunter2"]`,
			`{command: run, args: [--header=X-Api-Key: ${ARG_X_API_KEY}], auth: {name: ARG_X_API_KEY}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["--set=host=db,password=hunter2"]`,
			`{command: run, args: [--set=host=db,password=${ARG_PASSWORD}], auth: {name: ARG_PASSWORD}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["Password=hunter2;User Id=a"]`,
			`{command: run, args: [Password=${ARG_PASSWORD};User Id=a], auth: {name: ARG_PASSWORD}}`, `hunter2`,
		},
		{
			`"command": "run", "args": ["--url=https://a.test/?token=hunter2"]`,
			`{command: run, args: [--url=https://a.test/?token=${ARG_TOKEN}], auth: {name: ARG_TOKEN}}`, `hunter2`,
		},
		{`"command": "run", "args": ["` + opaque + `"]`, `{command: run, args: [${ARG_SECRET}], auth: {name: ARG_SECRET}}`, opaque},
		{`"command": "run", "args": ["--auth", "oauth", "--no-auth", "./x"]`, `{command: run, args: [--auth, oauth, --no-auth, ./x]}`, ``},
		{
			`"command": "uvx", "args": ["git+https://a.test/x@` + commit + `"]`,
			`{command: uvx, args: [git+https://a.test/x@` + commit + `]}`, ``,
		},
	} {
		s := read(t, "/project/.vscode/mcp.json", `{`+inputs+`, "servers": {"a": {`+c.server+`}}}`)[0]
		if s.Skipped != nil {
			t.Errorf("%s\nis skipped: %v", c.server, s.Skipped)
		} else if secret, missing := s.Credential(); oneLine(t, s) != c.entry || secret != c.secret || missing != "" {
			t.Errorf("%s\ngives %s with %q %s\nwant  %s with %q", c.server, oneLine(t, s), secret, missing, c.entry, c.secret)
		}
	}
}

func TestWhatCannotBeTakenSaysWhy(t *testing.T) {
	for server, reason := range map[string]string{
		`{"command": "x", "disabled": true}`:     "disabled",
		`{"command": "x", "enabled": false}`:     "disabled",
		`{"command": "x", "args": "hunter2"}`:    "args has the wrong form",
		`"hunter2"`:                              "the entry has the wrong form",
		`{}`:                                     "neither",
		`{"command": " "}`:                       "blank",
		`{"url": "unix:///hunter2"}`:             "not an http",
		`{"type": "ws", "url": "http://a.test"}`: "its type",
		`{"url": "http://localhost:7420/v1/mcp", "headers": {"Authorization": "Bearer hunter2"}}`: "Gatehouse itself",
		`{"command": "npx", "args": ["mcp-remote", "https://gatehouse.corp.test/v1/mcp"]}`:        "Gatehouse itself",
		`{"command": "npx", "args": ["mcp-remote", "https://a.test", "--resource", "x"]}`:         "--resource",
		`{"url": "https://a.test/?token=hunter2", "headers": {"X-Api-Key": "hunter2"}}`:           "secrets in both",
		`{"url": "https://a.test/${UNSET_TOKEN}/mcp"}`:                                            "made from a secret",
		`{"url": "https://a.test", "auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "hunter2"}}`:       "${env:NAME}",
		`{"url": "https://a.test", "headers": {"X-Api-Key: hunter2": ""}}`:                        "for its name",
		`{"url": "https://a.test", "headersHelper": "echo hunter2"}`:                              "headersHelper",
		`{"url": "${UNSET_BASE}/mcp"}`:                                                            "$UNSET_BASE is not set",
		`{"command": "x", "sandboxEnabled": true}`:                                                "sandbox",
		`{"command": "x", "args": ["${workspaceFolder}"]}`:                                        "no one project",
		`{"command": "x", "args": ["${command:hunter2}"]}`:                                        "only its client",
		`{"command": "x", "args": ["--password", "hunter2; ls"]}`:                                 "under env",
		`{"command": "x", "args": ["{\"password\": \"a hunter2\"}"]}`:                             "cannot be told",
		`{"command": "x", "args": ["{\"password\": \"a'hunter2\"}"]}`:                             "cannot be told",
		`{"command": "x", "args": ["host=db password='a&hunter2'"]}`:                              "cannot be told",
		`{"command": "x", "args": ["-H", "X-Api-Key: a;hunter2"]}`:                                "cannot be told",
		`{"command": "x", "env": {"ALLOWED": "${UNSET_THING}"}}`:                                  "$UNSET_THING is not set",
		`{"command": "x", "env": {"SITE": "${input:site}"}}`:                                      "keeps the input site",
		`{"command": "x", "envFile": "/no/such.env"}`:                                             "envFile",
	} {
		servers := read(t, "mcp.json", `{"mcpServers": {"a": `+server+`, "b": {"command": "x"}}}`)
		if err := servers[0].Skipped; err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s is skipped with %v, want %q and no secret", server, err, reason)
		}
		if servers[1].Skipped != nil {
			t.Errorf("%s stopped the next server: %v", server, servers[1].Skipped)
		}
	}
}

func TestASecretThatIsElsewhereIsMissing(t *testing.T) {
	for value, variable := range map[string]string{"${input:pw}": "", "${env:UNSET_TOKEN}": "UNSET_TOKEN"} {
		s := read(t, "mcp.json", `{"mcp": {`+inputs+`, "servers": {"a": {"command": "x", "env": {"K": "`+value+`"}}}}}`)[0]
		if _, missing := s.Credential(); missing == "" || s.Secrets[0].Variable != variable || s.Secrets[0].Written {
			t.Errorf("%s gives %+v", value, s.Secrets)
		}
	}
}

func TestClaudeCodesProjects(t *testing.T) {
	servers := read(t, "/home/ada/.claude.json", `{"numStartups": 3, "mcpServers": {"a": {"command": "x"}},
		"projects": {"/work": {"disabledMcpServers": ["c"],
			"mcpServers": {"b": {"command": "old"}, "b": {"command": "x"}, "c": {"command": "x"}}}}} // the end`)
	if len(servers) != 4 || servers[0].Entry.Cwd != "" || servers[1].Skipped == nil || servers[2].Entry.Cwd != "/work" ||
		servers[2].Line != 3 ||
		servers[3].Skipped == nil {
		t.Errorf("the servers are %+v", servers)
	}
}

func TestEnvOutranksEnvFile(t *testing.T) {
	const text = "# keys\r\nexport A_TOKEN='hunter2'\r\nMODE=old\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{"\ufeff" + text, utf16} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		s := read(t, filepath.Join(dir, ".cursor", "mcp.json"), `{"mcpServers": {"a": {"command": "x", "envFile": ".env", `+
			`"env": {"MODE": "new"}}}}`)[0]
		if secret, _ := s.Credential(); secret != "hunter2" || s.Entry.Env["MODE"] != "new" ||
			!strings.HasSuffix(s.Secrets[0].Where, ".env") {
			t.Errorf("the server is %+v", s)
		}
	}
}

func TestAMalformedFileGivesLineAndMend(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": hunter2}": "mcp.json:2: this is not valid JSON at column 6: put text in straight double quotes",
		"{\n\n\"a\": \"C:\\hunter2\"}": `mcp.json:3: this is not valid JSON at column 6: put text in straight double quotes, ` +
			`on one line, and write each \ as \\`,
		"{\"a\": \"hunter2\"\n\"b\": 1}":   "mcp.json:2: this is not valid JSON at column 1: look for a missing comma",
		"{\"mcpServers\": {\"a\": {}\n}":   "mcp.json:2: this is not valid JSON: it is empty or ends too soon",
		"":                                 "mcp.json:1: this is not valid JSON: it is empty",
		`{"mcpServers": [{"url": "a"}]}`:   "names no MCP servers",
		strings.Repeat(" ", 64<<20) + "{}": "larger than 64 MiB",
		`{"servers": {` + strings.Repeat(`"a": {},`, 501) + `}}`: "more than 500 servers",
	} {
		_, err := clientconfig.Read("mcp.json", []byte(text), clientconfig.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v, want %q and no secret", text, err, want)
		}
	}
}
