package guardrail

import (
	"encoding/base64"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"gatehouse/internal/rawjson"
)

// uploadKey is the key under which a file that a caller sends has its content in base64.
const uploadKey = "base64"

// shortestText is the least length of text that is looked at within a binary file. Random bytes
// often make shorter runs, and some of those would look like email addresses.
const shortestText = 12

// upload scans a file in base64, which Gatehouse decodes before it is sent. If anything is
// caught, the mark stands for the whole file.
func (s *Scan) upload(encoded string) string {
	content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return s.Text(encoded)
	}
	for text := range textsIn(rawjson.Share(content)) {
		spans := s.find(text, maxLayers)
		if len(spans) > 0 {
			s.count++
			return s.Style.mark(kinds[spans[0].kind])
		}
	}
	return encoded
}

// textsIn returns a file that is text, or else the stretches of plain text in it, so that
// neither another encoding nor a stray byte hides the rest.
func textsIn(content string) iter.Seq[string] {
	breaksText := func(r rune) bool { return r > unicode.MaxASCII || (!unicode.IsPrint(r) && !unicode.IsSpace(r)) }
	return func(yield func(string) bool) {
		if utf8.ValidString(content) {
			yield(content)
			return
		}
		for text := range strings.FieldsFuncSeq(content, breaksText) {
			if len(text) >= shortestText && !yield(text) {
				return
			}
		}
	}
}
