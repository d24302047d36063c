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

// appendEscape decodes the JSON escape (RFC 8259, section 7) or percent escape (RFC 3986, section 2.1) at the
// start of text, and appends the result to dst. It also returns the escape's width in text, which is 0 if
// there is none.
func appendEscape(dst []byte, text string) (_ []byte, width int) {
	if len(text) < 2 {
		return dst, 0
	}
	if b, ok := hexAfter(text, "%", 2); ok {
		return append(dst, byte(b)), 3
	}
	if r, ok := hexAfter(text, `\u`, 4); ok {
		low, _ := hexAfter(text[6:], `\u`, 4)
		pair := utf16.DecodeRune(r, low)
		if pair != utf8.RuneError {
			return utf8.AppendRune(dst, pair), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	i := strings.IndexByte(`"\/bfnrt`, text[1])
	if text[0] == '\\' && i >= 0 {
		return append(dst, "\"\\/\b\f\n\r\t"[i]), 2
	}
	return dst, 0
}

// hexAfter reads a number of exactly so many hexadecimal digits after a prefix.
func hexAfter(text, prefix string, digits int) (rune, bool) {
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || len(text) < digits || skip(text[:digits], 0, hexadecimal) < digits {
		return 0, false
	}
	n, _ := strconv.ParseUint(text[:digits], 16, 16)
	return rune(n), true
}

func opensEscape(c byte) bool { return c == '\\' || c == '%' }

// unescape undoes one layer of JSON and percent escapes.
func unescape(text string) (plain string, changed bool) {
	if strings.IndexByte(text, '\\') < 0 && strings.IndexByte(text, '%') < 0 {
		return text, false
	}
	var out strings.Builder
	var buffer [utf8.UTFMax]byte
	done := 0
	for at := 0; at < len(text); at++ {
		if !opensEscape(text[at]) {
			continue
		}
		meant, width := appendEscape(buffer[:0], text[at:])
		if width > 0 {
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

// locate converts spans of unescape(text), which must be in order, into spans of text. It changes them in
// place.
func locate(text string, spans []span) []span {
	var buffer [utf8.UTFMax]byte
	var at, plainAt int32
	advance := func(to int32) int32 {
		for plainAt < to {
			width := 1
			plainWidth := 1
			if opensEscape(text[at]) {
				meant, n := appendEscape(buffer[:0], text[at:])
				if n > 0 {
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

// pastEscape returns where a catch should start. A detector can take the end of an escape, such as the n of
// \n, for a catch's first letter. If one of the catches in the unescaped text, which are in under, starts
// right after that escape, then this one does too, and the escape stays whole.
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
