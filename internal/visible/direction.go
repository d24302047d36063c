package visible

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
)

// Left to itself, the bidirectional algorithm shows "+972 50 1234" after a Hebrew word as "1234 50 972+", and
// "123@example.com" as "example.com@123". So every stretch that runs against its surroundings is put in
// an isolate, which a higher-level protocol may do (UAX #9, section 4.3, HL4).

// A class says how a byte takes part in the order of its line.
type class uint8

const (
	neutral class = 1 << iota
	// leftToRight is a letter of such a script, or any part of an address other than a label.
	leftToRight
	rightToLeft
	number
	// arabicNumber is an Arabic-Indic digit. Two groups of them change places even in left-to-right text (UAX #9, N1).
	arabicNumber
	// label is a right-to-left part of an address, between two of its separators.
	label

	anyLeftToRight = leftToRight | number | arabicNumber | label
)

// maxBrackets is how deep brackets are followed. It bounds how often a byte is read again after one that is never closed.
const maxBrackets = 3

func classOf(r rune) class {
	if r < utf8.RuneSelf {
		switch {
		case isASCIILetter(byte(r)):
			return leftToRight
		case '0' <= r && r <= '9':
			return number
		}
		return neutral
	}
	if isDirectionMark(r) {
		return neutral
	}
	properties, _ := bidi.LookupRune(r)
	switch properties.Class() {
	case bidi.L:
		return leftToRight
	case bidi.R, bidi.AL:
		return rightToLeft
	case bidi.EN:
		return number
	case bidi.AN:
		return arabicNumber
	default:
		return neutral
	}
}

func isRightToLeft(r rune) bool { return classOf(r) == rightToLeft }

func canReorder(r rune) bool {
	const firstRightToLeft = 0x590
	return r >= firstRightToLeft && classOf(r)&(rightToLeft|arabicNumber) != 0
}

// A line is a part of a value that has one direction. Its indexes count from offset in the value.
type line struct {
	*layout
	value  *value
	offset int
	s      string
}

// line emits a part of a value that holds no line break, in its own direction.
func (l *layout) line(v *value, from, to int) {
	s := v.text[from:to]
	if l.stopped || !strings.ContainsFunc(s, canReorder) {
		l.text(v, from, to)
		return
	}
	ln := line{layout: l, value: v, offset: from, s: s}
	backwards := readsRightToLeft(s)
	ln.classify(backwards)
	switch {
	case backwards && l.wholeLines:
		ln.isolate(RightToLeftLine, 0, len(s))
	case backwards:
		ln.isolate(RightToLeft, 0, len(s))
	default:
		ln.leftToRight(0, len(s))
	}
}

// readsRightToLeft goes by most of a line's words, other than addresses, and in a tie by the first (UAX #9, HL1).
// The first letter alone (P2) would misjudge a Persian sentence that begins with a Latin name.
func readsRightToLeft(s string) bool {
	var first class
	lead := 0
	for word := range strings.FieldsSeq(s) {
		letter := strings.IndexFunc(word, unicode.IsLetter)
		if letter < 0 || looksLikeAddress(word) {
			continue
		}
		direction := classOf(firstRune(word[letter:]))
		if first == 0 {
			first = direction
		}
		if direction == rightToLeft {
			lead++
		} else {
			lead--
		}
	}
	return lead > 0 || lead == 0 && first == rightToLeft
}

// classify gives each byte of the line its class.
func (ln line) classify(backwards bool) {
	if cap(ln.classes) < len(ln.s) {
		ln.classes = make([]class, len(ln.s))
	}
	previous := neutral
	for i := 0; i < len(ln.s); {
		r, size := utf8.DecodeRuneInString(ln.s[i:])
		c := classOf(r)
		switch {
		case c == neutral && r >= utf8.RuneSelf && (unicode.IsMark(r) || isJoiner(r)): // UAX #9, W1.
			c = previous
		case r == '\\' && i+1 < len(ln.s) && strings.IndexByte(`"\/tu`, ln.s[i+1]) >= 0: // An escape must not be read backwards.
			c = leftToRight
			size = 2
		}
		ln.fill(i, i+size, c)
		previous = c
		i += size
	}
	for i := 0; i < len(ln.s); {
		length := strings.IndexFunc(ln.s[i:], unicode.IsSpace)
		if length < 0 {
			length = len(ln.s) - i
		}
		if looksLikeAddress(ln.s[i : i+length]) {
			ln.classifyAddress(i, i+length, backwards)
		}
		_, size := utf8.DecodeRuneInString(ln.s[i+length:])
		i += length + size
	}
}

