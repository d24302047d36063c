package graphql

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// introspectionQuery asks only for what servers of every edition of the specification know.
const introspectionQuery = `query IntrospectionQuery {
  __schema {
    queryType { name } mutationType { name } subscriptionType { name }
    types {
      kind name description
      fields(includeDeprecated: true) { name description isDeprecated deprecationReason args { ...Input } type { ...Ref } }
      inputFields { ...Input }
      interfaces { name } possibleTypes { name }
      enumValues(includeDeprecated: true) { name }
    }
  }
}
fragment Input on __InputValue { name description defaultValue type { ...Ref } }
fragment Ref on __Type {
  kind name ofType { kind name ofType { kind name ofType { kind name ofType {
    kind name ofType { kind name ofType { kind name ofType { kind name } } } } } } }
}`

type introspected struct {
	Query        *typeRef `json:"queryType"`
	Mutation     *typeRef `json:"mutationType"`
	Subscription *typeRef `json:"subscriptionType"`
	Types        []struct {
		Kind          ast.DefinitionKind `json:"kind"`
		Name          string             `json:"name"`
		Description   string             `json:"description"`
		Fields        []member           `json:"fields"`
		InputFields   []member           `json:"inputFields"`
		EnumValues    []member           `json:"enumValues"`
		Interfaces    []typeRef          `json:"interfaces"`
		PossibleTypes []typeRef          `json:"possibleTypes"`
		OneOf         bool               `json:"isOneOf"`
	} `json:"types"`
}

// A member is a field, an argument or an enum's value.
type member struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Args        []member `json:"args"`
	Type        *typeRef `json:"type"`
	Default     *string  `json:"defaultValue"`
	Deprecated  bool     `json:"isDeprecated"`
	Reason      string   `json:"deprecationReason"`
}

type typeRef struct {
	Kind string   `json:"kind"`
	Name string   `json:"name"`
	Of   *typeRef `json:"ofType"`
}

// fromIntrospection reads the result of an introspection query, with or without its `data` wrapper.
func fromIntrospection(name string, result jsontext.Value) (*ast.Schema, error) {
	var saved struct {
		Data struct {
			Schema *introspected `json:"__schema"`
		} `json:"data"`
		Schema *introspected  `json:"__schema"`
		Errors jsontext.Value `json:"errors"`
	}
	if err := json.Unmarshal(result, &saved, jsontext.AllowInvalidUTF8(true)); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
			return nil, fmt.Errorf("%s: the value at %q is not what an introspection result has there", name, wrong.JSONPointer)
		}
		return nil, fmt.Errorf("%s: %s", name, rawjson.Explain(err))
	}
	found := cmp.Or(saved.Data.Schema, saved.Schema)
	switch {
	case found == nil && saved.Errors != nil:
		return nil, fmt.Errorf("%s: it holds errors and no schema: %s", name, tools.Excerpt(saved.Errors))
	case found == nil:
		return nil, fmt.Errorf("%s: it has no __schema, so it is not the result of an introspection query", name)
	}
	c := converter{names: regexp.MustCompile(`^[_A-Za-z][_0-9A-Za-z]*$`)}
	doc := c.document(found)
	if c.err != nil {
		return nil, fmt.Errorf("%s: %w", name, c.err)
	}
	return assemble(name, doc)
}

// A converter turns an introspection result into the document that its SDL would give. It keeps the first error.
type converter struct {
	names *regexp.Regexp
	err   error
}

func (c *converter) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// name refuses what is not a name, since names are written into documents.
func (c *converter) name(within, name string) string {
	if !c.names.MatchString(name) {
		c.fail("%.80q in %s is not a GraphQL name", name, within)
	}
	return name
}

func (c *converter) document(s *introspected) *ast.SchemaDocument {
	roots := &ast.SchemaDefinition{}
	for i, root := range []*typeRef{s.Query, s.Mutation, s.Subscription} {
		if root != nil {
			operation := []ast.Operation{ast.Query, ast.Mutation, ast.Subscription}[i]
			roots.OperationTypes = append(roots.OperationTypes,
				&ast.OperationTypeDefinition{Operation: operation, Type: c.name("the schema", root.Name)})
		}
	}
	doc := &ast.SchemaDocument{Schema: ast.SchemaDefinitionList{roots}}
	for _, t := range s.Types {
		def := &ast.Definition{Kind: t.Kind, Name: c.name("the list of types", t.Name), Description: t.Description}
		switch t.Kind {
		case ast.Object, ast.Interface:
			def.Fields = c.fields(t.Name, t.Fields)
			def.Interfaces = c.typeNames(t.Name, t.Interfaces)
		case ast.InputObject:
			def.Fields = c.fields(t.Name, t.InputFields)
			if t.OneOf {
				def.Directives = ast.DirectiveList{{Name: "oneOf"}}
			}
		case ast.Union:
			def.Types = c.typeNames(t.Name, t.PossibleTypes)
		case ast.Enum:
			for _, v := range t.EnumValues {
				def.EnumValues = append(def.EnumValues, &ast.EnumValueDefinition{Name: c.name(t.Name, v.Name)})
			}
		case ast.Scalar:
		default:
			c.fail("the type %s has the unknown kind %.40q", t.Name, t.Kind)
		}
		doc.Definitions = append(doc.Definitions, def)
	}
	return doc
}

func (c *converter) typeNames(within string, refs []typeRef) (names []string) {
	for _, ref := range refs {
		names = append(names, c.name(within, ref.Name))
	}
	return names
}

func (c *converter) fields(within string, members []member) (fields ast.FieldList) {
	for _, m := range members {
		path := within + "." + c.name(within, m.Name)
		f := &ast.FieldDefinition{Name: m.Name, Description: m.Description, Type: c.typeOf(path, m.Type), DefaultValue: literal(m.Default)}
		for _, arg := range c.fields(path, m.Args) {
			f.Arguments = append(f.Arguments,
				&ast.ArgumentDefinition{Name: arg.Name, Description: arg.Description, Type: arg.Type, DefaultValue: arg.DefaultValue})
		}
		if m.Deprecated {
			reason := &ast.Argument{Name: "reason", Value: &ast.Value{Kind: ast.StringValue, Raw: m.Reason}}
			f.Directives = ast.DirectiveList{{Name: "deprecated", Arguments: ast.ArgumentList{reason}}}
		}
		fields = append(fields, f)
	}
	return fields
}

func (c *converter) typeOf(path string, ref *typeRef) *ast.Type {
	switch {
	case ref == nil:
		c.fail("the type of %s is missing or cut short", path)
		return &ast.Type{}
	case ref.Kind == "LIST":
		return ast.ListType(c.typeOf(path, ref.Of), nil)
	case ref.Kind == "NON_NULL":
		t := c.typeOf(path, ref.Of)
		t.NonNull = true
		return t
	}
	return ast.NamedType(c.name(path, ref.Name), nil)
}

// literal parses a default value. One that is not GraphQL, as some servers print for
// custom scalars, is read as null: the argument stays optional and publishes no default.
func literal(text *string) *ast.Value {
	if text == nil {
		return nil
	}
	doc, err := parser.ParseSchema(&ast.Source{Input: "input I { f: T = " + *text + "\n}"})
	if err != nil {
		return &ast.Value{Kind: ast.NullValue, Raw: "null"}
	}
	return doc.Definitions[0].Fields[0].DefaultValue
}
