package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A glob is the pieces of a pattern between its stars. It matches whole strings byte for byte, so the pattern
// and the string must both be folded first.
type glob []string

func newGlob(folded string) glob { return strings.Split(folded, "*") }

func (g glob) match(s string) bool {
	if len(g) == 1 {
		return s == g[0]
	}
	s, ok := strings.CutPrefix(s, g[0])
	if !ok {
		return false
	}
	s, ok = strings.CutSuffix(s, g[len(g)-1])
	if !ok {
		return false
	}
	for _, part := range g[1 : len(g)-1] {
		_, s, ok = strings.Cut(s, part)
		if !ok {
			return false
		}
	}
	return true
}

// fold maps all the letter cases of s to one. It agrees with a case-insensitive regular expression, where
// strings.ToLower would turn İ into i.
func fold(s string) string { return strings.Map(foldRune, s) }

// foldRune returns the least of the runes that equal r under Unicode case folding, and an ASCII letter in
// lower case.
func foldRune(r rune) rune {
	least := r
	if r >= utf8.RuneSelf {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
	}
	if 'A' <= least && least <= 'Z' {
		return least + 'a' - 'A'
	}
	return least
}

// ParseExpression compiles a pattern written as /…/. It returns nil for a glob.
func ParseExpression(text string) (*regexp.Regexp, error) {
	if len(text) < 2 || text[0] != '/' {
		return nil, nil
	}
	if len(text) > 3 && strings.HasSuffix(text, "/i") {
		return nil, fmt.Errorf("%q ends in a flag; remove the i, since expressions are always case-blind", text)
	}
	source, ok := strings.CutSuffix(text[1:], "/")
	if !ok {
		return nil, nil
	}
	if source == "" {
		return nil, errors.New(`the expression // is empty; write "*" to match everything`)
	}
	re, err := regexp.Compile("(?i)" + source)
	if err != nil {
		cause := strings.NewReplacer("error parsing regexp: ", "", "(?i)", "").Replace(err.Error())
		return nil, fmt.Errorf("%q does not compile (%q); use RE2 syntax, which has no lookaround or backreferences", text, cause)
	}
	return re, nil
}

// rangeError refuses a glob with a character range, such as [0-9].
func rangeError(text string) error {
	return fmt.Errorf("%q would never match, because only * is special in a glob; write an expression such as /^v[0-9]+$/", text)
}
