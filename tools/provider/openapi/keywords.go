package openapi

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/tools/schema"
)

// The most bytes that are kept of a description, a default and an example.
const maxDescription, maxDefault, maxExample = 4000, 1000, 200

// slashed is a pattern written as a JavaScript literal, which taken as it stands would match nothing.
var slashed = regexp.MustCompile(`(?s)^/.*/[a-z]*$`)

func (p parts) nullable() bool { return p.flag("nullable") || p.flag("x-nullable") }

// keywords returns those of a schema that hold no subschema, each only if its value is valid.
func (r *reader) keywords(p parts) (k rawjson.Object) {
	add := func(name string, value jsontext.Value) {
		if value != nil {
			k = append(k, rawjson.Member{Name: name, Value: value})
		}
	}
	types, values := r.typesAndValues(p)
	if len(types) == 1 {
		add("type", rawjson.String(types[0]))
	} else if len(types) > 1 {
		add("type", rawjson.Marshal(types))
	}
	if text := p.last("description").text(); text != "" {
		add("description", describe(text))
	}
	if len(values) > 0 {
		add("enum", rawjson.Array(values...))
	}
	if n := p.last("default"); !n.absent() && len(n.value) <= maxDefault {
		add("default", asType(n, types))
	}
	if n := p.last("example"); !n.absent() && len(n.value) <= maxExample && len(values) == 0 {
		add("examples", rawjson.Array(asType(n, types)))
	}
	if format := p.last("format").value; format.Kind() == '"' {
		add("format", format)
	}
	if pattern := p.last("pattern").value; pattern.Kind() == '"' && usablePattern(rawjson.Text(pattern)) {
		add("pattern", pattern)
	}
	for _, flag := range []string{"uniqueItems", "deprecated"} {
		if p.flag(flag) {
			add(flag, jsontext.Value("true"))
		}
	}
	return append(k, bounds(p)...)
}

func describe(text string) jsontext.Value {
	return rawjson.String(rawjson.Cut(strings.TrimSpace(text), maxDescription))
}

func usablePattern(pattern string) bool {
	return !slashed.MatchString(pattern) && schema.ValidPattern(pattern)
}

// typesAndValues returns a schema's types and its enum, such that neither contradicts the other.
func (r *reader) typesAndValues(p parts) (types []string, values []jsontext.Value) {
	types = r.types(p.last("type"))
	listed := r.list(p.last("enum"))
	if constant := p.last("const"); constant.value != nil {
		listed = []node{constant}
	}
	nullable := p.nullable()
	misfit := false
	for _, n := range listed {
		if n.absent() {
			nullable = true
			continue
		}
		value := asType(n, types)
		values = append(values, value)
		misfit = misfit || !fits(value, types)
	}
	switch {
	case misfit && slices.Contains(types, "array"):
		values = nil // They were meant for its items.
	case misfit && slices.ContainsFunc(values, func(v jsontext.Value) bool { return v.Kind() == '"' }):
		values = nil // They may be numbers or booleans in quotes, so either form is accepted.
		types = append(types, "string")
	case misfit:
		types = nil
	}
	if nullable && len(types) > 0 {
		types = append(types, "null")
	}
	if nullable && len(values) > 0 {
		values = append(values, jsontext.Value("null"))
	}
	return distinct(types), values
}

func distinct(names []string) (kept []string) {
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// types returns none, which allows any, if one of them is not JSON Schema's.
func (r *reader) types(n node) (types []string) {
	listed := r.list(n)
	if n.value.Kind() == '"' {
		listed = []node{n}
	}
	for _, n := range listed {
		kind := strings.ToLower(strings.Trim(string(n.value), `" `)) // YAML reads a bare null as no string, so this takes the raw text.
		if !slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, kind) {
			return nil
		}
		types = append(types, kind)
	}
	return distinct(types)
}

// asType puts back the quotes that a YAML author left off a string such as 1.10 or true.
func asType(n node, types []string) jsontext.Value {
	if text := n.text(); text != "" && !fits(n.value, types) && slices.Contains(types, "string") {
		return rawjson.String(text)
	}
	return n.value
}

func fits(v jsontext.Value, types []string) bool {
	return len(types) == 0 || slices.ContainsFunc(types, func(kind string) bool {
		switch v.Kind() {
		case '"':
			return kind == "string"
		case '0':
			return kind == "number" || kind == "integer"
		case '[':
			return kind == "array"
		case '{':
			return kind == "object"
		}
		return kind == "boolean"
	})
}

// bounds returns the keywords that bound a number or a length, each only if its value is a usable number.
func bounds(p parts) (k rawjson.Object) {
	add := func(name string, value jsontext.Value) { k = append(k, rawjson.Member{Name: name, Value: value}) }
	// Before 3.1, exclusiveMinimum was a flag on minimum.
	for _, bound := range [][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		if v, _ := number(p.last(bound[0])); v != nil && p.flag(bound[1]) {
			add(bound[1], v)
		} else if v != nil {
			add(bound[0], v)
		}
		if v, _ := number(p.last(bound[1])); v != nil {
			add(bound[1], v)
		}
	}
	if v, step := number(p.last("multipleOf")); step > 0 {
		add("multipleOf", v)
	}
	for _, name := range []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"} {
		if v, count := number(p.last(name)); v != nil && count >= 0 && count <= math.MaxInt32 {
			add(name, strconv.AppendInt(nil, int64(count), 10))
		}
	}
	return k
}

// number returns a number, quoted or not, as it was written and as about its value. It returns nil for anything else.
func number(n node) (jsontext.Value, float64) {
	v := jsontext.Value(n.text())
	if v.Kind() != '0' || !v.IsValid() {
		return nil, 0
	}
	value, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return nil, 0
	}
	return v, value
}
