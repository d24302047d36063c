package schema

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// ValidPattern reports whether a schema with this pattern would compile.
func ValidPattern(pattern string) bool {
	_, err := compilePattern(pattern)
	return err == nil
}

// compilePattern prefers RE2, which runs in linear time. Schemas are written for
// JavaScript, so those with look-arounds get a backtracking engine with a deadline.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	return compileBacktracking(pattern)
}

func compileBacktracking(pattern string) (backtracking, error) {
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return backtracking{}, err
	}
	re.MatchTimeout = 250 * time.Millisecond
	return backtracking{re}, nil
}

// A backtracking pattern takes four bytes for each character of a text, and about a hundred for each turn of a
// repeated group. A compiled one keeps the most that it has needed for as long as it lives.
type backtracking struct{ *regexp2.Regexp }

const (
	// A text longer than longestKept gets a copy of the pattern, so that its memory is freed.
	longestKept = 512
	// longestRepeated bounds a text for a pattern that repeats a group.
	longestRepeated = 32 << 10
)

// repeatsGroup finds each repetition of a group or of a reference to one, and a few of single characters.
var repeatsGroup = regexp.MustCompile(`([)>']|\\[0-9]+)[*+{]`)

func (b backtracking) MatchString(text string) bool {
	if len(text) > longestKept {
		b, _ = compileBacktracking(b.String()) // It has compiled before, so this cannot fail.
	}
	matched, err := b.Regexp.MatchString(text)
	return matched && err == nil
}

// matches applies a pattern. A pattern that backtracks has a time limit for each text, and all such work in one evaluation
// has another, since there may be many texts.
func (e *evaluation) matches(pattern jsonschema.Regexp, text string) bool {
	if _, slow := pattern.(backtracking); !slow {
		return pattern.MatchString(text)
	}
	if len(text) > longestRepeated && repeatsGroup.MatchString(pattern.String()) {
		e.abandoned = fmt.Errorf("a string of more than %d KiB cannot be checked against the pattern %.200q; send a shorter one",
			longestRepeated>>10, pattern.String())
	}
	if e.abandoned != nil {
		return false
	}
	began := time.Now()
	matched := pattern.MatchString(text)
	e.backtracking += time.Since(began)
	if e.backtracking > 2*time.Second+time.Duration(len(e.root.Raw()))*time.Microsecond {
		e.abandoned = errTooCostly
	}
	return matched
}
