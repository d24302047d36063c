package graphql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// The bounds of a default selection, in fields.
const (
	// selectionRoom is shared among a result's parts, and brief is the least that a part gets.
	selectionRoom, brief = 48, 4
	maxLeaves            = 24
	maxDepth             = 4
	// An interface or union with more members than this gets no fragments.
	maxFragments = 12
)

// A chooser makes default selections. It tells things, which have an id or many
// fields of their own, from the wrappers around them: connections, edges, pages and
// payloads. A wrapper is opened. A thing gives its own fields and names what it points to.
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
func (c chooser) selection(def *ast.Definition, room int) string {
	var parts []string
	if def.IsAbstractType() {
		parts = []string{"__typename"}
	}
	own := c.choose(def, room)
	for _, chosen := range own {
		parts = append(parts, chosen.String())
	}
	if def.IsAbstractType() && room > brief {
		parts = append(parts, c.fragments(def, own, room)...)
	}
	if parts == nil {
		return ""
	}
	return "{ " + strings.Join(parts, " ") + " }"
}

// fragments selects from each member of an interface or union. Fields of one name must
// agree in type across fragments, so one that does not gets an alias.
func (c chooser) fragments(def *ast.Definition, own []choice, room int) (fragments []string) {
	members := slices.DeleteFunc(
		slices.Clone(c.schema.GetPossibleTypes(def)),
		func(m *ast.Definition) bool { return !isObject(m) || isRoot(c.schema, m) },
	)
	if len(members) > maxFragments {
		return nil
	}
	slices.SortFunc(members, func(a, b *ast.Definition) int { return cmp.Compare(a.Name, b.Name) })
	shapes := map[string]string{}
	for _, member := range members {
		var parts []string
		for _, chosen := range c.choose(member, max(room/len(members), min(room/2, 2*brief))) {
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

func (c chooser) choose(def *ast.Definition, room int) (chosen []choice) {
	c.path = append(slices.Clip(c.path), def)
	leaves, nested := c.candidates(def)
	thing := def.Fields.ForName("id") != nil || len(leaves) > 2*brief
	if past := slices.IndexFunc(
		leaves,
		func(f *ast.FieldDefinition) bool { return interest(f) > naming },
	); thing && room <= brief &&
		past > 0 {
		leaves = leaves[:past] // a mention of a thing only names it
	}
	for _, f := range leaves[:min(len(leaves), room, maxLeaves)] {
		chosen = append(chosen, choice{field: f})
	}
	if thing {
		room -= len(chosen)
		nested = slices.DeleteFunc(nested, func(f *ast.FieldDefinition) bool {
			return f.Type.Elem != nil || isConnection(c.schema.Types[f.Type.Name()])
		})
	}
	nested = nested[:min(len(nested), room/brief)]
	for _, f := range nested {
		inner := c
		share := brief
		inner.inList = c.inList || f.Type.Elem != nil
		if !thing {
			share = room / len(nested)
		}
		if selection := inner.selection(c.schema.Types[f.Type.Name()], share); selection != "" {
			chosen = append(chosen, choice{f, selection})
		}
	}
	return chosen
}

// candidates returns the fields of def that can be selected unasked, the most telling first.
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
	byInterest := func(a, b *ast.FieldDefinition) int { return cmp.Compare(interest(a), interest(b)) }
	slices.SortStableFunc(leaves, byInterest)
	slices.SortStableFunc(nested, byInterest)
	return leaves, nested
}

func isConnection(def *ast.Definition) bool { return def.Fields.ForName("pageInfo") != nil }

// How much a field tells, from most to least.
const (
	identifying = iota
	naming
	telling
	ordinary
	flag
	dull
)

func interest(f *ast.FieldDefinition) int {
	switch strings.ToLower(strings.ReplaceAll(f.Name, "_", "")) {
	case "id", "nodes", "edges", "pageinfo", "errors", "usererrors":
		return identifying
	case "name", "title", "login", "username", "displayname", "number", "identifier", "key", "slug", "code", "message":
		return naming
	case "url", "state", "status", "type", "description", "body", "text", "createdat", "updatedat", "author", "owner":
		return telling
	}
	switch {
	case strings.HasPrefix(f.Name, "viewer"), endsWith(f.Name, "html", "url", "resourcepath", "clientmutationid"):
		return dull
	case f.Type.Name() == "Boolean":
		return flag
	}
	return ordinary
}

func endsWith(name string, endings ...string) bool {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
