package schema

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"gatehouse/internal/rawjson"
)

// equal reports whether two values are the same, whatever the order of their members and the spelling of their scalars.
func equal(a, b rawjson.Node) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	if bytes.Equal(a.Raw(), b.Raw()) {
		return true
	}
	switch a.Kind() {
	case '{':
		return slices.EqualFunc(a.SortedMembers(), b.SortedMembers(), func(x, y rawjson.Named) bool {
			return x.Name == y.Name && equal(x.Value, y.Value)
		})
	case '[':
		other := b.First()
		for _, element := range a.Elements() {
			if !equal(element, other) {
				return false
			}
			other = other.Next()
		}
		return !other.Exists()
	case '0':
		return numberIn(a) == numberIn(b)
	}
	return a.Text() == b.Text()
}

// valueSeed is random, so that nobody can choose values whose hashes collide.
var valueSeed = maphash.MakeSeed()

// A comparer hashes the values of one text. It remembers the bulky ones, since a
// schema that refers to itself asks about each again at every level above it.
type comparer struct{ hashes map[uint32]uint64 }

// hash is the same for values that are equal.
func (c *comparer) hash(value rawjson.Node) uint64 {
	if !value.Bulky() {
		return c.hashAfresh(value)
	}
	sum, known := c.hashes[value.Offset()]
	if known {
		return sum
	}
	sum = c.hashAfresh(value)
	if c.hashes == nil {
		c.hashes = map[uint32]uint64{}
	}
	c.hashes[value.Offset()] = sum
	return sum
}

func (c *comparer) hashAfresh(value rawjson.Node) uint64 {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(valueSeed, [2]uint64{a, b}) }
	var sum uint64
	switch value.Kind() {
	case '{':
		for name, member := range value.Members() {
			sum += mix(maphash.String(valueSeed, name), c.hash(member))
		}
	case '[':
		for _, element := range value.Elements() {
			sum = mix(sum, c.hash(element))
		}
	case '0':
		sum = maphash.Comparable(valueSeed, numberIn(value))
	default:
		sum = maphash.String(valueSeed, value.Text())
	}
	return mix(uint64(value.Kind()), sum)
}

// A valueSet is the values of an enum or a const.
type valueSet struct {
	byHash map[uint64][]rawjson.Node
	// hasContainers is set if any is an object or a list.
	hasContainers bool
}

func setOfConstant(value *any) *valueSet        { return newValueSet([]any{*value}) }
func setOfEnum(enum *jsonschema.Enum) *valueSet { return newValueSet(enum.Values) }

func newValueSet(values []any) *valueSet {
	set := &valueSet{byHash: make(map[uint64][]rawjson.Node, len(values))}
	for _, value := range values {
		node := nodeOf(value)
		sum := new(comparer).hash(node)
		set.byHash[sum] = append(set.byHash[sum], node)
		set.hasContainers = set.hasContainers || node.IsContainer()
	}
	return set
}

func (s *valueSet) has(value rawjson.Node, c *comparer) bool {
	if value.IsContainer() && !s.hasContainers {
		return false
	}
	return slices.ContainsFunc(s.byHash[c.hash(value)], func(other rawjson.Node) bool { return equal(value, other) })
}
