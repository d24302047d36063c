package mask

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// copyScalar copies a string, a number or a literal. One that is masked or shortened becomes a string.
func (m *Masker) copyScalar(raw []byte, room int) {
	content := raw
	if raw[0] == '"' {
		content = raw[1 : len(raw)-1]
	}
	shown := content
	end := ""
	if len(raw) > room {
		shown = wholeEscapes(content, room-len(`""`+CutMark))
		end = CutMark
		m.result.Cut = true
	}
	searched := wholeEscapes(content, searchEnd(unsafeString(content), len(shown)))
	text := unsafeString(m.unquote(shown))
	shownLength := len(text)
	if len(searched) > len(shown) {
		text = unsafeString(m.unquote(searched))
	}
	spans := spansBefore(shownLength, text, m.secrets)
	switch {
	case m.malformed:
	case len(spans) > 0:
		m.result.Masked = true
		m.result.HeldKey = m.result.HeldKey || slices.ContainsFunc(spans, func(s Span) bool { return s.Key })
		m.out = rawjson.AppendString(m.out, replaceSpans(text[:shownLength], spans)+end)
	case end != "":
		m.out = append(m.out, '"')
		m.out = append(m.out, shown...)
		m.out = append(m.out, CutMark+`"`...)
	default:
		m.out = append(m.out, raw...)
	}
}

// unquote returns what the content of a JSON string stands for. The result is valid until the next call.
func (m *Masker) unquote(content []byte) []byte {
	if bytes.IndexByte(content, '\\') < 0 {
		return content
	}
	m.quoted = append(m.quoted[:0], '"')
	m.quoted = append(m.quoted, content...)
	m.quoted = append(m.quoted, '"')
	text, err := jsontext.AppendUnquote(m.unquoted[:0], m.quoted)
	m.malformed = m.malformed || err != nil
	// Only a name can be longer than this, and the pool should not keep room for one.
	if len(content) > mostGrowth*ArgumentRoom+mostAhead {
		m.quoted = nil
		return text
	}
	m.unquoted = text
	return text
}

// wholeEscapes returns at most n bytes of a JSON string's content, and splits no character or escape.
func wholeEscapes(content []byte, n int) []byte {
	if n >= len(content) {
		return content
	}
	for at := 0; ; {
		backslash := bytes.IndexByte(content[at:n], '\\')
		if backslash < 0 {
			return content[:wholeRunes(unsafeString(content), n)]
		}
		start := at + backslash
		at = start + escapeLength(unsafeString(content[start:]))
		if at > n {
			return content[:start]
		}
	}
}

// escapeLength measures the escape that text begins with. A surrogate pair counts as one.
func escapeLength(text string) int {
	const single = len(`\u0000`)
	switch {
	case len(text) < single || text[1] != 'u':
		return len(`\n`)
	case (text[2] == 'd' || text[2] == 'D') && strings.IndexByte("89abAB", text[3]) >= 0:
		return 2 * single
	}
	return single
}

// wholeRunes returns the length of the longest start of text that has at most n bytes and splits no character.
func wholeRunes(text string, n int) int {
	if n >= len(text) {
		return len(text)
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return n
}

// unsafeString returns b as a string without a copy, so that a call with no secret costs no allocation.
func unsafeString(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) //nolint:gosec // No such string outlives its bytes.
}
