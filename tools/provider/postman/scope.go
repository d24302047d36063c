package postman

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	reference = regexp.MustCompile(`\{\{[^{}]+\}\}`)
	// typeHint is what Postman writes in place of a value when it converts a spec.
	typeHint = regexp.MustCompile(`^<[\w -]+>(,<[\w -]+>)*$`)
)

// isPlaceholder reports whether a value is empty, a hint such as <string>, or holds a variable that is not set.
func isPlaceholder(value string) bool {
	return value == "" || typeHint.MatchString(value) || reference.MatchString(value)
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// maxVariable bounds a variable with those in it written out. A longer one counts as not set.
const maxVariable = 4 << 10

// A scope has the variables of a collection, folder or request.
type scope struct {
	outer *scope
	// written holds values as they are in the file, and expanded with their own variables filled in.
	written, expanded map[string]string
}

func (s *scope) with(variables []entry) *scope {
	if s != nil && len(variables) == 0 {
		return s
	}
	inner := &scope{outer: s, written: map[string]string{}, expanded: map[string]string{}}
	for _, v := range variables {
		if !v.Disabled && v.Value != "" {
			inner.written[v.name()] = string(v.Value)
		}
	}
	return inner
}

// expand fills in the variables that are set, and leaves the others as they are written.
func (s *scope) expand(text string) string { return s.fill(text, 0) }

func (s *scope) fill(text string, depth int) string {
	const maxDepth, maxGrowth = 20, 16 * maxVariable
	grown := 0
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		if depth > maxDepth || grown > maxGrowth {
			return ref
		}
		value := s.value(ref, depth)
		grown += len(value)
		return value
	})
}

func (s *scope) value(ref string, depth int) string {
	if value, done := s.expanded[ref]; done {
		return value
	}
	s.expanded[ref] = ref // A variable that leads back to itself stays as it is written.
	for at := s; at != nil; at = at.outer {
		if written, ok := at.written[variableName(ref)]; ok {
			value := s.fill(written, depth+1)
			if len(value) <= maxVariable {
				s.expanded[ref] = value
			}
			break
		}
	}
	return s.expanded[ref]
}

func variableName(ref string) string { return strings.TrimSpace(ref[2 : len(ref)-2]) }
