package policy

import (
	"slices"
	"strings"
)

// arguments holds one call's arguments while its conditions are judged. Many conditions ask about the same
// few arguments, so it caches the values at the first few paths, and the readings of the last text.
type arguments struct {
	object   argument
	defaults Defaults
	// found is the cache of values. The first known entries are in use, and a further path replaces the last one.
	found [4]foundValues
	known int
	last  readings
}

// foundValues holds the values that a path leads to. If tooMany is set, it holds only some of them.
type foundValues struct {
	path    Path
	values  []leaf
	tooMany bool
}

// maxCachedValues is how many values are cached for a path. Where there are more, each condition searches for
// them again.
const maxCachedValues = 256

// A leaf is a value that a condition judges.
type leaf struct {
	kind argumentKind
	text string
}

// A search follows a path through the arguments, and judges what it finds by a condition.
type search struct {
	foundValues
	defaults  Defaults
	last      readings
	condition *Condition
	outcome   outcome
	// sum, unless it is nil, adds up the values in place of a condition judging them.
	sum *total
	// visited holds the gaps that have been handled. A gap's default is the same in every
	// element of a list, so it is judged only once.
	visited []gap
}

// A gap is a place on the path that has no value. The path's first depth steps lead to it.
type gap struct {
	depth int
	// empty is set where it holds null or an empty list, and unset where it is left out.
	empty bool
}

// Unreadable can be given in place of a value that a downstream may read in any way. Every condition on it, or
// on anything within it, is unsure.
type Unreadable struct{}

// Implied is a default that Gatehouse chooses itself, such as the fields of a GraphQL result.
// A pattern that matches any text only asks whether the caller gave the argument, so it does
// not see this value. Any other pattern that matches it is unsure.
type Implied string

// judge merges what a condition says of each value at its path, of which there is at least one.
func (a *arguments) judge(c *Condition) outcome {
	at := slices.IndexFunc(a.found[:a.known], func(f foundValues) bool { return slices.Equal(f.path, c.Arg) })
	if at >= 0 && !a.found[at].tooMany {
		var all outcome
		for _, value := range a.found[at].values {
			all |= c.judgeValue(value, &a.last)
			if all == unsure {
				break
			}
		}
		return all
	}
	if at < 0 {
		a.known = min(a.known+1, len(a.found))
		at = a.known - 1
	}
	s := search{
		foundValues: foundValues{path: c.Arg, values: a.found[at].values[:0]},
		defaults:    a.defaults,
		last:        a.last,
		condition:   c,
	}
	s.walkObject(a.object, 0)
	a.found[at] = s.foundValues
	a.last = s.last
	return s.outcome
}

// take judges a value that the path leads to, and caches it.
func (s *search) take(value leaf) {
	if s.sum != nil {
		s.sum.add(value)
		return
	}
	if s.outcome != unsure {
		s.outcome |= s.condition.judgeValue(value, &s.last)
	}
	if len(s.values) == maxCachedValues {
		s.tooMany = true
		return
	}
	s.values = append(s.values, value)
}

// walk follows the rest of the path from v, which its first depth steps lead to.
func (s *search) walk(v argument, depth int) {
	kind := v.kind()
	switch {
	case kind == listValue:
		s.walkList(v, depth)
	case kind == absentValue:
		s.empty(depth)
		s.takeInnerDefault(depth)
	case depth == len(s.path), kind == unreadableValue:
		s.take(leaf{kind: kind, text: v.text()})
	case kind == objectValue:
		s.walkObject(v, depth)
	default:
		s.take(leaf{kind: absentValue})
		s.takeInnerDefault(depth)
	}
}

// walkList follows the path into every element of a list.
func (s *search) walkList(list argument, depth int) {
	isEmpty := true
	for element := range list.elements {
		isEmpty = false
		if depth < len(s.path) && allDigits(s.path[depth]) {
			// The rule's author probably meant a position in the list, which a path cannot name.
			s.take(leaf{kind: unreadableValue})
			return
		}
		if s.tooMany && s.outcome == unsure {
			return
		}
		s.walk(element, depth)
	}
	if isEmpty {
		s.empty(depth)
	}
}

// walkObject follows the path's step at depth into an object.
func (s *search) walkObject(object argument, depth int) {
	given := false
	for key, v := range object.members {
		steps := s.path[depth:].spelledBy(key)
		switch {
		case key == s.path[depth]:
			given = true
			s.walk(v, depth+1)
		case steps == 1:
			// The key differs only in letter case, which a downstream may or may not ignore.
			s.take(leaf{kind: unreadableValue})
		case steps > 1:
			// "a.b" as one key may or may not be what the downstream reads, so
			// it counts beside the nested value, not in its place.
			s.walk(v, depth+steps)
		}
	}
	if !given {
		s.missing(depth)
	}
}

// missing handles an object that lacks the path's step at depth. It takes the default if there is one.
func (s *search) missing(depth int) {
	end := depth + 1
	first := s.markVisited(gap{depth: end})
	if !first {
		return
	}
	if v, ok := s.defaultAt(end); ok {
		s.walk(argumentOf(v), end)
		return
	}
	// A default further in belongs to an object that is not there, so it may never be applied.
	hasInner := s.takeInnerDefault(end)
	if hasInner {
		s.take(leaf{kind: perhapsAbsentValue})
		return
	}
	s.take(leaf{kind: absentValue})
}

// empty handles a null or an empty list at depth. Many servers treat those as left out and apply the default,
// and many do not, so both the absence and the default are judged.
func (s *search) empty(depth int) {
	first := s.markVisited(gap{depth: depth, empty: true})
	if !first {
		return
	}
	s.take(leaf{kind: absentValue})
	if v, ok := s.defaultAt(depth); ok {
		s.walk(argumentOf(v), depth)
	}
}

// takeInnerDefault takes the nearest default past the first depth steps, and reports whether there is one.
func (s *search) takeInnerDefault(depth int) bool {
	for end := depth + 1; end <= len(s.path); end++ {
		if v, ok := s.defaultAt(end); ok {
			first := s.markVisited(gap{depth: end})
			if first {
				s.walk(argumentOf(v), end)
			}
			return true
		}
	}
	return false
}

// markVisited records that a gap is being handled, and reports whether that is for the first time.
func (s *search) markVisited(g gap) bool {
	if slices.Contains(s.visited, g) {
		return false
	}
	s.visited = append(s.visited, g)
	return true
}

// defaultAt returns the default of the first depth steps of the path.
func (s *search) defaultAt(depth int) (any, bool) {
	if s.defaults == nil {
		return nil, false
	}
	return s.defaults(s.path[:depth:depth])
}

// spelledBy returns how many of the path's leading steps a key is equal to in any letter case, or 0. A key
// with dots can cover several.
func (p Path) spelledBy(key string) int {
	for i, step := range p {
		part, rest, more := strings.Cut(key, ".")
		if !strings.EqualFold(part, step) {
			return 0
		}
		if !more {
			return i + 1
		}
		key = rest
	}
	return 0
}
