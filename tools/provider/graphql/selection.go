package graphql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// The bounds of a default selection, in fields.
const (
	// maxSelected is shared among a result's parts, and brief is the least that a part gets.
	maxSelected, minShare = 48, 4
	maxLeaves             = 24
	maxDepth              = 4
	// An interface or union with more members than this gets no fragments.
	maxFragments = 12
)

// A chooser makes default selections. It tells entities, which have an id or many fields of their own, from the wrappers
// around them: connections, edges, pages and payloads. It selects through a wrapper. Of an entity it selects the own fields,
// and only the identifying fields of each entity that it points to.
type chooser struct {
	schema *ast.Schema
	// read keeps fields that are named like secrets out. A mutation may exist to return one.
	read bool
	// path holds the types that enclose this one, and inList is set below a list.
	path   []*ast.Definition
	inList bool
}

// A choice is a selected field with its own selection, if it has one.
type choice struct {
	field *ast.FieldDefinition
	inner string
}

func (c choice) String() string { return strings.TrimSpace(c.field.Name + " " + c.inner) }

// selection returns the braces for def and what is in them, or "" if nothing in it can be selected.
func (c chooser) selection(def *ast.Definition, budget int) string {
	var parts []string
	if def.IsAbstractType() {
		parts = []string{"__typename"}
	}
	own := c.choose(def, budget)
	for _, chosen := range own {
		parts = append(parts, chosen.String())
	}
	if def.IsAbstractType() && budget > minShare {
		parts = append(parts, c.fragments(def, own, budget)...)
	}
	if parts == nil {
		return ""
	}
	return "{ " + strings.Join(parts, " ") + " }"
}

// fragments selects from each member of an interface or union. Fields of one name must
// agree in type across fragments, so one that does not gets an alias.
func (c chooser) fragments(def *ast.Definition, own []choice, budget int) (fragments []string) {
	members := slices.DeleteFunc(slices.Clone(c.schema.GetPossibleTypes(def)),
		func(m *ast.Definition) bool { return !isObject(m) || isRoot(c.schema, m) })
	if len(members) > maxFragments {
		return nil
	}
	slices.SortFunc(members, func(a, b *ast.Definition) int { return cmp.Compare(a.Name, b.Name) })
	shapes := map[string]string{}
	for _, member := range members {
		var parts []string
		for _, chosen := range c.choose(member, max(budget/len(members), min(budget/2, 2*minShare))) {
			name := chosen.field.Name
			shape := chosen.field.Type.String() + chosen.inner
			switch earlier, taken := shapes[name]; {
			case slices.ContainsFunc(own, func(o choice) bool { return o.field.Name == name }):
			case taken && earlier != shape:
				parts = append(parts, name+"_"+member.Name+": "+chosen.String())
			default:
				shapes[name] = shape
				parts = append(parts, chosen.String())
			}
		}
		if parts != nil {
			fragments = append(fragments, "... on "+member.Name+" { "+strings.Join(parts, " ")+" }")
		}
	}
	return fragments
}

// choose returns the fields to select from an object, about as many as the budget allows.
func (c chooser) choose(def *ast.Definition, budget int) (chosen []choice) {
	c.path = append(slices.Clip(c.path), def)
	leaves, nested := c.candidates(def)
	isEntity := def.Fields.ForName("id") != nil || len(leaves) > 2*minShare
	firstOther := slices.IndexFunc(leaves, func(f *ast.FieldDefinition) bool { return rank(f) > naming })
	if isEntity && budget <= minShare && firstOther > 0 {
		leaves = leaves[:firstOther] // An entity that is only pointed to is only named.
	}
	for _, f := range leaves[:min(len(leaves), budget, maxLeaves)] {
		chosen = append(chosen, choice{field: f})
	}
	if isEntity {
		budget -= len(chosen)
		nested = slices.DeleteFunc(nested, func(f *ast.FieldDefinition) bool {
			return f.Type.Elem != nil || isConnection(c.schema.Types[f.Type.Name()])
		})
	}
	nested = nested[:min(len(nested), budget/minShare)]
	for _, f := range nested {
		inner := c
		share := minShare
		inner.inList = c.inList || f.Type.Elem != nil
		if !isEntity {
			share = budget / len(nested)
		}
		selection := inner.selection(c.schema.Types[f.Type.Name()], share)
		if selection != "" {
			chosen = append(chosen, choice{field: f, inner: selection})
		}
	}
	return chosen
}

// candidates returns the fields of def that can be selected unasked, the most useful first.
func (c chooser) candidates(def *ast.Definition) (leaves, nested ast.FieldList) {
	for _, f := range def.Fields {
		switch of := c.schema.Types[f.Type.Name()]; {
		case deprecated(f),
			strings.HasPrefix(f.Name, "__"),
			isRoot(c.schema, of),
			c.read && endsWith(f.Name, "token", "secret", "password", "privatekey", "apikey"):
		case slices.ContainsFunc(f.Arguments, func(a *ast.ArgumentDefinition) bool { return required(a.Type, a.DefaultValue) }):
		case of.IsLeafType():
			leaves = append(leaves, f)
		// An object behind arguments is a query of its own, and often one that needs a page size.
		case len(f.Arguments) > 0, len(c.path) >= maxDepth, slices.Contains(c.path, of), c.inList && f.Type.Elem != nil:
		case f.Name != "edges" || def.Fields.ForName("nodes") == nil:
			nested = append(nested, f)
		}
	}
	byInterest := func(a, b *ast.FieldDefinition) int { return cmp.Compare(rank(a), rank(b)) }
	slices.SortStableFunc(leaves, byInterest)
	slices.SortStableFunc(nested, byInterest)
	return leaves, nested
}

func isConnection(def *ast.Definition) bool { return def.Fields.ForName("pageInfo") != nil }

// These rank a field by how useful it is, from most to least.
const (
	identifying = iota
	naming
	informative
	ordinary
	flag
	uninformative
)

func rank(f *ast.FieldDefinition) int {
	switch strings.ToLower(strings.ReplaceAll(f.Name, "_", "")) {
	case "id", "nodes", "edges", "pageinfo", "errors", "usererrors":
		return identifying
	case "name", "title", "login", "username", "displayname", "number", "identifier", "key", "slug", "code", "message":
		return naming
	case "url", "state", "status", "type", "description", "body", "text", "createdat", "updatedat", "author", "owner":
		return informative
	}
	switch {
	case strings.HasPrefix(f.Name, "viewer"), endsWith(f.Name, "html", "url", "resourcepath", "clientmutationid"):
		return uninformative
	case f.Type.Name() == "Boolean":
		return flag
	}
	return ordinary
}

func endsWith(name string, endings ...string) bool {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
