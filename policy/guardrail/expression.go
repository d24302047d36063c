package guardrail

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// rereads is how many times over an expression may read a text. One search is
// linear, but with an expression such as a.*b|a each match reads to the end.
const rereads = 16

// An expression finds a manifest's own pattern.
type expression struct {
	// Each of these reads one character before its match, so that ^ and \b see what is there.
	// Here matches only at the place given, and later also further on.
	here, later *regexp.Regexp
	// first matches only at the start of a text.
	first *regexp.Regexp
	// opening is what every match begins with, or "". Openers holds the first byte of each of its letter cases.
	opening string
	openers alphabet
}

func newExpression(re *regexp.Regexp) (x *expression, err error) {
	x = new(expression)
	for before, compiled := range map[string]**regexp.Regexp{`\A`: &x.first, `\A(?s:.)`: &x.here, `(?s:.)`: &x.later} {
		if *compiled, err = regexp.Compile(before + "(?:" + re.String() + ")"); err != nil {
			return nil, err
		}
	}
	tree, err := syntax.Parse(re.String(), syntax.Perl)
	if err != nil {
		return nil, err
	}
	for tree.Op == syntax.OpConcat || tree.Op == syntax.OpCapture {
		if parts := tree.Sub; len(parts) > 1 && parts[0].Op == syntax.OpWordBoundary {
			tree = parts[1]
		} else {
			tree = parts[0]
		}
	}
	if tree.Op == syntax.OpLiteral {
		x.opening = string(tree.Rune)
		for r := tree.Rune[0]; !x.openers[string(r)[0]] || r != tree.Rune[0]; r = unicode.SimpleFold(r) {
			x.openers[string(r)[0]] = true
		}
	}
	return x, nil
}

// find fails closed: once it has read too much, the rest of the text counts as caught.
func (x *expression) find(text string, found func(start, end int)) {
	var reader *strings.Reader
	for at, read := 0, 0; ; {
		at = x.nextOpening(text, at)
		if at == len(text) {
			return
		}
		if read > rereads*(len(text)+64) {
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
