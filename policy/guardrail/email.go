package guardrail

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// findAddresses finds email addresses by looking to both sides of each @. Neither look passes another @, which
// keeps the time linear.
func findAddresses(text string, found func(start, end int)) {
	for at := 0; ; {
		n := strings.IndexByte(text[at:], '@')
		if n < 0 {
			return
		}
		sign := at + n
		before := strings.TrimRightFunc(text[:sign], func(r rune) bool { return isNameRune(r) || strings.ContainsRune("._+'", r) })
		start := sign - len(strings.TrimLeft(text[len(before):sign], ".'"))
		at = sign + 1
		end := domainEnd(text, at)
		if start < sign && end > 0 && text[start:end] != shapedAddress {
			found(start, end)
		}
	}
}

// isNameRune reports whether r can be part of a domain's label, and so of the name before an @ too.
func isNameRune(r rune) bool {
	if r < utf8.RuneSelf {
		return alphanumeric[r] || r == '-'
	}
	return unicode.IsLetter(r) || unicode.IsMark(r)
}

// domainEnd returns the end of the domain that starts at start, or 0. Its last
// label must begin with two letters, which rules out versions such as pkg@1.2.3.
func domainEnd(text string, start int) (end int) {
	for at := start; ; at++ {
		label := text[at : len(text)-len(strings.TrimLeftFunc(text[at:], isNameRune))]
		switch {
		case label == "":
			return end
		case at == start || len(label) < 2 || strings.ContainsAny(label[:2], digits+"-"):
		case !slices.Contains([]string{"png", "jpg", "jpeg", "gif", "svg", "webp"}, label): // as in logo@2x.png
			end = at + len(label)
		}
		at += len(label)
		if !strings.HasPrefix(text[at:], ".") {
			return end
		}
	}
}
