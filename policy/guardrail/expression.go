package guardrail

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxRereads is how many times over an expression may read a text. One search is linear, but with an
// expression such as a.*b|a every match reads to the end.
const maxRereads = 16

// An expression is the detector for a regular expression from the manifest.
type expression struct {
	// here and later both read one character before their match, so that ^ and \b see what is there.
	// The first matches only right after that character, and the second also further on.
	here, later *regexp.Regexp
	// first matches only at the start of a text.
	first *regexp.Regexp
	// opening is the literal text that every match begins with, or "".
	opening string
	// openers holds the first byte of opening, in each of its letter cases.
	openers alphabet
}

func newExpression(re *regexp.Regexp) (x *expression, err error) {
	x = new(expression)
	group := "(?:" + re.String() + ")"
	if x.first, err = regexp.Compile(`\A` + group); err != nil {
		return nil, err
	}
	if x.here, err = regexp.Compile(`\A(?s:.)` + group); err != nil {
		return nil, err
	}
	if x.later, err = regexp.Compile(`(?s:.)` + group); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(re.String(), syntax.Perl)
	if err != nil {
		return nil, err
	}
	// Descend to what the expression matches first, past a leading \b.
	for tree.Op == syntax.OpConcat || tree.Op == syntax.OpCapture {
		parts := tree.Sub
		if len(parts) > 1 && parts[0].Op == syntax.OpWordBoundary {
			tree = parts[1]
		} else {
			tree = parts[0]
		}
	}
	if tree.Op == syntax.OpLiteral {
		x.opening = string(tree.Rune)
		// SimpleFold cycles through a letter's cases, so this ends when it is back at the first.
		for r := tree.Rune[0]; !x.openers[string(r)[0]] || r != tree.Rune[0]; r = unicode.SimpleFold(r) {
			x.openers[string(r)[0]] = true
		}
	}
	return x, nil
}

// find reports each match. It fails closed: once it has read more than maxRereads allows, the rest of the text
// counts as caught.
func (x *expression) find(text string, found func(start, end int)) {
	var reader *strings.Reader
	read := 0 // how many bytes the searches have read
	for at := 0; ; {
		at = x.nextOpening(text, at)
		if at == len(text) {
			return
		}
		if read > maxRereads*(len(text)+64) {
			found(at, len(text))
			return
		}
		// Trying only where the opening stands is far quicker, until the misses add up.
		re := x.later
		if at == 0 {
			re = x.first
		} else if x.opening != "" && read < len(text) {
			re = x.here
		}
		if reader == nil {
			reader = new(strings.Reader)
		}
		_, behind := utf8.DecodeLastRuneInString(text[:at])
		from := at - behind
		reader.Reset(text[from:])
		match := re.FindReaderIndex(reader)
		read += len(text) - from - reader.Len()
		switch {
		case match != nil:
			start := from + match[0]
			end := from + match[1]
			if at > 0 {
				start = nextCharacter(text, start)
			}
			at = end
			if start < end {
				found(start, end)
				continue
			}
		case re == x.later:
			return
		}
		at = nextCharacter(text, at)
	}
}

// nextCharacter returns the offset after the rune at at.
func nextCharacter(text string, at int) int {
	_, width := utf8.DecodeRuneInString(text[at:])
	return at + width
}

// nextOpening returns the first place from at where a match could begin, or the text's end.
func (x *expression) nextOpening(text string, at int) int {
	for ; x.opening != "" && at < len(text); at++ {
		if x.openers[text[at]] && hasPrefixFold(text[at:], x.opening) {
			break
		}
	}
	return at
}

// hasPrefixFold is strings.HasPrefix under Unicode case folding.
func hasPrefixFold(text, prefix string) bool {
	for at := 0; at < len(prefix); {
		next := nextCharacter(prefix, at)
		width := nextCharacter(text, 0)
		if !strings.EqualFold(prefix[at:next], text[:width]) {
			return false
		}
		at = next
		text = text[width:]
	}
	return true
}
