package demo

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// payroll returns an MCP server with made-up salaries, which admits only this bearer token.
func payroll(token string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "payroll", Title: "Payroll", Version: "1.0.0"}, nil)
	tool := &mcp.Tool{
		Name:        "list_salaries",
		Description: "List everyone's yearly salary.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}
	mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, salaryList, error) {
		return nil, salaryList{Salaries: []salary{{"Ana", 84000}, {"Ben", 71500}, {"Chloe", 92000}}}, nil
	})
	return requireToken(token, serve(server))
}

type salaryList struct {
	Salaries []salary `json:"salaries"`
}

type salary struct {
	Name    string `json:"name"`
	Dollars int    `json:"dollars"`
}
