package schema

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// NamesWhere returns the names of the properties, at any depth, that have a schema which passes a test, or have items that do.
func NamesWhere(root jsontext.Value, passes func(rawjson.Object) bool) map[string]bool {
	outline := NewOutline(root)
	names := map[string]bool{}
	var visit func(value rawjson.Node)
	visit = func(value rawjson.Node) {
		for name, s := range value.Get("properties").Members() {
			if slices.ContainsFunc(outline.expand(s.Raw()), passes) {
				names[name] = true
			}
		}
		for _, inner := range value.Values() {
			if inner.IsContainer() {
				visit(inner)
			}
		}
	}
	if parsed, err := rawjson.Parse(root, 2*MaxDepth); err == nil {
		visit(parsed)
	}
	return names
}
