package conformance

import (
	"context"
	"fmt"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

const testCard, testAddress = "4111111111111111", "zed@leak.example"

func guardrail(match, scan, detect, action string) string {
	return fmt.Sprintf("  - {match: %q, scan: %s, detect: [%s], action: %s}\n", match, scan, detect, action)
}

func TestRedactionKeepsToTheOutputSchema(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "people"}, nil)
	for name, properties := range map[string]string{
		"loose":  `"to":{"type":"string"}`,
		"typed":  `"to":{"type":"string","format":"email"},"card":{"type":"integer"}`,
		"strict": `"to":{"type":"string","pattern":"^zed"}`,
	} {
		server.AddTool(&mcp.Tool{
			Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}, InputSchema: map[string]any{"type": "object"},
			OutputSchema: gatewaytest.Decode[map[string]any](t, `{"type":"object","properties":{`+properties+`}}`),
		}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{
				Content:           []mcp.Content{},
				StructuredContent: jsontext.Value(`{"to":"` + testAddress + `","card":` + testCard + `}`),
			}, nil
		})
	}
	g := harness.Start(
		t,
		notesManifest(
			gatewaytest.Serve(t, gatewaytest.Modern, server),
			"guardrails:",
			guardrail("*", "results", "email, credit_card", "redact"),
		),
	)
	owner := g.Owner()
	for _, version := range []string{"v1", "v2"} {
		client := testenv.Spawn(t, harness.Node(t, "client.js", version, g.MCP))
		link := client.Expect(`authorize: (\S+)\n`)
		callback := gatewaytest.NewRequest(t, "GET", link, "").URL.Query().Get("redirect_uri")
		gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", callback+"?"+owner.Consent(link).Encode(), ""))
		client.Expect(`tools: (.+)\n`)
		for i, tc := range [][2]string{
			{"loose", `{"to":"[redacted]","card":"[redacted]"}`}, {"typed", `{"to":"redacted@redacted.invalid","card":0}`}, {"strict", ""},
		} {
			fmt.Fprintf(client.Stdin, `{"name": "notes__%s", "arguments": {}}`+"\n", tc[0])
			result := gatewaytest.ParseResult(t, client.Expect(fmt.Sprintf(`result %d: (.+)\n`, i+1))).Is("ok", "result_redacted")
			afterNote := regexp.MustCompile(`^\{"gatehouse_note":"[^"]*",`).ReplaceAllString(string(result.Structured), "{")
			equal(t, version+"'s structured content from "+tc[0], afterNote, tc[1])
			if tc[1] == "" {
				result.Says(`"to":"[redacted]"`, "do not send it again")
			}
		}
		client.Stdin.Close()
		equal(t, "the client's exit code", client.Wait(), 0)
	}
}
