package policy

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"gatehouse/internal/rawjson"
)

// maxDecodings is how many layers of percent-encoding are looked under. A value with more is unsure.
const maxDecodings = 4

// longText is the length past which a text's other readings are made one at a time, and not kept.
// Together they can be thirty times its size.
const longText = 64 << 10

// A spelling is a text as patterns take it.
type spelling struct {
	text string
	// kept is the text folded, unless that is left until it is needed.
	kept string
	// addressList is set where the text holds an @ and is more than one bare address.
	addressList bool
}

func spellingOf(text string) spelling {
	s := spelling{text: text, addressList: strings.Contains(text, "@") && !bareAddress(text)}
	if len(text) <= longText {
		s.kept = fold(text)
	}
	return s
}

func (s spelling) folded() string {
	if s.kept == "" {
		return fold(s.text)
	}
	return s.kept
}

// readings are a text, and the other ways in which a downstream might read it.
type readings struct {
	spelling
	ready bool
	// These are the text trimmed, then cleaned as a path or taken as a number, each where that differs.
	trimmed *spelling
	// paths holds what cleanPaths returns, unless the readings are sparing.
	paths  []spelling
	number string
	climbs bool
	// encoded is set where the text has percent-encoding, and decodings says how many more layers of that may be undone.
	encoded   bool
	decodings int
	// inner holds what decoded has returned for a short text.
	inner *readings
}

// of makes r the readings of a text, unless it is that already.
func (r *readings) of(text string) *readings {
	if !r.ready || r.text != text {
		*r = readingsOf(text, maxDecodings)
		if !r.sparing() {
			r.kept = r.folded()
		}
	}
	return r
}

func readingsOf(text string, decodings int) readings {
	r := readings{spelling: spellingOf(text), ready: true, climbs: climbs(text), decodings: decodings}
	trimmed := strings.TrimFunc(text, isPadding)
	if trimmed != text {
		r.trimmed = new(spellingOf(trimmed))
	}
	if _, ok := ReadNumber(trimmed); ok {
		r.number = trimmed
	}
	r.encoded = nextEscape(text) < len(text)
	if !r.sparing() {
		r.paths = pathsOf(trimmed)
	}
	return r
}

// sparing reports whether the text is long and has layers of percent-encoding, each of which has readings of its own.
func (r *readings) sparing() bool { return len(r.text) > longText && r.encoded }

// cleanPaths returns the text as a clean path, where that changes it.
func (r *readings) cleanPaths() []spelling {
	if r.sparing() {
		return pathsOf(strings.TrimFunc(r.text, isPadding))
	}
	return r.paths
}

func pathsOf(text string) (paths []spelling) {
	for _, clean := range cleaned(text) {
		paths = append(paths, spellingOf(clean))
	}
	return paths
}

// endless reports whether the text has more layers of percent-encoding than are looked under.
func (r *readings) endless() bool { return r.encoded && r.decodings == 0 }

// decoded returns the readings with one layer of percent-encoding less, or nil if there is none.
func (r *readings) decoded() *readings {
	if !r.encoded || r.inner != nil {
		return r.inner
	}
	inner := new(readingsOf(percentDecoded(r.text), r.decodings-1))
	if len(r.text) <= longText {
		r.inner = inner
	}
	return inner
}

// bareAddress reports whether text is one address that every reader takes as it stands.
func bareAddress(text string) bool {
	ats := 0
	inWord := false
	for _, c := range []byte(text) {
		word := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '+'
		if !word && (!inWord || c != '.' && c != '@') {
			return false
		}
		inWord = word
		if c == '@' {
			ats++
		}
	}
	return inWord && ats == 1
}

// isPadding covers what any common trim function removes.
func isPadding(r rune) bool { return r <= ' ' || r == '\uFEFF' || unicode.IsSpace(r) }

// climbs reports whether text has a .. segment, as a file path or as a URL.
func climbs(text string) bool {
	if !strings.Contains(text, "..") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(`/\?#;`, r) }) {
		if strings.TrimFunc(segment, isPadding) == ".." {
			return true
		}
	}
	return false
}

// cleaned returns text as a clean path, with and without its final slash, where that changes it.
func cleaned(text string) []string {
	if !strings.ContainsAny(text, `/\`) {
		return nil
	}
	withSlash := rawjson.Share(append(cleanPath(text), '/'))
	switch clean := withSlash[:len(withSlash)-1]; {
	case clean == text:
		return nil
	case isSlash(rune(text[len(text)-1])):
		return []string{clean, withSlash}
	default:
		return []string{clean}
	}
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }

// cleanPath is path.Clean for a text in which a backslash is a slash too. It makes one copy of the text where
// that would make three, and leaves room for another byte.
func cleanPath(text string) []byte {
	clean := make([]byte, 0, len(text)+1)
	rooted := isSlash(rune(text[0]))
	if rooted {
		clean = append(clean, '/')
	}
	floor := len(clean) // No .. takes away what lies before this.
	for segment := range strings.FieldsFuncSeq(text, isSlash) {
		switch {
		case segment == ".." && len(clean) > floor:
			clean = clean[:max(bytes.LastIndexByte(clean, '/'), floor)]
		case segment == ".", segment == ".." && rooted:
		default:
			if len(clean) > 0 && clean[len(clean)-1] != '/' {
				clean = append(clean, '/')
			}
			clean = append(clean, segment...)
			if segment == ".." {
				floor = len(clean)
			}
		}
	}
	if len(clean) == 0 {
		return append(clean, '.')
	}
	return clean
}

// percentDecoded decodes each valid escape and keeps the rest. url.PathUnescape
// gives up at a stray %, which would let one hide the escapes around it.
func percentDecoded(text string) string {
	var decoded strings.Builder
	decoded.Grow(len(text))
	for at := nextEscape(text); at < len(text); at = nextEscape(text) {
		n, _ := strconv.ParseUint(text[at+1:at+3], 16, 8)
		decoded.WriteString(text[:at])
		decoded.WriteByte(byte(n))
		text = text[at+3:]
	}
	decoded.WriteString(text)
	return decoded.String()
}

// nextEscape returns the place of the first valid percent escape, or the text's length.
func nextEscape(text string) int {
	isHex := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }
	for at := 0; ; at++ {
		n := strings.IndexByte(text[at:], '%')
		if n < 0 {
			return len(text)
		}
		at += n
		if at+2 < len(text) && isHex(text[at+1]) && isHex(text[at+2]) {
			return at
		}
	}
}
