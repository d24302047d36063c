package graphql

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/vektah/gqlparser/v2/ast"

	"gatehouse/internal/rawjson"
)

const (
	// maxTypeBytes bounds the bytes of input types in one action's schema. Filters that lead from
	// table to table would otherwise put the whole schema into every action.
	maxTypeBytes = 24 << 10
	// smallEnum is the most values that are spelled out wherever an enum is used.
	smallEnum = 16
	// maxRemark bounds the description of one argument or input field.
	maxRemark = 400
)

// A shape is a JSON Schema, with the named types that it refers to in $defs.
type shape struct {
	schema rawjson.Object
	size   int
	uses   []*ast.Definition
}

// A shaper turns GraphQL's input types into JSON Schema, each of them once.
type shaper struct {
	schema *ast.Schema
	named  map[*ast.Definition]*shape
}

// arguments returns the schema of a field's arguments. Input objects that are
// arguments are written in place, and those within them in $defs, nearest first.
// Open is set if some did not fit, and are described only by name.
func (s *shaper) arguments(f *ast.FieldDefinition) (schema rawjson.Object, open bool) {
	budget := maxTypeBytes
	var queue []*ast.Definition
	write := func(def *ast.Definition) rawjson.Object {
		named := s.definition(def)
		if named.size > budget {
			open = true
			return unlisted(def)
		}
		budget -= named.size
		queue = append(queue, named.uses...)
		return named.schema
	}
	args := make(ast.FieldList, len(f.Arguments))
	for i, arg := range f.Arguments {
		args[i] = &ast.FieldDefinition{Name: arg.Name, Description: arg.Description, Type: arg.Type, DefaultValue: arg.DefaultValue}
	}
	schema = s.object(args, write).With("type", rawjson.String("object"))
	var defs rawjson.Object
	for done := map[*ast.Definition]bool{}; len(queue) > 0; queue = queue[1:] {
		def := queue[0]
		if !done[def] {
			done[def] = true
			defs = append(defs, rawjson.Member{Name: def.Name, Value: write(def).JSON()})
		}
	}
	if defs != nil {
		schema = schema.With("$defs", defs.JSON())
	}
	return schema, open
}

// definition returns the shape of an input object or an enum. It takes null, and a use that does not narrows it.
func (s *shaper) definition(def *ast.Definition) *shape {
	if known := s.named[def]; known != nil {
		return known
	}
	made := &shape{}
	if def.Kind == ast.Enum {
		made.schema = enum(def, true)
	} else {
		made.schema = s.object(def.Fields, func(used *ast.Definition) rawjson.Object {
			made.uses = append(made.uses, used)
			return rawjson.Object{{Name: "$ref", Value: rawjson.String("#/$defs/" + used.Name)}}
		})
	}
	if def.Directives.ForName("oneOf") != nil {
		made.schema = made.schema.With("minProperties", jsontext.Value("1")).With("maxProperties", jsontext.Value("1"))
	}
	made.size = made.schema.Size()
	s.named[def] = made
	return made
}

// unlisted is the schema of a type that did not fit in the action's schema.
func unlisted(def *ast.Definition) rawjson.Object {
	return rawjson.Object{
		{Name: "type", Value: types(true, kindOf(def))},
		{Name: "description", Value: rawjson.String(def.Name + ", not spelled out here. A wrong guess is answered with what it holds.")},
	}
}

// object is the schema of some input fields. Named gives that of an input object or a large enum.
func (s *shaper) object(fields ast.FieldList, named func(*ast.Definition) rawjson.Object) rawjson.Object {
	var properties rawjson.Object
	var needed []string
	for _, f := range fields {
		property := s.value(f.Type, named)
		remark := strings.TrimSpace(f.Description + " " + property.Text("description"))
		if remark != "" {
			property = property.With("description", rawjson.String(rawjson.Cut(remark, maxRemark)))
		}
		if f.DefaultValue != nil && f.DefaultValue.Kind != ast.NullValue {
			property = property.With("default", defaultOf(f.Type, f.DefaultValue))
		}
		if required(f.Type, f.DefaultValue) {
			needed = append(needed, f.Name)
		}
		properties = append(properties, rawjson.Member{Name: f.Name, Value: property.JSON()})
	}
	schema := rawjson.Object{{Name: "type", Value: types(true, "object")}, {Name: "properties", Value: properties.JSON()}}
	if needed != nil {
		schema = schema.With("required", rawjson.Marshal(needed))
	}
	return schema.With("additionalProperties", jsontext.Value("false"))
}

