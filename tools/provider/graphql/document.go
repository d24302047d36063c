package graphql

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
	"gatehouse/tools/schema"
)

const (
	// selectArgument gives the fields to return. No GraphQL argument can have this name, since "__" is reserved.
	selectArgument = "__select"
	// maxSelect bounds __select, in bytes, and maxTokens the work of validating it.
	maxSelect, maxTokens = 32 << 10, 2000
	// maxHint bounds what a refusal says of one type.
	maxHint = 16 << 10
)

// A field is what a call needs to know of its action. It is stored as the action's Detail.
type field struct {
	Operation ast.Operation `json:"operation"`
	Name      string        `json:"name"`
	// Types has the GraphQL type of each argument.
	Types map[string]string `json:"types,omitempty"`
	// Selection is the default one, in braces, or "" if there is none.
	Selection string `json:"selection,omitempty"`
	// Open is set where the action's JSON Schema leaves some input types out.
	Open bool `json:"open,omitzero"`
}

// A request is what is posted to the endpoint.
type request struct {
	field     *field
	query     string
	variables rawjson.Object
	// selected is the caller's own selection, or "".
	selected string
}

func (r request) body() []byte {
	body := make([]byte, 0, 2*len(r.query)+r.variables.Size()+len(`{"query":"","variables":}`))
	body = rawjson.AppendString(append(body, `{"query":`...), r.query)
	body = r.variables.Append(append(body, `,"variables":`...))
	return append(body, '}')
}

// newRequest writes the document of a call whose arguments fit its JSON Schema. Only
// the arguments given are declared, so that the server applies its own defaults.
func newRequest(call *tools.Invocation) (request, error) {
	memo, err := call.Action.Memo(func() (any, error) {
		f := new(field)
		return f, json.Unmarshal(call.Action.Detail, f)
	})
	if err != nil {
		return request{}, fmt.Errorf("reading the stored action: %w", err)
	}
	args := rawjson.Fields(call.Args)
	r := request{field: memo.(*field), variables: args.Without(selectArgument)}
	selected := strings.TrimSpace(args.Text(selectArgument))
	if selected == "" && args.Get(selectArgument) != nil && r.field.Selection == "" {
		return request{}, errors.New(selectArgument + ": name at least one field")
	}
	r.selected = selected
	r.query = r.document(r.field.Selection)
	if selected == "" && !r.field.Open {
		return r, nil
	}
	s, err := schemaOf(call.Catalogue)
	if err == nil && r.field.Open {
		err = r.checkVariables(s)
	}
	if err != nil || selected == "" {
		return r, err
	}
	r.query, err = r.documentWith(s, selected)
	if err != nil {
		return request{}, fmt.Errorf("%s: %w", selectArgument, err)
	}
	return r, nil
}

// schemaOf returns the schema that is stored with a catalogue. It is parsed when a call first needs it.
func schemaOf(c *tools.Catalogue) (*ast.Schema, error) {
	s, err := c.Memo(func() (any, error) { return fromSDL("the stored schema", c.Shared) })
	if err != nil {
		return nil, err
	}
	return s.(*ast.Schema), nil
}

// document returns the GraphQL document that runs the field with this selection. Each argument is a variable, so no value is
// written into it.
func (r request) document(selection string) string {
	var declarations, arguments string
	for _, v := range r.variables {
		declarations += ", $" + v.Name + ": " + r.field.Types[v.Name]
		arguments += ", " + v.Name + ": $" + v.Name
	}
	if arguments != "" {
		declarations = "(" + declarations[2:] + ")"
		arguments = "(" + arguments[2:] + ")"
	}
	return string(r.field.Operation) + declarations + " { " + strings.TrimSpace(r.field.Name+arguments+" "+selection) + " }"
}

// checkVariables checks the arguments against the whole GraphQL schema, for an action whose JSON Schema is open.
func (r request) checkVariables(s *ast.Schema) error {
	path := make([]string, 0, schema.MaxDepth)
	for _, v := range r.variables {
		value, err := rawjson.Parse(v.Value, math.MaxInt) // The broker has bounded the depth.
		if err == nil {
			err = checkDeclared(s, append(path, v.Name), s.Types[strings.Trim(r.field.Types[v.Name], "[]!")], value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// documentWith returns the document with the caller's selection. The text is parsed on its
// own and only its syntax tree is put under the field, so it cannot reach outside it.
func (r request) documentWith(s *ast.Schema, text string) (string, error) {
	selection, err := parseSelection(text)
	if err != nil {
		return "", err
	}
	doc, err := parser.ParseQuery(&ast.Source{Input: r.document("")})
	if err != nil {
		return "", err
	}
	top := doc.Operations[0].SelectionSet[0].(*ast.Field)
	top.SelectionSet = selection
	problems := validator.ValidateWithRules(s, doc, nil) // This also gives each field its definition, which checkFields needs.
	if err := checkFields(s, selection); err != nil {
		return "", err
	}
	if problems != nil {
		return "", explain(problems)
	}
	var query strings.Builder
	formatter.NewFormatter(&query, formatter.WithIndent("")).FormatQueryDocument(doc)
	return query.String(), nil
}

func parseSelection(text string) (ast.SelectionSet, error) {
	if len(text) > maxSelect {
		return nil, fmt.Errorf("it is longer than %d bytes; select less", maxSelect)
	}
	if text[0] != '{' {
		text = "{" + text + "\n}"
	}
	const form = "write the fields of this action's result and nothing else, such as `id owner { name } ... on T { title }`"
	doc, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if syntax, ok := errors.AsType[*gqlerror.Error](err); ok {
		return nil, fmt.Errorf("%s; %s", rawjson.Cut(syntax.Message, 200), form)
	}
	if err != nil {
		return nil, err
	}
	if len(doc.Operations) != 1 || len(doc.Fragments) > 0 {
		return nil, errors.New("it holds a second operation or a named fragment; " + form)
	}
	return doc.Operations[0].SelectionSet, nil
}

// checkFields refuses the fields of a root type, which are other actions with rules of their
// own. For a field that is unknown or lacks its braces, it says what could be selected.
func checkFields(s *ast.Schema, selection ast.SelectionSet) error {
	for _, item := range selection {
		var inner ast.SelectionSet
		switch item := item.(type) {
		case *ast.InlineFragment:
			inner = item.SelectionSet
		case *ast.Field:
			switch within := item.ObjectDefinition; {
			case within == nil || !within.IsCompositeType() || item.Name == "__typename":
			case isRoot(s, within):
				return fmt.Errorf("%s.%.80s is not part of this action's result; call its own action", within.Name, item.Name)
			case item.Definition == nil:
				return fmt.Errorf("%.80q is not a field. %s", item.Name, describeType(s, within, maxHint))
			case item.SelectionSet == nil && s.Types[item.Definition.Type.Name()].IsCompositeType():
				return fmt.Errorf("%s needs braces with fields in them. %s", item.Name,
					describeType(s, s.Types[item.Definition.Type.Name()], maxHint))
			}
			inner = item.SelectionSet
		}
		if err := checkFields(s, inner); err != nil {
			return err
		}
	}
	return nil
}

func explain(problems gqlerror.List) error {
	const most = 5
	var lines []string
	for _, problem := range problems {
		line := rawjson.Cut(strings.TrimSuffix(problem.Message, "."), 400)
		if len(lines) < most && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return errors.New(strings.Join(lines, "; "))
}
