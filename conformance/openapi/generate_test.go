package openapi

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

type object = map[string]any

// A generator makes arguments from a published schema alone, as a model has to.
type generator struct {
	defs object
	// full asks for optional properties too, and for the last of each set of alternatives.
	full bool
}

func generate(schema object, full bool) any {
	defs, _ := schema["$defs"].(object)
	return generator{defs, full}.value(schema, 0)
}

func (g generator) value(schema object, depth int) any {
	const deepestOptional = 5
	g.full = g.full && depth < deepestOptional
	schema = g.settle(schema)
	if values, ok := schema["enum"].([]any); ok {
		return values[0]
	}
	kind := schema["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[0]
	}
	switch {
	case kind == "object", kind == nil && (schema["properties"] != nil || schema["required"] != nil):
		return g.object(schema, depth)
	case kind == "array":
		items, _ := schema["items"].(object)
		return slices.Repeat([]any{g.value(items, depth+1)}, max(1, int(number(schema, "minItems", 0))))
	case kind == "integer", kind == "number":
		return min(max(2, number(schema, "minimum", 0), number(schema, "exclusiveMinimum", 0)+1), number(schema, "maximum", 1e15))
	case kind == "boolean":
		return true
	case kind == "null", schema["pattern"] == ".^": // Box says "only null" with a pattern that nothing matches
		return nil
	}
	return text(schema)
}

// settle follows a reference and picks among alternatives.
func (g generator) settle(schema object) object {
	if ref, ok := schema["$ref"].(string); ok {
		schema = g.defs[strings.TrimPrefix(ref, "#/$defs/")].(object)
	}
	picked, _ := schema["allOf"].([]any)
	if choices, ok := schema["anyOf"].([]any); ok {
		i := 0
		if last := len(choices) - 1; g.full && choices[last].(object)["type"] != "null" {
			i = last
		}
		picked = append(picked, choices[i])
	}
	schema = maps.Clone(schema)
	for _, other := range picked {
		for keyword, value := range g.settle(other.(object)) {
			schema[keyword] = both(schema[keyword], value, keyword)
		}
	}
	delete(schema, "anyOf")
	delete(schema, "allOf")
	return schema
}

func both(a, b any, keyword string) any {
	first, _ := a.(object)
	second, ok := b.(object)
	switch {
	case keyword == "required" && a != nil:
		return slices.Concat(a.([]any), b.([]any))
	case first == nil || !ok:
		return b
	}
	first = maps.Clone(first)
	for name, value := range second {
		first[name] = both(first[name], value, name)
	}
	return first
}

func (g generator) object(schema object, depth int) object {
	properties, _ := schema["properties"].(object)
	if properties["base64"] != nil && properties["filename"] != nil {
		return object{"text": "a file's content"}
	}
	names, _ := schema["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if n := float64(len(names)); (g.full || n < number(schema, "minProperties", 0)) && n < number(schema, "maxProperties", 1e6) {
			names = append(names, name)
		}
	}
	value := object{}
	for _, name := range names {
		property, _ := properties[name.(string)].(object)
		value[name.(string)] = g.value(property, depth+1)
	}
	if others, _ := schema["additionalProperties"].(object); len(value) == 0 &&
		(number(schema, "minProperties", 0) > 0 || g.full && others != nil) {
		value["other"] = g.value(others, depth+1)
	}
	return value
}

func number(schema object, keyword string, otherwise float64) float64 {
	if n, ok := schema[keyword].(float64); ok {
		return n
	}
	return otherwise
}

func text(schema object) string {
	least := int(number(schema, "minLength", 1))
	most := int(number(schema, "maxLength", 1000))
	format, _ := schema["format"].(string)
	pattern, _ := schema["pattern"].(string)
	if re, err := regexp.Compile(pattern); err == nil && pattern != "" {
		for seed := range 100 {
			s := rapid.StringMatching(
				pattern,
			).Example(
				seed,
			)
			if len(s) >= least && len(s) <= most && strings.Trim(s, ".") != "" &&
				isPlain(s) {
				return s
			}
		}
		if s := strings.Repeat("a", least); re.MatchString(s) {
			return s
		}
	}
	if sample, ok := map[string]string{"date": "2024-02-29", "date-time": "2024-02-29T12:00:00Z", "byte": "aGk=", "uuid": "3f0c1c1e-5b5a-4c52-9d0e-0a6f4b1f7a11"}[format]; ok {
		return sample
	}
	sample := "a b&c=d/e?f%+" + strings.Repeat("x", least)
	return sample[:min(most, max(13, least))]
}

func isPlain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
