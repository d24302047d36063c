package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"gatehouse/policy"
)

// maxProblems is how many problems are reported before the rest are left out.
const maxProblems = 100

// Problem is one mistake in a manifest. The message says what to do about it,
// and never repeats a value that may be a credential.
type Problem struct {
	Place   policy.Place
	Message string
}

// Problems is the error that Load returns for a manifest with mistakes.
type Problems []Problem

// Error returns one "file:line: message" line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Place.String() + ": " + p.Message
	}
	if len(ps) == maxProblems {
		lines = append(lines, "there may be more; mend these first")
	}
	return strings.Join(lines, "\n")
}

func (ps *Problems) add(at policy.Place, format string, args ...any) {
	if ps.full() {
		return
	}
	// An alias can lead to the same mistake many times.
	p := Problem{Place: at, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(*ps, p) {
		*ps = append(*ps, p)
	}
}

func (ps *Problems) full() bool { return len(*ps) >= maxProblems }

// NearMiss returns the known word that word is probably a misspelling of, or "". A short word may differ by
// only one edit, so that "events" is not taken for "agents".
func NearMiss(word string, known []string) string {
	word = lettersAndDigits(word)
	for edits := range 3 {
		for _, candidate := range known {
			if (edits < 2 || len(candidate) >= 8) && withinEdits(word, lettersAndDigits(candidate), edits) {
				return candidate
			}
		}
	}
	return ""
}

// lettersAndDigits keeps only the letters and digits of a word, in lower case.
func lettersAndDigits(word string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, word)
}

// withinEdits reports whether so many edits turn a into b. An edit is an insertion, a deletion, a change or a
// swap of neighbours.
func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	if a == "" || b == "" || edits == 0 {
		return len(a)+len(b) <= edits
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) ||
		withinEdits(a[1:], b[1:], edits-1) || (swapped && withinEdits(a[2:], b[2:], edits-1))
}

// choices tells the author what to write instead of a word that is not among the known ones.
func choices(word string, known []string) string {
	near := NearMiss(word, known)
	if near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	const most = 30
	switch {
	case len(known) == 0:
		return "none is declared"
	case len(known) > most:
		return "use one of " + strings.Join(known[:most], ", ") + " and so on"
	default:
		return "use one of " + strings.Join(known, ", ")
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
