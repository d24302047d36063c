package listing

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/note"
	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

// ReservedTools returns the names of the tools that every caller has. No action is published under one of them.
func ReservedTools() []string {
	return []string{
		"list_connectors",
		"search_connector_actions",
		"describe_connector_action",
		"call_connector",
		"connect_connector",
		"await_approval",
	}
}

// Tools returns the definitions of the actions that the caller can reach and that fit in the list (MCP tools, "Listing
// Tools"). Exact keeps an MCP server's input schemas as they are. Otherwise they are rewritten so that every client takes them.
func (l *Lister) Tools(ctx context.Context, caller *policy.Caller, exact bool) []jsontext.Value {
	p, err := l.projects.Open(caller, "")
	if err != nil {
		return nil
	}
	reaches := l.pool.Survey(ctx, caller, p.Enabled)
	fits, _ := fitInList(caller, p, reaches)
	var definitions []jsontext.Value
	for i, r := range reaches {
		if !fits[i] {
			// The client will find these by searching, so their index is built ahead.
			for _, set := range r.Sets {
				set.Searchable.ExpectSearch()
			}
			continue
		}
		for a := range r.AllActions {
			name := publishedName(a, reaches[:i])
			if name != "" && !a.Rules.Hidden(caller) {
				definitions = append(definitions, definitionOf(a, r, exact).With("name", rawjson.String(name)).JSON())
			}
		}
	}
	return definitions
}

// fitInList says which connectors' actions fit in the project's list of tools, and how many actions each has that are
// not blocked. A connector is listed whole or not at all, and the largest are left out first.
func fitInList(caller *policy.Caller, p *project.Project, reaches []project.Reach) (fits []bool, counts []int) {
	counts = make([]int, len(reaches))
	smallestFirst := make([]int, len(reaches))
	view := policy.NewView(caller)
	for i, r := range reaches {
		smallestFirst[i] = i
		for a := range r.AllActions {
			if !view.Hidden(a.Rules) {
				counts[i]++
			}
		}
	}
	slices.SortStableFunc(smallestFirst, func(a, b int) int { return counts[a] - counts[b] })

	fits = make([]bool, len(reaches))
	left := p.ToolsMax - len(ReservedTools())
	for _, i := range smallestFirst {
		left -= counts[i]
		fits[i] = left >= 0 || counts[i] == 0
	}
	return fits, counts
}

// publishedName returns the action's usual tool name. If that is reserved, or an older
// connector has it, the result is the name with the slug. If that is taken too, it is "".
func publishedName(a *project.Action, older []project.Reach) string {
	for _, name := range []string{a.ToolName, tools.ToolName(a.Connector, a.Name)} {
		offersName := func(r project.Reach) bool { return r.Offers(name) }
		if !slices.Contains(ReservedTools(), name) && !slices.ContainsFunc(older, offersName) {
			return name
		}
	}
	return ""
}

// definitionOf returns an action's tool definition. For a caller with several accounts, it has an argument to choose one.
func definitionOf(a *project.Action, r project.Reach, exact bool) rawjson.Object {
	var definition rawjson.Object
	if exact && r.Written.Provider == "mcp" {
		definition = rawjson.Fields(a.Shown.Definition)
	} else {
		definition = a.Shown.Portable()
	}
	definition = note.Admit(definition)
	if len(r.Accounts) < 2 {
		return definition
	}
	description := "The account to run as, by label or id: " + account.Names(r.Accounts) + "."
	choice := rawjson.Marshal(map[string]string{"type": "string", "description": description})
	input := definition.Object("inputSchema")
	properties := input.Object("properties").With(tools.AccountArgument, choice)
	return definition.With("inputSchema", input.With("properties", properties.JSON()).JSON())
}
