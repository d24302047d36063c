package rawjson

import "slices"

// A hashedValue has 32 bits of a value's hash, followed by the value's offset.
// Sorting these finds repeats in a fraction of the memory that a map takes.
type hashedValue uint64

func hashedValueOf(n Node, hash uint64) hashedValue { return hashedValue(hash<<32 | uint64(n.start)) }

func (h hashedValue) hash() hashedValue { return h >> 32 }
func (h hashedValue) offset() int       { return int(h & (1<<32 - 1)) }

// firstRepeat returns the first of the values that equals an earlier one, and that one. Both are zero if there is none.
func (d *document) firstRepeat(values []hashedValue, equal func(a, b Node) bool) (original, repeat Node) {
	slices.Sort(values)
	for i, later := range values {
		if repeat.Exists() && later.offset() > int(repeat.start) {
			continue
		}
		for j := i - 1; j >= 0 && values[j].hash() == later.hash(); j-- {
			a := d.valueFrom(values[j].offset())
			b := d.valueFrom(later.offset())
			if equal(a, b) {
				original = a
				repeat = b
				break
			}
		}
	}
	return original, repeat
}

// RepeatedElement returns the first element of a list that equals an earlier one, and that one. Both are zero if there
// is none. Elements that are written alike must be equal, and equal ones must have the same hash.
func (n Node) RepeatedElement(hash func(Node) uint64, equal func(a, b Node) bool) (original, repeat Node) {
	// Fewer than 128 values are written in under three bytes, so a list of this size cannot hold more than count
	// different elements. If it has a repeat at all, it has one among those.
	count := min(n.Len(), len(n.Raw())/len("100,")+128)
	if count < 2 {
		return Node{}, Node{}
	}
	var few [32]hashedValue
	elements := withRoom(few[:0], count)
	for element := n.First(); len(elements) < count; element = element.Next() {
		elements = append(elements, hashedValueOf(element, hash(element)))
	}
	return n.doc.firstRepeat(elements, equal)
}
