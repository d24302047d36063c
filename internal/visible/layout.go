package visible

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode/utf8"
)

// A Form says how a text is to be read.
type Form int

const (
	// OneLine has its line breaks and tabs spelled out.
	OneLine Form = iota
	// Lines keeps its line breaks, and its tabs where they are harmless.
	Lines
	// Source is a line of YAML, or of a diff of it, whose structure runs from left to right.
	Source
)

// A Kind says what a piece of a layout is. Only Plain and Escape have any text.
type Kind int

const (
	// Plain is text to show as it is.
	Plain Kind = iota
	// Escape spells out a character that could deceive. It must be shown left to right, and apart from the same letters typed out.
	Escape
	// LineEnd is a line feed, or a carriage return and a line feed. No isolate is open at one.
	LineEnd
	// LeftToRight and RightToLeft each open an isolate (UAX #9, section 2.4), and Close ends the innermost one.
	LeftToRight
	RightToLeft
	Close
	// RightToLeftLine is RightToLeft for a whole line of a text that has line breaks or tabs. A page should make it
	// a paragraph, so that it is aligned to the right and its tabs run that way (UAX #9, L1).
	RightToLeftLine
)

// Layout splits s into the pieces that show it truthfully on a left-to-right page. It spells out a hidden character unless
// that is harmless where it stands, and gives each line its own direction. A JSON text keeps its structure from left to right,
// and each of its strings is laid out alone (UTS #55, section 4.1). The time that it takes is linear in the length of s.
func Layout(s string, form Form) iter.Seq2[string, Kind] {
	return func(yield func(string, Kind) bool) {
		l := &layout{yield: yield, breaks: form == Lines}
		switch {
		case form == Source:
			l.source(s)
		case !isASCII(s) && isJSON(s):
			l.json(s)
		default:
			l.wholeLines = l.breaks && strings.ContainsAny(s, "\n\t")
			l.lines(newValue(s, "\n", l.breaks))
		}
	}
}

// A layout hands out the pieces of one text.
type layout struct {
	yield   func(string, Kind) bool
	breaks  bool
	stopped bool
	// wholeLines is set for a text whose right-to-left lines open with RightToLeftLine.
	wholeLines bool
	// classes is reused from line to line.
	classes []class
}

func (l *layout) emit(piece string, kind Kind) {
	if !l.stopped && (piece != "" || kind != Plain) {
		l.stopped = !l.yield(piece, kind)
	}
}

// text emits a part of a value that needs no isolates of its own.
func (l *layout) text(v *value, from, to int) {
	for i := from; !l.stopped; {
		skipped, r := indexHidden(v.text[i:to])
		i += skipped
		if i == to {
			l.emit(v.text[from:to], Plain)
			return
		}
		size := 0
		if r != invalid {
			size = min(v.harmless(i, r), to-i)
		}
		if size > 0 && !isDirectionMark(r) {
			i += size
			continue
		}
		l.emit(v.text[from:i], Plain)
		if size > 0 { // In an isolate of its own, a direction mark moves nothing.
			l.emit("", LeftToRight)
			l.emit(v.text[i:i+size], Plain)
			l.emit("", Close)
		} else {
			var escaped string
			escaped, size = escapeFirst(v.text[i:], r)
			l.emit(escaped, Escape)
		}
		i += size
		from = i
	}
}

// lines emits a whole value.
func (l *layout) lines(v *value) {
	start := 0
	for l.breaks && !l.stopped {
		length := strings.IndexByte(v.text[start:], '\n')
		if length < 0 {
			break
		}
		end := start + length
		if v.prose && strings.HasSuffix(v.text[start:end], "\r") {
			end--
		}
		l.line(v, start, end)
		l.emit("", LineEnd)
		start += length + 1
	}
	l.line(v, start, len(v.text))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isJSON(s string) bool {
	return strings.ContainsRune(`{["`, firstRune(strings.TrimSpace(s))) && json.Valid([]byte(s))
}

// json emits a valid JSON text.
func (l *layout) json(s string) {
	for !l.stopped {
		open := strings.IndexByte(s, '"')
		if open < 0 {
			break
		}
		end := closingQuote(s, open)
		l.structure(s[:open+1])
		l.jsonString(s[open+1 : end])
		l.emit(`"`, Plain)
		s = s[end+1:]
	}
	l.structure(s)
}

// structure emits what stands between a JSON text's strings.
func (l *layout) structure(s string) {
	l.lines(&value{text: s, end: len(s), prose: true, tabs: l.breaks})
}

// jsonString emits what is between a JSON string's quotes. The lines in it follow
// each other from left to right, as do the strings of any JSON that it holds.
func (l *layout) jsonString(s string) {
	v := newValue(s, `\n`, false)
	dividers := "nr"
	if strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
		dividers = `nr"`
	}
	start := 0
	for i := 0; i < len(s)-1 && !l.stopped; i++ {
		if s[i] != '\\' {
			continue
		}
		if strings.IndexByte(dividers, s[i+1]) >= 0 {
			l.line(v, start, i)
			l.emit(s[i:i+2], Plain)
			start = i + 2
		}
		i++
	}
	l.line(v, start, len(s))
}

// closingQuote returns the index of the quote that closes the one at open, or len(s).
func closingQuote(s string, open int) int {
	for i := open + 1; i < len(s); i++ {
		switch {
		case s[i] == s[open]:
			return i
		case s[i] == '\\' && s[open] == '"':
			i++
		}
	}
	return len(s)
}

// source emits a line of YAML, each of whose keys, values and comments is laid out alone.
func (l *layout) source(s string) {
	depth := 0
	for s != "" && !l.stopped {
		start := 0
		end := 0
		switch s[0] {
		case '"', '\'':
			start = 1
			end = closingQuote(s, 0)
		case '[', '{':
			depth++
			start = 1
			end = 1
		case ']', '}':
			depth--
			start = 1
			end = 1
		case ' ', '+', '-', ':', ',', '#':
			start = 1
			end = 1
		default:
			end = endOfScalar(s, depth > 0)
		}
		l.emit(s[:start], Plain)
		if start < end {
			l.lines(newValue(s[start:end], "\n", false))
		}
		if (s[0] == '"' || s[0] == '\'') && end < len(s) {
			l.emit(s[end:end+1], Plain)
			end++
		}
		s = s[end:]
	}
}

// endOfScalar returns the length of the unquoted YAML scalar that s begins with.
func endOfScalar(s string, inBrackets bool) int {
	for i := 1; i < len(s); i++ {
		endsKey := s[i:] == ":" || strings.HasPrefix(s[i:], ": ")
		endsItem := inBrackets && strings.IndexByte(",]}", s[i]) >= 0
		if endsKey || endsItem || strings.HasPrefix(s[i:], " #") {
			return i
		}
	}
	return len(s)
}
