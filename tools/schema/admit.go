package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// Admit widens an output schema so that Gatehouse can add a note to structured content. The result accepts what s does. It
// also accepts such a value with a further text member of this name and, in place of a value that is no object, an object
// with that member. A schema that needs nothing is returned as it is. The result is nil if s cannot be widened.
func Admit(s jsontext.Value, name string) jsontext.Value {
	root := rawjson.Fields(s)
	text := jsontext.Value(`{"type":"string"}`)
	switch {
	case !isPlainObject(root) || bytes.Contains(s, rawjson.String(name)):
		return eitherOr(root, rawjson.Marshal(map[string]any{
			"type": "object", "properties": map[string]any{name: text}, "required": []string{name},
		}))
	case acceptsAll(root.Get("additionalProperties")) && acceptsAll(root.Get("unevaluatedProperties")):
		return s
	}
	return root.With("properties", root.Object("properties").With(name, text).JSON()).JSON()
}

// isPlainObject reports whether a schema describes an object, and has no keyword that could refuse a member that is added to
// its properties.
func isPlainObject(root rawjson.Object) bool {
	return root.Text("type") == "object" && !slices.ContainsFunc(root, func(m rawjson.Member) bool {
		switch m.Name {
		case "$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum",
			"dependencies", "dependentSchemas", "patternProperties", "propertyNames", "maxProperties":
			return true
		}
		return false
	})
}

func acceptsAll(s jsontext.Value) bool {
	return s == nil || s.Kind() == 't' || s.Kind() == '{' && len(rawjson.Fields(s)) == 0
}

// eitherOr returns a schema that accepts what either does. It is nil if the first
// has references that depend on where it stands in a way that cannot be rewritten.
func eitherOr(first rawjson.Object, second jsontext.Value) jsontext.Value {
	movable := true
	moved := rewrite(first.Without("$schema").JSON(), func(o rawjson.Object) rawjson.Object {
		if o.Get("$id") != nil || o.Get("$dynamicRef") != nil || o.Get("$recursiveRef") != nil {
			movable = false
		}
		ref := o.Text("$ref")
		if ref != "#" && !strings.HasPrefix(ref, "#/") {
			return nil
		}
		return o.With("$ref", rawjson.String("#/anyOf/0"+ref[1:]))
	})
	if !movable {
		return nil
	}
	var either rawjson.Object
	if dialect := first.Get("$schema"); dialect != nil {
		either = either.With("$schema", dialect)
	}
	if first.Text("type") == "object" { // Clients before 2026-07-28 look for this at the root.
		either = either.With("type", first.Get("type"))
	}
	return either.With("anyOf", rawjson.Array(moved, second)).JSON()
}
