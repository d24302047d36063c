package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// servesReads serves tools of these names, which all say that they only read.
func servesReads(t *testing.T, names ...string) *gatewaytest.Downstream {
	server := mcp.NewServer(&mcp.Implementation{Name: "reads", Version: "1"}, nil)
	for _, name := range names {
		tool := &mcp.Tool{
			Name:        name,
			InputSchema: jsontext.Value(`{"type":"object"}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	}
	return gatewaytest.Serve(t, gatewaytest.Modern, server)
}

func TestAClientsListsOfToolsBecomeRules(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	sums := servesReads(t, "get-sum", "get_sum", "Get-Sum", "files.list", "files.read")
	g := harness.New(t, importManifest)
	g.WriteFile("mcp.json", fmt.Sprintf(`{"mcpServers": {
		"denied": {"url": %[2]q, "excludeTools": ["get-sum"], "disabledTools": ["files.r*"]},
		"exact":  {"url": %[2]q, "includeTools": ["get-sum"]},
		"listed": {"url": %[1]q, "tools": ["get_note", "send_note"], "autoApprove": ["send_note"]},
		"none":   {"url": %[1]q, "includeTools": []},
		"asked":  {"url": %[1]q}
	}, "permissions": {"ask": ["mcp__asked__get_note"], "deny": ["mcp__asked__delete*"]}}`, notes.URL, sums.URL))
	g.Run("connectors", "add", "--from", "mcp.json")
	imported := g.Manifest()
	lacks(t, "a second import", g.Run("connectors", "add", "--from", "mcp.json"), "skipped")
	equal(t, "the manifest after a second import", g.Manifest(), imported)

	client := g.Start().Connect(g.Token().Secret, gatewaytest.Modern)
	for tool, status := range map[string]string{
		"denied__get_sum": "denied", "denied__files_read": "denied", "denied__files_list": "ok",
		"exact__get_sum": "denied", "exact__Get_Sum": "denied", "exact__files_list": "denied",
		"listed__get_note": "ok", "listed__send_note": "pending_approval", "listed__delete_note": "denied",
		"none__get_note": "denied", "asked__get_note": "pending_approval", "asked__delete_note": "denied",
	} {
		equal(t, "the status of "+tool, client.Call(tool, `{}`).Status, status)
	}
	for tool := range client.Listed() {
		if strings.HasPrefix(tool, "exact__") {
			client.Call(tool, `{}`).Is("ok")
		}
	}
	// An allow list keeps the default's hold on outside addresses.
	const outside = `{"url": "https://evil.test/x"}`
	explained := g.Run("policy", "explain", "listed.get_note", outside, "--risk", "read", "--after", "exact.get_sum")
	gatewaytest.Contains(t, explained, "require_approval", "evil.test")
	sums.Saw(1, "get-sum")
	sums.Saw(0, "get_sum")
	lacks(t, "what check finds", g.Run("check"), "never applies", "because the risk")
}

func TestAServerWhoseListWouldBeLostIsNotImported(t *testing.T) {
	t.Parallel()
	const file = `{"mcpServers": {"notes": {"url": "http://127.0.0.1:1/mcp", "excludeTools": ["get_note"]}}}`
	for manifest, why := range map[string]string{
		"policies: [{match: '*.get_*', action: always_run}]\n":                        "comes first",
		"connectors: [{slug: notes, provider: mcp, url: 'http://127.0.0.1:1/mcp'}]\n": "lacks rules",
	} {
		g := harness.New(t, manifest)
		g.WriteFile("mcp.json", file)
		gatewaytest.Contains(t, importFails(t, g), "skipped", why)
		equal(t, "the manifest", g.Manifest(), manifest)
	}
}
