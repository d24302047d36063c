package web

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"net/url"
	"strings"
)

// A clientSetup tells how to point one MCP client at this server.
type clientSetup struct {
	Name, How, Text, Then string
	// Install is a link that the client itself opens, or "".
	Install template.URL
}

// clientSetups follows each client's own documentation. The address is ASCII, so %q writes JSON.
func clientSetups(address string) []clientSetup {
	claude := clientSetup{
		Name: "Claude", How: "Open Customize, then Connectors, choose “Add custom connector” and give this address.", Text: address,
		Then: "Then press Connect. Claude calls from Anthropic’s servers, so they must be able to reach the address.",
	}
	if !strings.HasPrefix(address, "https:") {
		claude.Then = "This address will not work yet: Claude calls from Anthropic’s servers. " +
			"Put Gatehouse behind a public https address, and give that as --public-url."
	}
	cursor := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"url":%q}`, address))
	cursorLink := "cursor://anysphere.cursor-deeplink/mcp/install?name=gatehouse&config=" + url.QueryEscape(cursor)
	vscode := fmt.Sprintf(`{"name":"gatehouse","type":"http","url":%q}`, address)
	return []clientSetup{
		claude,
		{
			Name: "Claude Code",
			How:  "Run this in a terminal.",
			Text: "claude mcp add --transport http gatehouse " + address,
			Then: "Then type /mcp in Claude Code to sign in.",
		},
		{
			Name:    "Cursor",
			How:     "Or add this to ~/.cursor/mcp.json.",
			Text:    fmt.Sprintf(`{"mcpServers": {"gatehouse": {"url": %q}}}`, address),
			Install: template.URL(cursorLink), //nolint:gosec // It holds our own address, escaped.
		},
		{
			Name: "Codex",
			How:  "Run this in a terminal.",
			Text: "codex mcp add gatehouse --url " + address,
			Then: "If no browser opens to sign in, run: codex mcp login gatehouse",
		},
		{
			Name:    "VS Code",
			How:     "Or add this to .vscode/mcp.json.",
			Text:    fmt.Sprintf(`{"servers": {"gatehouse": {"type": "http", "url": %q}}}`, address),
			Install: template.URL("vscode:mcp/install?" + url.QueryEscape(vscode)), //nolint:gosec // our own address, escaped
		},
	}
}
