// Package mask makes short copies of text and of a call's arguments, without their secrets, for the audit log,
// notices and the server's log. It knows a secret by the name that it is under. It must not know what keys
// look like: a [Finder] tells it where they are.
package mask

import "strings"

const (
	// Mark stands in a copy for a secret.
	Mark = "[masked]"
	// CutMark ends a text that was shortened, and begins the count of what an object or a list has lost.
	CutMark = "…"

	// A secret may begin in the part of a text that is kept, and be recognisable only by what follows.
	// So leastAhead further bytes are searched, and the rest of the word there up to mostAhead.
	leastAhead = 512
	mostAhead  = 8 << 10
)

// A Span is the place of a secret in a text.
type Span struct {
	Start, End int
	// Key says that the secret is one which a guardrail for secrets would catch.
	Key bool
}

// A Finder finds the secrets in text. Wherever this package takes one, nil finds none.
type Finder interface {
	// FindSecrets returns their places in order, with none overlapping. It must not keep text.
	FindSecrets(text string) []Span
}

// Text returns text without its secrets, and shortened to about room bytes.
func Text(text string, room int, secrets Finder) string {
	shown := wholeRunes(text, room)
	masked := text[:shown]
	spans := spansBefore(shown, text[:searchEnd(text, shown)], secrets)
	if len(spans) > 0 {
		masked = replaceSpans(masked, spans)
	}
	if shown < len(text) {
		return masked + CutMark
	}
	return masked
}

// searchEnd returns how far to search a text of which the first shown bytes are kept.
func searchEnd(text string, shown int) int {
	least := min(shown+leastAhead, len(text))
	most := min(shown+mostAhead, len(text))
	space := strings.IndexByte(text[least:most], ' ')
	if space < 0 {
		return most
	}
	return least + space
}

// spansBefore returns the secrets that begin in the part of text that is shown.
func spansBefore(shown int, text string, secrets Finder) []Span {
	if secrets == nil {
		return nil
	}
	spans := secrets.FindSecrets(text)
	for len(spans) > 0 && spans[len(spans)-1].Start >= shown {
		spans = spans[:len(spans)-1]
	}
	return spans
}

// replaceSpans masks each span of text. The last may run past its end.
func replaceSpans(text string, spans []Span) string {
	var out strings.Builder
	done := 0
	for _, span := range spans {
		out.WriteString(text[done:span.Start])
		out.WriteString(Mark)
		done = min(span.End, len(text))
	}
	out.WriteString(text[done:])
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}