func (s *shaper) value(t *ast.Type, named func(*ast.Definition) rawjson.Object) rawjson.Object {
	typed := func(kinds ...string) rawjson.Object {
		return rawjson.Object{{Name: "type", Value: types(!t.NonNull, kinds...)}}
	}
	if t.Elem != nil {
		return typed("array").With("items", s.value(t.Elem, named).JSON())
	}
	switch def := s.schema.Types[t.NamedType]; {
	case def.Kind == ast.Enum && len(def.EnumValues) <= smallEnum:
		return enum(def, !t.NonNull)
	case def.Kind != ast.Scalar:
		return named(def).With("type", types(!t.NonNull, kindOf(def)))
	case def.Name == "Int":
		return typed("integer")
	case def.Name == "Float":
		return typed("number")
	case def.Name == "Boolean":
		return typed("boolean")
	case def.Name == "String":
		return typed("string")
	case def.Name == "ID":
		return typed("string", "integer")
	default: // Only the server knows what a custom scalar takes.
		about := strings.TrimSuffix(def.Name+": "+strings.TrimSpace(def.Description), ": ")
		return rawjson.Object{{Name: "description", Value: rawjson.String("(" + rawjson.Cut(about, maxRemark/2) + ")")}}
	}
}

func kindOf(def *ast.Definition) string {
	if def.Kind == ast.Enum {
		return "string"
	}
	return "object"
}

func types(orNull bool, kinds ...string) jsontext.Value {
	if orNull {
		kinds = append(kinds, "null")
	}
	if len(kinds) == 1 {
		return rawjson.String(kinds[0])
	}
	return rawjson.Marshal(kinds)
}

func enum(def *ast.Definition, orNull bool) rawjson.Object {
	var values []jsontext.Value
	for _, v := range def.EnumValues {
		values = append(values, rawjson.String(v.Name))
	}
	if orNull {
		values = append(values, jsontext.Value("null"))
	}
	return rawjson.Object{{Name: "type", Value: types(orNull, "string")}, {Name: "enum", Value: rawjson.Array(values...)}}
}

// defaultOf is a default as JSON. GraphQL lets a single value stand for a list of one.
func defaultOf(t *ast.Type, v *ast.Value) jsontext.Value {
	if t.Elem != nil && v.Kind != ast.ListValue {
		return rawjson.Array(defaultOf(t.Elem, v))
	}
	return asJSON(v)
}

func asJSON(v *ast.Value) jsontext.Value {
	switch v.Kind {
	case ast.IntValue, ast.FloatValue, ast.BooleanValue, ast.NullValue:
		return jsontext.Value(v.Raw)
	case ast.ListValue:
		var list []jsontext.Value
		for _, child := range v.Children {
			list = append(list, asJSON(child.Value))
		}
		return rawjson.Array(list...)
	case ast.ObjectValue:
		var o rawjson.Object
		for _, child := range v.Children {
			o = append(o, rawjson.Member{Name: child.Name, Value: asJSON(child.Value)})
		}
		return o.JSON()
	}
	return rawjson.String(v.Raw)
}

// checkDeclared fails at an input field or an enum value in v that the schema lacks. It is for the types that did not fit in
// an action's JSON Schema. The path is joined only for an error.
func checkDeclared(s *ast.Schema, path []string, def *ast.Definition, v rawjson.Node) error {
	if v.Kind() == '"' && def.Kind == ast.Enum && def.EnumValues.ForName(v.Text()) == nil {
		return fmt.Errorf("%s: %.80q is not one of its values. %s", strings.Join(path, "."), v.Text(), describeType(s, def, maxHint))
	}
	for _, element := range v.Elements() {
		if err := checkDeclared(s, path, def, element); err != nil {
			return err
		}
	}
	if def.Kind != ast.InputObject {
		return nil
	}
	for name, member := range v.Members() {
		f := def.Fields.ForName(name)
		if f == nil {
			return fmt.Errorf("%s: it has no field %.80q. %s", strings.Join(path, "."), name, describeType(s, def, maxHint))
		}
		if err := checkDeclared(s, append(path, name), s.Types[f.Type.Name()], member); err != nil {
			return err
		}
	}
	return nil
}
