package graphql

import (
	"math"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

// Check refuses a selection that is not valid, and an input field that the schema lacks. Variables
// are sent as they are given, so only the selection and the defaults can differ from the arguments.
func (provider) Check(call *tools.Invocation) (*tools.Preview, error) {
	r, err := newRequest(call)
	if err != nil {
		return nil, err
	}
	checks, err := call.Action.Checks()
	if err != nil {
		return nil, err
	}
	defaults := func(path []string) (any, bool) {
		switch {
		case len(path) == 1 && path[0] == selectArgument && r.field.Selection != "":
			return policy.Implied(plainSelection(r.field.Selection)), true
		case r.field.Open:
			return r.field.defaultIn(call.Catalogue, path)
		}
		return checks.Default(path)
	}
	withSelection := func(selection string) map[string]any {
		args := call.Parsed.Shallow()
		delete(args, selectArgument)
		if selection != "" {
			args[selectArgument] = selection
		}
		return args
	}
	return &tools.Preview{
		Written: func() map[string]any { return withSelection(r.selected) },
		Readings: []tools.Reading{{
			Action:    call.Action,
			Risk:      call.Action.Risk,
			Arguments: func() []map[string]any { return []map[string]any{withSelection(plainSelection(r.selected))} },
			Defaults:  defaults,
		}},
	}, nil
}

// plainSelection spells a valid selection in one way, such as `id issues(first: 5, after: "a") { title }`.
// Comments, spacing, outer braces and escapes make no difference to the request, so they must make none to a rule.
func plainSelection(text string) string {
	var tokens []lexer.Token
	source := lexer.New(&ast.Source{Input: text})
	for {
		token, err := source.ReadToken()
		if err != nil || token.Kind == lexer.EOF {
			break
		}
		if token.Kind != lexer.Comment {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) > 1 && tokens[0].Kind == lexer.BraceL {
		tokens = tokens[1 : len(tokens)-1]
	}
	var plain strings.Builder
	inArguments := false
	for i, token := range tokens {
		inArguments = token.Kind == lexer.ParenL || inArguments && token.Kind != lexer.ParenR
		beginsArgument := inArguments && i+1 < len(tokens) && tokens[i+1].Kind == lexer.Colon
		if i > 0 {
			plain.WriteString(separator(tokens[i-1].Kind, token.Kind, beginsArgument))
		}
		plain.WriteString(spell(token))
	}
	return plain.String()
}

// separator returns what plainSelection puts between two tokens.
func separator(before, after lexer.Type, beginsArgument bool) string {
	switch {
	case slices.Contains([]lexer.Type{lexer.ParenL, lexer.BracketL, lexer.At}, before),
		slices.Contains([]lexer.Type{lexer.ParenL, lexer.ParenR, lexer.BracketR, lexer.Colon}, after):
		return ""
	case beginsArgument && before != lexer.BraceL:
		return ", "
	}
	return " "
}

func spell(token lexer.Token) string {
	switch token.Kind {
	case lexer.String, lexer.BlockString:
		return string(rawjson.String(token.Value))
	case lexer.Name, lexer.Int, lexer.Float:
		return token.Value
	}
	return token.Kind.String()
}

// defaultIn returns the default that the whole schema gives an argument or an input field.
// It is for an action whose JSON Schema was too small to describe every input type.
func (f *field) defaultIn(c *tools.Catalogue, path []string) (any, bool) {
	s, err := schemaOf(c)
	if err != nil {
		return policy.Unreadable{}, true
	}
	root := s.Query
	if f.Operation == ast.Mutation {
		root = s.Mutation
	}
	argument := root.Fields.ForName(f.Name).Arguments.ForName(path[0])
	if argument == nil {
		return nil, false
	}
	found := &ast.FieldDefinition{Type: argument.Type, DefaultValue: argument.DefaultValue}
	for _, name := range path[1:] {
		found = s.Types[found.Type.Name()].Fields.ForName(name)
		if found == nil {
			return nil, false
		}
	}
	if found.DefaultValue == nil || found.DefaultValue.Kind == ast.NullValue {
		return nil, false
	}
	value, err := rawjson.Decode(defaultOf(found.Type, found.DefaultValue), math.MaxInt)
	if err != nil {
		return policy.Unreadable{}, true
	}
	return value, true
}
