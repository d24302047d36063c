package schema

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// An Outline says which arguments a schema names. Its paths step through lists. It is for one goroutine.
type Outline struct{ document }

// NewOutline returns the outline of a schema. It reads nothing until it is asked.
func NewOutline(s jsontext.Value) *Outline { return &Outline{document{root: s}} }

// Properties returns the names within the argument at path, and whether it may well have others.
func (o *Outline) Properties(path []string) (names []string, open bool) {
	closed := false
	for _, s := range o.at(path) {
		for _, m := range s.Object("properties") {
			names = append(names, m.Name)
		}
		others := s.Get("additionalProperties").Kind()
		open = open || others == 't' || others == '{' || s.Get("patternProperties") != nil
		closed = closed || others == 'f' || s.Get("properties") != nil && len(path) == 0 ||
			s.Get("type") != nil && !hasType(s, "object") && !hasType(s, "array")
	}
	slices.Sort(names)
	return slices.Compact(names), open || len(names) == 0 && !closed
}

// Choices returns the strings that the schema lists as values of the argument at path.
func (o *Outline) Choices(path []string) (values []string) {
	for _, s := range o.at(path) {
		for _, v := range append(rawjson.Elements(s.Get("enum")), s.Get("const")) {
			text := strings.TrimSpace(rawjson.Text(v))
			if text != "" {
				values = append(values, text)
			}
		}
	}
	return values
}

// Marked reports whether a keyword is true in any schema of the argument at path, or of its elements.
func (o *Outline) Marked(path []string, keyword string) bool {
	return slices.ContainsFunc(o.at(path), func(s rawjson.Object) bool { return s.True(keyword) })
}

// at returns the schemas that may describe the argument at path, or its elements.
func (o *Outline) at(path []string) []rawjson.Object {
	found := o.expand(o.root)
	for _, name := range path {
		var next []rawjson.Object
		for _, s := range found {
			next = append(next, o.expand(s.Object("properties").Get(name))...)
		}
		found = next
	}
	return found
}

// expand returns the schemas that may describe a value of which s is the schema, or its elements.
func (o *Outline) expand(s jsontext.Value) []rawjson.Object {
	return o.applicable(s, "allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems")
}

// Properties returns those that s declares, itself or through what it combines or
// refers to. Root is the schema that references start from.
func Properties(root, s jsontext.Value) (all rawjson.Object) {
	d := document{root: root}
	for _, part := range d.applicable(s, "allOf", "anyOf", "oneOf") {
		all = append(all, part.Object("properties")...)
	}
	return all
}
