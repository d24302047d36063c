package guardrail

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxLayers is how many layers of escapes are undone within a text. Tools often
// answer with JSON as text, whose strings hold JSON or links in their turn.
const maxLayers = 4

// appendEscape adds what the JSON or percent escape at the start of text stands
// for. Its width is 0 if there is none.
func appendEscape(dst []byte, text string) (_ []byte, width int) {
	if len(text) < 2 {
		return dst, 0
	}
	if b, ok := hexAfter(text, "%", 2); ok {
		return append(dst, byte(b)), 3
	}
	if r, ok := hexAfter(text, `\u`, 4); ok {
		low, _ := hexAfter(text[6:], `\u`, 4)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return utf8.AppendRune(dst, pair), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); text[0] == '\\' && i >= 0 {
		return append(dst, "\"\\/\b\f\n\r\t"[i]), 2
	}
	return dst, 0
}

func hexAfter(text, prefix string, digits int) (rune, bool) {
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || len(text) < digits || skip(text[:digits], 0, hexadecimal) < digits {
		return 0, false
	}
	n, _ := strconv.ParseUint(text[:digits], 16, 16)
	return rune(n), true
}

func opensEscape(c byte) bool { return c == '\\' || c == '%' }

// unescape undoes one layer.
func unescape(text string) (plain string, changed bool) {
	if strings.IndexByte(text, '\\') < 0 && strings.IndexByte(text, '%') < 0 {
		return text, false
	}
	var out strings.Builder
	var room [utf8.UTFMax]byte
	done := 0
	for at := 0; at < len(text); at++ {
		if !opensEscape(text[at]) {
			continue
		}
		if meant, width := appendEscape(room[:0], text[at:]); width > 0 {
			out.Grow(len(text) - done)
			out.WriteString(text[done:at])
			out.Write(meant)
			done = at + width
			at = at + width - 1
		}
	}
	if done == 0 {
		return text, false
	}
	out.WriteString(text[done:])
	return out.String(), true
}

// locate turns ordered spans of the unescaped text into spans of text.
func locate(text string, spans []span) []span {
	var room [utf8.UTFMax]byte
	var at, plainAt int32
	advance := func(to int32) int32 {
		for plainAt < to {
			width := 1
			plainWidth := 1
			if opensEscape(text[at]) {
				if meant, n := appendEscape(room[:0], text[at:]); n > 0 {
					width = n
					plainWidth = len(meant)
				}
			}
			at += int32(width)
			plainAt += int32(plainWidth)
		}
		return at
	}
	for i := range spans {
		spans[i].start = advance(spans[i].start)
		spans[i].end = advance(spans[i].end)
	}
	return spans
}

// pastEscape returns where a catch starts. One that took the n of \n for its first
// letter gives way to the catch that begins after it, so that the escape stays whole.
func pastEscape(text string, sp span, under []span) int32 {
	if sp.start == 0 || !opensEscape(text[sp.start-1]) {
		return sp.start
	}
	_, width := appendEscape(nil, text[sp.start-1:])
	after := sp.start - 1 + int32(width)
	_, found := slices.BinarySearchFunc(under, after, func(u span, at int32) int { return cmp.Compare(u.start, at) })
	if found && after < sp.end {
		return after
	}
	return sp.start
}
