package schema

import (
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Default returns the schema's default for the argument at path. Lists on the way are stepped
// through. Where alternatives disagree, it returns a list of their defaults, with a nil for
// an alternative that has the argument and no default.
func (v *Validator) Default(path []string) (any, bool) {
	search := defaultSearch{}
	values, _ := search.at(v.compiled, path)
	switch len(values) {
	case 0:
		return nil, false
	case 1:
		return values[0], true
	}
	return values, true
}

// A defaultSearch remembers where it has been, since schemas may refer to themselves.
type defaultSearch map[searchStep]bool

type searchStep struct {
	schema *jsonschema.Schema
	left   int
}

// at returns the distinct defaults that s gives the path, and whether it describes the path at all.
func (seen defaultSearch) at(s *jsonschema.Schema, path []string) (values []any, described bool) {
	step := searchStep{schema: s, left: len(path)}
	if s == nil || seen[step] {
		return nil, false
	}
	seen[step] = true
	if len(path) == 0 && s.Default != nil {
		return []any{*s.Default}, true
	}
	described = len(path) == 0
	always := included(s)
	if len(path) > 0 {
		values, described = seen.at(s.Properties[path[0]], path[1:])
		always = append(always, itemsOf(s))
	}
	for _, other := range always {
		if values != nil {
			return values, true
		}
		var describedThere bool
		values, describedThere = seen.at(other, path)
		described = described || describedThere
	}
	if values != nil {
		return values, true
	}
	values, describedThere := seen.among(slices.Concat(s.AnyOf, s.OneOf), path)
	return values, described || describedThere
}

// among is at for alternatives, of which the downstream takes one.
func (seen defaultSearch) among(choices []*jsonschema.Schema, path []string) (values []any, described bool) {
	lacking := false
	for _, choice := range choices {
		found, describedThere := seen.at(choice, path)
		described = described || describedThere
		// At the end of the path the choices are only types of one argument, as in "a string or null".
		lacking = lacking || describedThere && found == nil && len(path) > 0
		for _, value := range found {
			if !slices.ContainsFunc(values, func(other any) bool { return reflect.DeepEqual(other, value) }) {
				values = append(values, value)
			}
		}
	}
	if lacking && values != nil {
		values = append(values, nil)
	}
	return values, described
}

// included returns the other schemas that always describe the same value as s. Some may be nil.
func included(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat([]*jsonschema.Schema{s.Ref}, s.AllOf)
}

// itemsOf returns the schema of a list's items in any dialect, or nil.
func itemsOf(s *jsonschema.Schema) *jsonschema.Schema {
	if items, ok := s.Items.(*jsonschema.Schema); ok {
		return items
	}
	return s.Items2020
}
