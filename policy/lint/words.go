package lint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var wordShape = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

// words splits a name in any spelling into its words, in lower case.
func words(name string) []string {
	all := wordShape.FindAllString(name, -1)
	for i, word := range all {
		all[i] = strings.ToLower(word)
	}
	return all
}

// isOneOf reports whether word is in a list, in which each word has a space on both sides.
func isOneOf(list, word string) bool { return strings.Contains(list, " "+word+" ") }

// nearest returns up to three names that text may be a misspelling of. With partial, text may be any part of a
// name.
func nearest(text string, names []string, partial bool) []string {
	type candidate struct {
		name     string
		distance int
	}
	wanted := words(text)
	joined := strings.Join(wanted, "")
	var near []candidate
	for _, name := range names {
		have := words(name)
		distance := levenshtein.ComputeDistance(joined, strings.Join(have, ""))
		for i := 0; partial && i+len(wanted) <= len(have); i++ {
			distance = min(distance, levenshtein.ComputeDistance(joined, strings.Join(have[i:i+len(wanted)], "")))
		}
		if !slices.ContainsFunc(wanted, func(word string) bool { return !slices.Contains(have, word) }) {
			// The name has the same words, in another order or among others.
			distance = min(distance, len(have)-len(wanted), len(joined)/3)
		}
		if joined != "" && distance <= len(joined)*2/5 {
			near = append(near, candidate{name: name, distance: distance})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Or(a.distance-b.distance, len(a.name)-len(b.name)) })
	var best []string
	for _, c := range near[:min(len(near), 3)] {
		best = append(best, c.name)
	}
	return best
}
