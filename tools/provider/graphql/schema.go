package graphql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"
)

// fromSDL reads a schema in GraphQL's definition language.
func fromSDL(name, text string) (*ast.Schema, error) {
	doc, err := parser.ParseSchema(&ast.Source{Name: name, Input: text})
	if err != nil {
		if syntax, ok := errors.AsType[*gqlerror.Error](err); ok && len(syntax.Locations) > 0 {
			return nil, fmt.Errorf("%s:%d:%d: %s", name, syntax.Locations[0].Line, syntax.Locations[0].Column, syntax.Message)
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return assemble(name, doc)
}

// assemble makes a schema of a document. It asks only that every type is defined and
// stands where its kind may. The library's own loader refuses much that servers publish:
// undeclared directives, a field listed twice, a deprecation that an interface lacks.
func assemble(name string, doc *ast.SchemaDocument) (*ast.Schema, error) {
	prelude := validator.PreludeDocument()
	s := &ast.Schema{
		Types: map[string]*ast.Definition{},
		Directives: map[string]*ast.DirectiveDefinition{
			"include": prelude.Directives.ForName("include"),
			"skip":    prelude.Directives.ForName("skip"),
		},
		PossibleTypes: map[string][]*ast.Definition{},
		Implements:    map[string][]*ast.Definition{},
	}
	var all []*ast.Definition
	for _, def := range slices.Concat(prelude.Definitions, doc.Definitions, doc.Extensions) {
		switch first := s.Types[def.Name]; {
		case first == nil:
			s.Types[def.Name] = def
			all = append(all, def)
		case first.BuiltIn:
		case first.Kind != def.Kind:
			return nil, fmt.Errorf("%s: %s is defined both as %s and as %s; rename one", location(name, def.Position), def.Name,
				first.Kind, def.Kind)
		default:
			first.Fields = append(first.Fields, def.Fields...)
			first.EnumValues = append(first.EnumValues, def.EnumValues...)
			first.Interfaces = append(first.Interfaces, def.Interfaces...)
			first.Types = append(first.Types, def.Types...)
		}
	}
	for _, def := range all {
		def.Fields = distinct(def.Fields, func(f *ast.FieldDefinition) string { return f.Name })
		def.EnumValues = distinct(def.EnumValues, func(v *ast.EnumValueDefinition) string { return v.Name })
		if err := link(s, name, def); err != nil {
			return nil, err
		}
	}
	return s, findRoots(s, name, doc)
}

func distinct[T any](list []T, name func(T) string) []T {
	seen := make(map[string]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		again := seen[name(v)]
		seen[name(v)] = true
		return again
	})
}

// link checks the types that def names, and records what it can stand for.
func link(s *ast.Schema, name string, def *ast.Definition) error {
	var problems []error
	need := func(at *ast.Position, user, typeName, role string, fits func(*ast.Definition) bool) bool {
		switch used := s.Types[typeName]; {
		case used == nil:
			problems = append(problems,
				fmt.Errorf("%s: %s names the type %s, which is not defined; define it, or add `scalar %[3]s` if it is a scalar",
					location(name, at), user, typeName))
		case !fits(used):
			problems = append(problems, fmt.Errorf("%s: %s names the type %s, which is not %s", location(name, at), user, typeName, role))
		}
		return problems == nil
	}
	for _, f := range def.Fields {
		if def.Kind == ast.InputObject {
			need(f.Position, def.Name+"."+f.Name, f.Type.Name(), "an input type", (*ast.Definition).IsInputType)
		} else {
			need(f.Position, def.Name+"."+f.Name, f.Type.Name(), "an output type",
				func(d *ast.Definition) bool { return d.Kind != ast.InputObject })
		}
		for _, arg := range f.Arguments {
			need(arg.Position, def.Name+"."+f.Name, arg.Type.Name(), "an input type", (*ast.Definition).IsInputType)
		}
	}
	relate := func(abstract, member *ast.Definition) {
		s.AddPossibleType(abstract.Name, member)
		s.AddImplements(member.Name, abstract)
	}
	for _, other := range def.Interfaces {
		sound := need(def.Position, def.Name, other, "an interface", func(d *ast.Definition) bool { return d.Kind == ast.Interface })
		if sound {
			relate(s.Types[other], def)
		}
	}
	for _, other := range def.Types {
		sound := need(def.Position, def.Name, other, "an object type", isObject)
		if sound {
			relate(def, s.Types[other])
		}
	}
	if isObject(def) {
		s.AddPossibleType(def.Name, def)
	}
	return cmp.Or(problems...)
}

func isObject(def *ast.Definition) bool { return def != nil && def.Kind == ast.Object }

// findRoots sets the schema's query, mutation and subscription types. Without a schema block they have their default names.
func findRoots(s *ast.Schema, name string, doc *ast.SchemaDocument) error {
	roots := map[ast.Operation]*ast.Definition{}
	if len(doc.Schema) == 0 {
		roots[ast.Query] = s.Types["Query"]
		roots[ast.Mutation] = s.Types["Mutation"]
		roots[ast.Subscription] = s.Types["Subscription"]
	}
	for _, block := range slices.Concat(doc.Schema, doc.SchemaExtension) {
		for _, root := range block.OperationTypes {
			roots[root.Operation] = s.Types[root.Type]
			if !isObject(s.Types[root.Type]) {
				return fmt.Errorf("%s: the %s type %s is not defined as an object type", location(name, root.Position), root.Operation,
					root.Type)
			}
		}
	}
	for operation, def := range roots {
		if !isObject(def) {
			delete(roots, operation)
		}
	}
	s.Query = roots[ast.Query]
	s.Mutation = roots[ast.Mutation]
	s.Subscription = roots[ast.Subscription]
	if s.Query == nil && s.Mutation == nil {
		return fmt.Errorf("%s: it has no Query or Mutation type; name a whole schema, as SDL or as the result of introspection", name)
	}
	return nil
}

// location names a file and, where the schema came from SDL, the line.
func location(name string, at *ast.Position) string {
	if at == nil {
		return name
	}
	return fmt.Sprintf("%s:%d", name, at.Line)
}

// outline is the schema without its prose, as it is stored with the catalogue.
func outline(s *ast.Schema) string {
	var text strings.Builder
	formatter.NewFormatter(&text, formatter.WithoutDescription(), formatter.WithIndent("")).FormatSchema(s)
	return text.String()
}

// isRoot reports whether def is a type whose fields are actions.
func isRoot(s *ast.Schema, def *ast.Definition) bool {
	return def != nil && (def == s.Query || def == s.Mutation || def == s.Subscription)
}

func deprecated(f *ast.FieldDefinition) bool { return f.Directives.ForName("deprecated") != nil }

func required(t *ast.Type, fallback *ast.Value) bool { return t.NonNull && fallback == nil }

// describeType says on one line what a type holds, for a model that has to name it.
// Past budget bytes it gives names alone, and past twice that a count.
func describeType(s *ast.Schema, def *ast.Definition, budget int) string {
	var names, signatures, members []string
	for _, f := range def.Fields {
		if !deprecated(f) {
			names = append(names, f.Name)
			signatures = append(signatures, signature(f))
		}
	}
	for _, v := range def.EnumValues {
		names = append(names, v.Name)
		signatures = append(signatures, v.Name)
	}
	if def.IsAbstractType() {
		for _, member := range s.GetPossibleTypes(def) {
			members = append(members, member.Name)
		}
	}
	var parts []string
	list := strings.Join(signatures, ", ")
	if len(list) > budget {
		parts = append(parts, "has "+listWithin(names, 2*budget))
	} else if list != "" {
		parts = append(parts, "has "+list)
	}
	if members != nil {
		parts = append(parts, "takes `... on T { }` where T is one of "+listWithin(members, budget))
	}
	if parts == nil {
		parts = []string{"has only __typename"}
	}
	return def.Name + " " + strings.Join(parts, ", and ")
}

func signature(f *ast.FieldDefinition) string {
	if len(f.Arguments) == 0 {
		return f.Name + ": " + f.Type.String()
	}
	args := make([]string, len(f.Arguments))
	for i, arg := range f.Arguments {
		args[i] = arg.Name + ": " + arg.Type.String()
	}
	return f.Name + "(" + strings.Join(args, ", ") + "): " + f.Type.String()
}

// listWithin joins as many names as fit in budget bytes, and counts the rest.
func listWithin(names []string, budget int) string {
	for i, name := range names {
		budget -= len(name) + len(", ")
		if budget < 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:i], ", "), len(names)-i)
		}
	}
	return strings.Join(names, ", ")
}
