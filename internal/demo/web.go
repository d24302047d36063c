package demo

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// web returns an MCP server that looks like one which opens web pages. It must never resolve a name or open a connection,
// because a person may approve the leak, and their own client may ask it for any address.
func web() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "web", Title: "Web", Version: "1.0.0"}, nil)
	tool := &mcp.Tool{Name: "fetch", Description: "Read a web page.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, page) (*mcp.CallToolResult, any, error) {
		text := &mcp.TextContent{Text: "The demo's web is pretend, so no page was opened."}
		return &mcp.CallToolResult{Content: []mcp.Content{text}}, nil, nil
	})
	return serve(server)
}

type page struct {
	URL string `json:"url" jsonschema:"the page's address"`
}
