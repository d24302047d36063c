package guardrail

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"gatehouse/internal/mask"
)

// shortestSecret is the length under which a secret cannot be told from ordinary text.
const shortestSecret = 6

// A Finder finds what must not be kept in a record, a notice or a log: the keys of the
// secrets detector, passwords in URLs, values that follow a secret's name, and the
// credentials that it was given. Masking too much costs little, so it finds more than
// a guardrail blocks. It is read-only, and the zero Finder knows no credential.
type Finder struct {
	credentials []spelling
}

// FindSecrets implements mask.Finder. It looks through JSON escapes, percent escapes and base64.
func (f *Finder) FindSecrets(text string) []mask.Span { return f.find(text, maxLayers) }

// find returns the secrets in text in order, and looks under as many layers of encoding as it is told.
func (f *Finder) find(text string, layers int) []mask.Span {
	if len(text) < shortestSecret {
		return nil
	}
	var spans []mask.Span
	note := func(start, end int) { spans = append(spans, mask.Span{Start: start, End: end}) }
	knownKeys().find(text, func(start, end int) { spans = append(spans, mask.Span{Start: start, End: end, Key: true}) })
	findByContext(text, note)
	for _, s := range f.credentials {
		s.find(text, note)
	}
	if layers > 0 {
		f.findInBase64(text, standardBase64, layers-1, note)
		f.findInBase64(text, urlBase64, layers-1, note)
		spans = append(spans, f.findUnescaped(text, layers-1)...)
	}
	return joinSpans(spans)
}

// findUnescaped finds the secrets that show once a layer of escapes is undone.
func (f *Finder) findUnescaped(text string, layers int) []mask.Span {
	plain, changed := unescape(text)
	if !changed {
		return nil
	}
	found := f.find(plain, layers)
	places := make([]span, len(found))
	for i, s := range found {
		places[i] = spanOf(s.Start, s.End, Secrets)
	}
	for i, place := range locate(text, places) {
		found[i].Start = int(place.start)
		found[i].End = int(place.end)
	}
	return found
}

// A base64Form is an encoding with its alphabet. It is read-only.
type base64Form struct {
	*base64.Encoding
	letters *alphabet
}

var (
	standardBase64 = base64Form{Encoding: base64.RawStdEncoding, letters: alphabetOf(digits + letters + "+/")}
	urlBase64      = base64Form{Encoding: base64.RawURLEncoding, letters: urlSafe}
)

// findInBase64 finds each run of base64 that stands for text with a secret in it, such as an uploaded file.
func (f *Finder) findInBase64(text string, form base64Form, layers int, found func(start, end int)) {
	const shortestRun = 24
	for start := 0; start+shortestRun <= len(text); {
		// Reading backwards passes over ordinary words without looking at most of their letters.
		last := start + shortestRun - 1
		for last >= start && form.letters[text[last]] {
			last--
		}
		if last >= start {
			start = last + 1
			continue
		}
		end := skip(text, start+shortestRun, form.letters)
		if form.encodesText(text[start : start+shortestRun]) {
			plain, _ := form.DecodeString(text[start:end]) // A run that was cut short still gives its start.
			if len(f.find(string(plain), layers)) > 0 {
				found(start, end)
			}
		}
		start = end
	}
}

// encodesText reports whether the start of a run of base64 stands for UTF-8.
func (form base64Form) encodesText(start string) bool {
	var buffer [32]byte
	n, _ := form.Decode(buffer[:], []byte(start))
	plain := buffer[:n]
	for utf8.FullRune(plain) {
		r, width := utf8.DecodeRune(plain)
		if r == utf8.RuneError || r < ' ' && !strings.ContainsRune("\t\r\n", r) {
			return false
		}
		plain = plain[width:]
	}
	return true
}

// joinSpans puts spans in order, and makes one of those that overlap.
func joinSpans(spans []mask.Span) []mask.Span {
	slices.SortFunc(spans, func(a, b mask.Span) int { return cmp.Compare(a.Start, b.Start) })
	joined := spans[:0]
	for _, s := range spans {
		if len(joined) == 0 || s.Start >= joined[len(joined)-1].End {
			joined = append(joined, s)
			continue
		}
		last := &joined[len(joined)-1]
		last.End = max(last.End, s.End)
		last.Key = last.Key || s.Key
	}
	return joined
}
