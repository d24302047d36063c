// Package visible makes untrusted text safe to read: what would be invisible,
// or would reorder or overwrite its neighbours, is spelled out. It knows
// nothing of where the text came from or whether a page or a terminal shows it.
package visible

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns s on one line, with every hidden character as an escape, even one that [Layout] finds harmless:
// a terminal may draw no joiner, and has no isolates. The escapes are JSON's, so a compact JSON text keeps its meaning.
func Text(s string) string {
	var b strings.Builder
	for {
		i, r := indexHidden(s)
		if i == len(s) && b.Len() == 0 {
			return s
		}
		b.WriteString(s[:i])
		if i == len(s) {
			return b.String()
		}
		escaped, size := escapeFirst(s[i:], r)
		b.WriteString(escaped)
		s = s[i+size:]
	}
}

// Pieces splits s into runs of ordinary text and single escapes, as [Layout] does for
// one line but without the isolates. The second value is true for an escape.
func Pieces(s string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for piece, kind := range Layout(s, OneLine) {
			if piece != "" && !yield(piece, kind == Escape) {
				return
			}
		}
	}
}

// invalid stands for a byte that is not UTF-8.
const invalid rune = -1

// indexHidden returns the first hidden character of s and its index, which is len(s) if there is none.
func indexHidden(s string) (int, rune) {
	for i, r := range s {
		if ' ' <= r && r <= '~' {
			continue
		}
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)) {
			return i, invalid
		}
		if hidden(r) {
			return i, r
		}
	}
	return len(s), 0
}

// escapeFirst returns the escape for r, which s begins with, and the number of bytes that it stands for.
func escapeFirst(s string, r rune) (string, int) {
	if r == invalid {
		return `\x` + hex(rune(s[0]))[2:], 1
	}
	return escape(r), utf8.RuneLen(r)
}

// hidden reports whether r is anything but the ASCII space or a character that
// leaves a mark. Unicode counts some blank characters as printable.
func hidden(r rune) bool {
	const brailleBlank, objectReplacement, nullNotehead = 0x2800, 0xfffc, 0x1d159
	if r < utf8.RuneSelf {
		return !unicode.IsPrint(r)
	}
	return !unicode.IsPrint(r) || r == brailleBlank || r == objectReplacement || r == nullNotehead ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func escape(r rune) string {
	switch {
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case r == '\t':
		return `\t`
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return `\u` + hex(high) + `\u` + hex(low)
	}
	return `\u` + hex(r)
}

// hex returns r in four digits. It is several times as fast as fmt, which tells on megabytes of hidden characters.
func hex(r rune) string {
	const digits = "0123456789abcdef"
	return string([]byte{digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15]})
}
