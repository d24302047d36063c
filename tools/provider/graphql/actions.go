package graphql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/verbs"
)

// maxSummary bounds what an action's schema says of its result type.
const maxSummary = 500

// list makes an action of each query and mutation field.
func list(s *ast.Schema) *tools.Listing {
	l := &tools.Listing{Shared: outline(s)}
	shapes := &shaper{schema: s, named: map[*ast.Definition]*shape{}}
	roots := map[ast.Operation]*ast.Definition{ast.Query: s.Query, ast.Mutation: s.Mutation, ast.Subscription: s.Subscription}
	for operation, root := range roots {
		if root == nil {
			continue
		}
		for _, f := range root.Fields {
			switch source := string(operation) + "." + f.Name; {
			case strings.HasPrefix(f.Name, "__"):
			case operation == ast.Subscription:
				l.Skipped = append(l.Skipped, tools.Skip{Name: source, Reason: "a subscription is a stream, and a call has one result"})
			case isRoot(s, s.Types[f.Type.Name()]):
				const reason = "it only leads back to the other actions, and would get round their rules"
				l.Skipped = append(l.Skipped, tools.Skip{Name: source, Reason: reason})
			default:
				l.Actions = append(l.Actions, newAction(shapes, source, operation, f))
			}
		}
	}
	return l
}

// newAction makes the action of one root field. Unless the field is a scalar, the action also takes selectArgument.
func newAction(shapes *shaper, source string, operation ast.Operation, f *ast.FieldDefinition) *tools.Action {
	input, open := shapes.arguments(f)
	op := field{Operation: operation, Name: f.Name, Types: map[string]string{}, Open: open}
	for _, arg := range f.Arguments {
		op.Types[arg.Name] = arg.Type.String()
	}
	result := shapes.schema.Types[f.Type.Name()]
	if !result.IsLeafType() {
		about := "The GraphQL fields to return, such as `id owner { name }`. "
		if operation == ast.Mutation && groupsMutations(f, result) {
			input = input.With("required", rawjson.Marshal([]string{selectArgument}))
		} else {
			defaults := chooser{schema: shapes.schema, read: operation == ast.Query}
			op.Selection = cmp.Or(defaults.selection(result, maxSelected), "{ __typename }")
			about += "Left out, the main ones are returned. "
		}
		about += describeType(shapes.schema, result, maxSummary) +
			". To learn any type's fields and arguments, select `__fields` within it; nothing is run."
		property := rawjson.Marshal(struct {
			Type        string `json:"type"`
			Description string `json:"description"`
		}{Type: "string", Description: about})
		input = input.With("properties", input.Object("properties").With(selectArgument, property).JSON())
	}
	risk := policy.Write
	if operation == ast.Query && !verbs.BeginsWithCommand(f.Name) { // Nothing keeps a server from acting on a query.
		risk = policy.Read
	}
	return &tools.Action{Source: source, Risk: risk, Detail: rawjson.Marshal(op), Definition: rawjson.Object{
		{Name: "name", Value: rawjson.String(source)},
		{Name: "description", Value: rawjson.String(description(f))},
		{Name: "inputSchema", Value: input.JSON()},
		{Name: "annotations", Value: rawjson.Marshal(map[string]bool{"readOnlyHint": risk == policy.Read, "destructiveHint": false})},
	}.JSON()}
}

// groupsMutations reports whether a mutation field only leads to further ones, as in
// `mutation { users { logOut } }`. Selecting one of those runs it, so none is selected unasked.
func groupsMutations(f *ast.FieldDefinition, result *ast.Definition) bool {
	if len(f.Arguments) > 0 {
		return false
	}
	return endsWith(result.Name, "mutation", "mutations", "ops", "operations") ||
		result.Fields.ForName("id") == nil &&
			slices.ContainsFunc(result.Fields, func(inner *ast.FieldDefinition) bool { return len(inner.Arguments) > 0 })
}

func description(f *ast.FieldDefinition) string {
	text := strings.TrimSpace(f.Description + "\nReturns " + f.Type.String() + ".")
	if mark := f.Directives.ForName("deprecated"); mark != nil {
		text += " Deprecated."
		if reason := mark.Arguments.ForName("reason"); reason != nil {
			text += " " + reason.Value.Raw
		}
	}
	return strings.TrimSpace(text)
}
