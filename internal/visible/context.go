package visible

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	nonJoiner = '\u200c'
	joiner    = '\u200d'
)

// joiningScripts are those whose spelling needs joiners.
var joiningScripts = [...]*unicode.RangeTable{
	unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil,
	unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Syriac, unicode.Nko, unicode.Mongolian,
	unicode.Myanmar, unicode.Khmer,
}

// A value is one text, with what decides which of its hidden characters are harmless.
type value struct {
	text string
	// start and end bound the text less the spaces at its edges.
	start, end int
	// prose is set for a text of several words or lines. Any other may be a name that something is looked up by.
	prose bool
	// address is set for a text of one line that holds an address.
	address bool
	// tabs is set where a tab would be drawn as one.
	tabs bool
}

// newValue reads a text whose lines end in newline.
func newValue(text, newline string, tabs bool) *value {
	fromStart := strings.TrimLeftFunc(text, unicode.IsSpace)
	inner := strings.TrimRightFunc(fromStart, unicode.IsSpace)
	start := len(text) - len(fromStart)
	severalLines := strings.Contains(inner, newline)
	return &value{
		text:    text,
		start:   start,
		end:     start + len(inner),
		prose:   severalLines || strings.Contains(inner, " "),
		address: !severalLines && looksLikeAddress(inner),
		tabs:    tabs,
	}
}

// harmless returns how many bytes may be shown as they are from i, where the hidden character r is. It is 0 if r could deceive.
func (v *value) harmless(i int, r rune) int {
	if v.address && !v.prose {
		return 0
	}
	size := utf8.RuneLen(r)
	before := v.text[:i]
	after := v.text[i+size:]
	var ok bool
	switch {
	case r == '\t' && v.tabs, isWideSpace(r), isNarrowSpace(r):
		atEdge := i < v.start || i >= v.end
		ok = (!atEdge || v.prose && !v.address) && separatesWords(before, r, after)
	case isDirectionMark(r):
		ok = v.prose && bordersRightToLeft(before, after)
	case isJoiner(r) && spellsWord(before, after):
		ok = true
	default:
		return restOfEmoji(before, v.text[i:])
	}
	if !ok {
		return 0
	}
	return size
}

// isWideSpace reports whether r is at least as easy to see as the ASCII space.
func isWideSpace(r rune) bool {
	return r == '\u00a0' || '\u2000' <= r && r <= '\u2005' || r == '\u2007' || r == '\u3000'
}

// isNarrowSpace reports whether r is a thin space, such as French puts in numbers. Those of hardly any width are left out.
func isNarrowSpace(r rune) bool {
	return r == '\u2008' || r == '\u2009' || r == '\u202f' || r == '\u205f'
}

func isDirectionMark(r rune) bool { return r == '\u200e' || r == '\u200f' || r == '\u061c' }

func isJoiner(r rune) bool { return r == joiner || r == nonJoiner }

// separatesWords reports whether an unusual space does only what a space does.
func separatesWords(before string, space rune, after string) bool {
	previous := lastRune(before)
	next, nextSize := utf8.DecodeRuneInString(after)
	// A run of different spaces can spell a message.
	isOtherSpace := func(r rune) bool { return r != space && (isWideSpace(r) || isNarrowSpace(r)) }
	if space != '\t' && (isOtherSpace(previous) || isOtherSpace(next)) {
		return false
	}
	if space == '\t' && (previous == '\t' || previous == '\n' || before == "") { // Indentation.
		return true
	}
	if strings.ContainsRune("!?;:»", next) && !isWordPart(firstRune(after[nextSize:])) || previous == '«' { // French punctuation.
		return true
	}
	left := lastWord(before)
	right := firstWord(after)
	if left == "" || right == "" || !looksLikeAddress(left) && !looksLikeAddress(right) {
		return true
	}
	splitsAddress := previous == '@' || next == '@' || next == '.' || next == '/' && looksLikeAddress(left)
	return !splitsAddress && !isNarrowSpace(space)
}

