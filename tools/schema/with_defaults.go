package schema

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gatehouse/internal/rawjson"
)

// maxDefaultsGrowth is how many bytes defaults may add, beyond doubling the arguments.
const maxDefaultsGrowth = 1 << 20

var errManyDefaults = errors.New("the defaults that they leave out would more than double their size; send fewer items at once")

// WithDefaults returns arguments with each default that the schema gives them added to
// its object, at any depth. It makes no object that is not there, and takes nothing from
// alternatives, since it cannot know which one the downstream takes.
func (v *Validator) WithDefaults(args rawjson.Node) (jsontext.Value, error) {
	size := len(args.Raw())
	c := defaultsWriter{out: make([]byte, 0, size+size/8+64), limit: 2*size + maxDefaultsGrowth}
	c.value(args, prepare(v, v.compiled, newDefaultTree))
	if len(c.out) > c.limit {
		return nil, errManyDefaults
	}
	if bytes.Equal(c.out, args.Raw()) {
		return args.Raw(), nil // This lets the copy be freed.
	}
	return c.out, nil
}

// A defaultTree is the defaults that apply to a value and to those within it. It is nil where no schema describes the value.
type defaultTree struct {
	defaults   []rawjson.Member
	items      *defaultTree
	properties map[string]*defaultTree
}

func newDefaultTree(root *jsonschema.Schema) *defaultTree {
	return defaultTrees{}.of(closure([]*jsonschema.Schema{root}, included))
}

// defaultTrees has those made so far by their schemas' locations, since schemas may refer to themselves.
type defaultTrees map[string]*defaultTree

// of returns the tree for a value that all of these schemas describe.
func (made defaultTrees) of(schemas []*jsonschema.Schema) *defaultTree {
	key := ""
	for _, s := range schemas {
		key += s.Location + " "
	}
	if key == "" || made[key] != nil {
		return made[key]
	}
	tree := &defaultTree{properties: map[string]*defaultTree{}}
	made[key] = tree
	tree.items = made.of(closure(within(schemas, itemsOf), included))
	for _, s := range schemas {
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if tree.properties[name] != nil {
				continue
			}
			property := closure(within(schemas, func(s *jsonschema.Schema) *jsonschema.Schema { return s.Properties[name] }), included)
			tree.properties[name] = made.of(property)
			fallback := firstDefault(property)
			if fallback != nil {
				tree.defaults = append(tree.defaults, rawjson.Member{Name: name, Value: fallback})
			}
		}
	}
	return tree
}

// firstDefault returns nil if no schema has a default other than null.
func firstDefault(schemas []*jsonschema.Schema) jsontext.Value {
	for _, s := range schemas {
		if s.Default != nil && *s.Default != nil {
			text, _ := rawjson.Canonical(*s.Default) // It was decoded from JSON, so this cannot fail.
			return text
		}
	}
	return nil
}

// A defaultsWriter copies a value with its defaults. It stops adding to out once that is past the limit.
type defaultsWriter struct {
	out   []byte
	limit int
}

func (c *defaultsWriter) value(value rawjson.Node, tree *defaultTree) {
	switch {
	case len(c.out) > c.limit:
	case tree == nil || !value.IsContainer():
		c.out = append(c.out, value.Raw()...)
	case value.Kind() == '[':
		c.out = append(c.out, '[')
		for i, element := range value.Elements() {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			c.value(element, tree.items)
		}
		c.out = append(c.out, ']')
	default:
		c.object(value, tree)
	}
}

func (c *defaultsWriter) object(object rawjson.Node, tree *defaultTree) {
	c.out = append(c.out, '{')
	for name, member := range object.Members() {
		c.out = rawjson.AppendName(c.out, name)
		c.value(member, tree.properties[name])
	}
	for _, fallback := range tree.defaults {
		if !object.Get(fallback.Name).Exists() {
			c.out = append(rawjson.AppendName(c.out, fallback.Name), fallback.Value...)
		}
	}
	c.out = append(c.out, '}')
}
