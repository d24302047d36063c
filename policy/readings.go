package policy

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"gatehouse/internal/rawjson"
)

// maxDecodings is how many layers of percent-encoding are undone. A condition is unsure of a value that has
// more.
const maxDecodings = 4

// longText is the length past which a text's other readings are made one at a time, and not cached. Together
// they can be thirty times its size.
const longText = 64 << 10

// A spelling is one text, prepared for matching against many patterns.
type spelling struct {
	text string
	// foldedText caches fold(text). It is empty for a long text, which is folded when that is needed.
	foldedText string
	// addressList is set where the text has an @, and is not just one bare email address.
	addressList bool
}

func spellingOf(text string) spelling {
	s := spelling{text: text, addressList: strings.Contains(text, "@") && !isBareAddress(text)}
	if len(text) <= longText {
		s.foldedText = fold(text)
	}
	return s
}

func (s spelling) folded() string {
	if s.foldedText == "" {
		return fold(s.text)
	}
	return s.foldedText
}

// readings holds a text and the other ways in which a downstream might read it: trimmed, as a path, as a number,
// or percent-decoded. A condition that would match only one of those is unsure, so that no other spelling
// of a value gets it past a block.
type readings struct {
	spelling
	// ready is unset in the zero value, which holds no text yet.
	ready bool
	// trimmed is the text without its padding, or nil if it has none.
	trimmed *spelling
	// paths caches what cleanPaths returns, unless savesMemory.
	paths []spelling
	// number is the trimmed text if that is a number.
	number string
	// hasDotDot is set where the text has a .. segment.
	hasDotDot bool
	// encoded is set where the text has percent-encoding.
	encoded bool
	// decodings is how many more layers of percent-encoding may be undone.
	decodings int
	// inner caches what decoded returns, for a short text.
	inner *readings
}

// of makes r the readings of a text, unless it is that already, and returns r.
func (r *readings) of(text string) *readings {
	if !r.ready || r.text != text {
		*r = readingsOf(text, maxDecodings)
		if !r.savesMemory() {
			r.foldedText = r.folded()
		}
	}
	return r
}

func readingsOf(text string, decodings int) readings {
	r := readings{spelling: spellingOf(text), ready: true, hasDotDot: hasDotDot(text), decodings: decodings}
	trimmed := strings.TrimFunc(text, isPadding)
	if trimmed != text {
		r.trimmed = new(spellingOf(trimmed))
	}
	if _, ok := ReadNumber(trimmed); ok {
		r.number = trimmed
	}
	r.encoded = nextEscape(text) < len(text)
	if !r.savesMemory() {
		r.paths = pathsOf(trimmed)
	}
	return r
}

// savesMemory reports whether the readings are too large to cache: the text is long, and each layer of its
// percent-encoding has readings of its own.
func (r *readings) savesMemory() bool { return len(r.text) > longText && r.encoded }

// cleanPaths returns the text as a clean path, where that changes it.
func (r *readings) cleanPaths() []spelling {
	if r.savesMemory() {
		return pathsOf(strings.TrimFunc(r.text, isPadding))
	}
	return r.paths
}

func pathsOf(text string) (paths []spelling) {
	for _, clean := range cleanedForms(text) {
		paths = append(paths, spellingOf(clean))
	}
	return paths
}

// tooDeeplyEncoded reports whether percent-encoding is left after maxDecodings layers have been undone.
func (r *readings) tooDeeplyEncoded() bool { return r.encoded && r.decodings == 0 }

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

// isBareAddress reports whether text is one email address that every parser reads alike: words joined by
// single dots, and by one @.
func isBareAddress(text string) bool {
	ats := 0
	inWord := false
	for _, c := range []byte(text) {
		word := isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '+'
		joinsWords := inWord && (c == '.' || c == '@')
		if !word && !joinsWords {
			return false
		}
		inWord = word
		if c == '@' {
			ats++
		}
	}
	return inWord && ats == 1
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') }
func isHex(c byte) bool    { return isDigit(c) || ('a' <= c && c <= 'f') || ('A' <= c && c <= 'F') }

// isPadding reports whether any common trim function would remove r.
func isPadding(r rune) bool { return r <= ' ' || r == '\uFEFF' || unicode.IsSpace(r) }

// hasDotDot reports whether text has a .. segment, as a file path or as a URL.
func hasDotDot(text string) bool {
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
func cleanedForms(text string) []string {
	if !strings.ContainsAny(text, `/\`) {
		return nil
	}
	withSlash := rawjson.Share(append(cleanPath(text), '/'))
	clean := withSlash[:len(withSlash)-1]
	switch {
	case clean == text:
		return nil
	case isSlash(rune(text[len(text)-1])):
		return []string{clean, withSlash}
	default:
		return []string{clean}
	}
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }

// cleanPath is path.Clean for a text in which a backslash is a slash too. It copies the text once, where
// replacing and cleaning would copy it three times, and leaves room for one more byte. The text must not be
// empty.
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

// percentDecoded decodes each valid escape (RFC 3986, section 2.1) and keeps the rest. url.PathUnescape gives
// up at a stray %, which would let one hide the escapes around it.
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