// spellsWord reports whether a joiner stands where its script uses one: between two of its letters, or after a virama.
// That is wider than UTS #39, section 3.1.1.1, allows in identifiers, since Persian is also typed
// with a non-joiner after letters that never join.
func spellsWord(before, after string) bool {
	script := scriptOf(lastLetter(before))
	if script == nil || followsJoiners(before) {
		return false
	}
	next := firstRune(after)
	if unicode.Is(script, next) {
		return !hidden(next) && (unicode.IsLetter(next) || unicode.IsMark(next))
	}
	const viramaClass = 9
	_, size := utf8.DecodeLastRuneInString(before)
	isLast := after == "" || unicode.IsSpace(next) || unicode.IsPunct(next)
	return isLast && norm.NFC.PropertiesString(before[len(before)-size:]).CCC() == viramaClass
}

// followsJoiners reports whether each of the last two characters has a joiner before it. No word is spelled so, but a message could be.
func followsJoiners(before string) bool {
	for range 2 {
		_, size := utf8.DecodeLastRuneInString(before)
		before = before[:len(before)-size]
		r, size := utf8.DecodeLastRuneInString(before)
		if !isJoiner(r) {
			return false
		}
		before = before[:len(before)-size]
	}
	return true
}

// lastLetter returns the letter that s ends with, looking past a few vowel signs, or 0.
func lastLetter(s string) rune {
	for range 4 {
		r, size := utf8.DecodeLastRuneInString(s)
		switch {
		case hidden(r):
			return 0
		case unicode.IsLetter(r):
			return r
		case !unicode.IsMark(r):
			return 0
		}
		s = s[:len(s)-size]
	}
	return 0
}

func scriptOf(r rune) *unicode.RangeTable {
	for _, script := range joiningScripts {
		if unicode.Is(script, r) {
			return script
		}
	}
	return nil
}

// bordersRightToLeft reports whether a direction mark (UAX #9, section 2.6) stands alone at the edge
// of a word, with no more than a little punctuation between it and a right-to-left letter.
func bordersRightToLeft(before, after string) bool {
	previous := lastRune(before)
	next := firstRune(after)
	isInvisible := func(r rune) bool { return hidden(r) && !unicode.IsSpace(r) }
	if isInvisible(previous) || isInvisible(next) || isWordPart(previous) && isWordPart(next) {
		return false
	}
	const reach = 12 // bytes
	isGap := func(r rune) bool { return r == ' ' || unicode.IsPunct(r) }
	left := strings.TrimRightFunc(before[max(len(before)-reach, 0):], isGap)
	right := strings.TrimLeftFunc(after[:min(len(after), reach)], isGap)
	return isRightToLeft(lastRune(left)) || isRightToLeft(firstRune(right))
}

// looksLikeAddress reports whether s holds an email address, a URL, a host name, a file name or a path.
func looksLikeAddress(s string) bool {
	if strings.Contains(s, "@") || strings.Contains(s, "://") || strings.HasPrefix(s, "/") {
		return true
	}
	for {
		dot := strings.IndexByte(s, '.')
		if dot < 0 {
			return false
		}
		// Two letters, so that "e.g." is not one.
		if dot > 0 && dot+2 < len(s) && isASCIILetter(s[dot+1]) && isASCIILetter(s[dot+2]) {
			return true
		}
		s = s[dot+1:]
	}
}

func isASCIILetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// endsWord counts a backslash, which in JSON begins the escape for a line break.
func endsWord(r rune) bool { return unicode.IsSpace(r) || r == '\\' }

func firstWord(s string) string {
	if end := strings.IndexFunc(s, endsWord); end >= 0 {
		return s[:end]
	}
	return s
}

func lastWord(s string) string {
	return s[len(strings.TrimRightFunc(s, func(r rune) bool { return !endsWord(r) })):]
}

// firstRune and lastRune return U+FFFD, which is neither hidden nor a letter, for an empty text.
func firstRune(s string) rune {
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

func lastRune(s string) rune {
	r, _ := utf8.DecodeLastRuneInString(s)
	return r
}