// classifyAddress makes a word run from left to right, part by part, so that a host cannot change places with a path or a user.
func (ln line) classifyAddress(from, to int, backwards bool) {
	if backwards { // The punctuation of the sentence goes with the sentence.
		word := strings.TrimLeft(ln.s[from:to], `([<"'«`)
		word = withoutHebrewPrefix(word)
		from = to - len(word)
		to = from + len(strings.TrimRight(word, `)]>"'».,;:!?،؛؟`))
		if to < len(ln.s) && ln.s[to] == '"' && strings.HasSuffix(ln.s[from:to], `\`) {
			to++
		}
	}
	for from < to {
		rest := strings.TrimLeftFunc(ln.s[from:to], func(r rune) bool { return isWordPart(r) || isJoiner(r) })
		end := to - len(rest)
		if end == from {
			_, size := utf8.DecodeRuneInString(rest)
			end += size
		}
		if strings.ContainsFunc(ln.s[from:end], canReorder) {
			ln.fill(from, end, label)
		} else {
			ln.fill(from, end, leftToRight)
		}
		from = end
	}
}

// withoutHebrewPrefix cuts off the short preposition that Hebrew joins to a Latin address with a hyphen.
func withoutHebrewPrefix(word string) string {
	rest := strings.TrimLeft(word, "בהוכלמש")
	prefix := utf8.RuneCountInString(word[:len(word)-len(rest)])
	hyphen, size := utf8.DecodeRuneInString(rest)
	if prefix == 0 || prefix > 3 || hyphen != '-' && hyphen != '־' || strings.ContainsFunc(rest[size:], canReorder) {
		return word
	}
	return rest[size:]
}

func (ln line) fill(from, to int, c class) {
	for i := from; i < to; i++ {
		ln.classes[i] = c
	}
}

func (ln line) plain(from, to int) { ln.text(ln.value, ln.offset+from, ln.offset+to) }

func (ln line) isolate(direction Kind, from, to int) {
	ln.emit("", direction)
	if direction == LeftToRight {
		ln.leftToRight(from, to)
	} else {
		ln.rightToLeft(from, to)
	}
	ln.emit("", Close)
}

// leftToRight emits a stretch that runs that way, with each right-to-left phrase and label in an isolate.
func (ln line) leftToRight(from, to int) {
	for i := from; i < to && !ln.stopped; {
		c := ln.classes[i]
		if c&(rightToLeft|label|arabicNumber) == 0 {
			i++
			continue
		}
		ln.plain(from, i)
		end := i
		if c == rightToLeft {
			end = ln.endOfRun(i, to, rightToLeft, leftToRight|label)
			ln.isolate(RightToLeft, i, end)
		} else {
			for end < to && ln.classes[end] == c {
				end++
			}
			ln.atom(i, end)
		}
		from = end
		i = end
	}
	ln.plain(from, to)
}

// atom emits a label, or a group of Arabic-Indic digits, in the direction of its first character.
func (ln line) atom(from, to int) {
	if isRightToLeft(firstRune(ln.s[from:])) {
		ln.emit("", RightToLeft)
	} else {
		ln.emit("", LeftToRight)
	}
	ln.plain(from, to)
	ln.emit("", Close)
}

// rightToLeft emits a stretch that runs that way, with each number, address and left-to-right phrase in an isolate.
func (ln line) rightToLeft(from, to int) {
	for i := from; i < to && !ln.stopped; {
		opensRun := ln.s[i] == '(' && i+1 < to && ln.classes[i+1]&(number|arabicNumber) != 0 // As an area code does.
		end := i
		if opensRun || ln.classes[i]&anyLeftToRight != 0 {
			end = ln.endOfRun(i, to, anyLeftToRight, rightToLeft)
		}
		if end == i {
			i++
			continue
		}
		start := from + len(strings.TrimRight(ln.s[from:i], "+-−#$€£₪~."))
		if isWordPart(lastRune(ln.s[:start])) { // It is a hyphen or a full stop, and no sign.
			start = i
		}
		end = to - len(strings.TrimLeft(ln.s[end:to], "%+#/"))
		ln.plain(from, start)
		ln.isolate(LeftToRight, start, end)
		from = end
		i = end
	}
	ln.plain(from, to)
}

// endOfRun returns the end of the run that begins at from: after its last byte of a wanted class,
// and before any of a class that stops it. It never ends between a pair of brackets, nor takes in one alone.
func (ln line) endOfRun(from, to int, wanted, stop class) int {
	end := from
	depth := 0
	var seen class
	for i := from; i < to && ln.classes[i]&stop == 0; i++ {
		c := ln.classes[i]
		seen |= c
		switch b := ln.s[i]; {
		case c&wanted != 0:
			if depth == 0 {
				end = i + 1
			}
		case c != neutral:
		case b == '(' || b == '[' || b == '{':
			depth++
		case b == ')' || b == ']' || b == '}':
			depth--
			if depth == 0 {
				end = i + 1
			}
		case b == '\t':
			return end
		case b == ' ' && seen&(leftToRight|rightToLeft) == 0 && strings.ContainsRune(",.;:،", lastRune(ln.s[:i])):
			return end // The numbers of a list follow the sentence, unlike the groups of one number.
		}
		if depth < 0 || depth > maxBrackets {
			break
		}
	}
	return end
}
