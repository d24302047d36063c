package policy

import (
	"slices"
	"strings"
)

// arguments are one call's. Many conditions ask about the same few, so it keeps
// what it found at the first paths, and how it read the last text.
type arguments struct {
	object   argument
	defaults Defaults
	found    [4]finding
	known    int
	last     readings
}

// A finding is the values that a path leads to, unless they are too many to keep.
type finding struct {
	path    Path
	values  []leaf
	tooMany bool
}

// mostKept is how many values a finding keeps. Each condition finds more than that again.
const mostKept = 256

// A leaf is a value that a condition judges.
type leaf struct {
	kind argumentKind
	text string
}

// A search follows a path through the arguments, and judges what it finds by a condition.
type search struct {
	finding
	defaults  Defaults
	last      readings
	condition *Condition
	outcome   outcome
	// taken holds the defaults that have been looked for. They are the same for every
	// element of a list, so each is taken once.
	taken []gap
}

// A gap is a place on the path that has no value: the first depth steps lead to it.
type gap struct {
	depth int
	// empty is set where it holds null or an empty list, and unset where it is left out.
	empty bool
}

// Unreadable stands among arguments for a value that a downstream may read in any way.
// Every condition on it, or on anything within it, is unsure.
type Unreadable struct{}

// Implied is a default that Gatehouse chooses itself, such as the fields of a GraphQL result.
// A pattern that matches any text only asks whether the caller gave the argument, so it does
// not see this value. Any other pattern that matches it is unsure.
type Implied string

// judge merges what a condition says of each value at its path, of which there is at least one.
func (a *arguments) judge(c *Condition) outcome {
	at := slices.IndexFunc(a.found[:a.known], func(f finding) bool { return slices.Equal(f.path, c.Arg) })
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
	s := search{finding: finding{path: c.Arg, values: a.found[at].values[:0]}, defaults: a.defaults, condition: c, last: a.last}
	s.walkObject(a.object, 0)
	a.found[at] = s.finding
	a.last = s.last
	return s.outcome
}

// take judges a value that the path leads to.
func (s *search) take(value leaf) {
	if s.outcome != unsure {
		s.outcome |= s.condition.judgeValue(value, &s.last)
	}
	if len(s.values) == mostKept {
		s.tooMany = true
		return
	}
	s.values = append(s.values, value)
}

// walk takes v, which was reached by the first depth steps of the path.
func (s *search) walk(v argument, depth int) {
	switch kind := v.kind(); {
	case kind == listValue:
		s.walkList(v, depth)
	case kind == absentValue:
		s.empty(depth)
		s.takeInnerDefault(depth)
	case depth == len(s.path), kind == unreadableValue:
		s.take(leaf{kind, v.text()})
	case kind == objectValue:
		s.walkObject(v, depth)
	default:
		s.take(leaf{kind: absentValue})
		s.takeInnerDefault(depth)
	}
}

func (s *search) walkList(list argument, depth int) {
	isEmpty := true
	for element := range list.elements {
		isEmpty = false
		if depth < len(s.path) && allDigits(s.path[depth]) {
			s.take(leaf{kind: unreadableValue}) // the author probably meant a position, which paths do not have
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

func (s *search) walkObject(object argument, depth int) {
	given := false
	for key, v := range object.members {
		switch steps := s.path[depth:].spelledBy(key); {
		case key == s.path[depth]:
			given = true
			s.walk(v, depth+1)
		case steps == 1:
			s.take(leaf{kind: unreadableValue}) // a downstream may read keys in any letter case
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

// missing takes the place of the step at depth, which its object lacks.
func (s *search) missing(depth int) {
	end := depth + 1
	if !s.firstAt(gap{depth: end}) {
		return
	}
	if v, ok := s.defaultAt(end); ok {
		s.walk(argumentOf(v), end)
		return
	}
	// A default further in belongs to an object that is not there, so it may never be applied.
	if s.takeInnerDefault(end) {
		s.take(leaf{kind: perhapsAbsentValue})
		return
	}
	s.take(leaf{kind: absentValue})
}

// empty takes a null or an empty list at depth. Many servers treat those as left out and
// apply the default, and many do not, so both count.
func (s *search) empty(depth int) {
	if !s.firstAt(gap{depth: depth, empty: true}) {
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
			if s.firstAt(gap{depth: end}) {
				s.walk(argumentOf(v), end)
			}
			return true
		}
	}
	return false
}

func (s *search) firstAt(g gap) bool {
	if slices.Contains(s.taken, g) {
		return false
	}
	s.taken = append(s.taken, g)
	return true
}

// defaultAt returns the default of the first depth steps of the path.
func (s *search) defaultAt(depth int) (any, bool) {
	if s.defaults == nil {
		return nil, false
	}
	return s.defaults(s.path[:depth:depth])
}

// spelledBy returns how many leading steps a key spells in any letter case, or 0.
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
