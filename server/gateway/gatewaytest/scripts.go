package gatewaytest

import (
	"fmt"
	"strings"
)

// Members of a tool's JSON that set its risk.
const (
	ReadOnlyHint    = `"annotations":{"readOnlyHint":true}`
	DestructiveHint = `"annotations":{"destructiveHint":true}`
)

// ToolJSON returns a tool as tools/list gives it, with further members. Unless one is an inputSchema, it takes any object.
func ToolJSON(name, description string, members ...string) string {
	if !strings.Contains(strings.Join(members, ""), `"inputSchema"`) {
		members = append(members, `"inputSchema":{"type":"object"}`)
	}
	return fmt.Sprintf(`{"name":%q,"description":%q,%s}`, name, description, strings.Join(members, ","))
}

// Offer makes a downstream list these tools, and answer each call with an empty result. It returns the downstream.
func Offer(d *Downstream, tools ...string) *Downstream {
	d.On("tools/list", func(e *Exchange) { e.Reply("result", `{"tools":[`+strings.Join(tools, ",")+`]}`) })
	d.On("tools/call", func(e *Exchange) { e.Reply("result", `{"content":[]}`) })
	return d
}

// Hang is a [Script] that never answers.
func Hang(e *Exchange) { <-e.Gone }
