package policy

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	characterRange = regexp.MustCompile(`\[[!^]?\w?(\w-\w)+[\w.-]?\]`)
	addressShape   = regexp.MustCompile(`^[^@\s/:]+@[^@\s/:]+$`)
)

// ValuePattern is a compiled pattern on an argument's value.
type ValuePattern struct {
	// Exactly one of re, url and glob is set.
	re   *regexp.Regexp
	url  *urlGlob
	glob glob
	// address is set for a glob such as *@corp.com, and slashed for one that holds a slash.
	address, slashed bool
	// number is set when the pattern is itself a number.
	number *Number
	source string
}

// String returns the pattern as it was written, except that a glob is in one letter case.
func (p *ValuePattern) String() string { return p.source }

// ParseValuePattern compiles the match of a condition.
func ParseValuePattern(text string) (*ValuePattern, error) {
	re, err := ParseExpression(text)
	switch {
	case err != nil:
		return nil, err
	case re != nil:
		return &ValuePattern{re: re, source: text}, nil
	case characterRange.MatchString(text):
		return nil, rangeError(text)
	}
	p := &ValuePattern{
		url:     newURLGlob(fold(text)),
		address: addressShape.MatchString(text),
		slashed: strings.Contains(text, "/"),
		source:  fold(text),
	}
	if p.url == nil {
		p.glob = newGlob(fold(text))
	}
	if n, err := ParseNumber(text); err == nil {
		p.number = &n
	}
	return p, nil
}

// judgeNumber judges a JSON number by its value, so that 1e3 and 1000.0 both match 1000.
func (p *ValuePattern) judgeNumber(text string) outcome {
	n, isNumber := ReadNumber(text)
	if !isNumber {
		return unsure
	}
	if p.number != nil {
		return outcomeOf(n == *p.number)
	}
	plain, exact := n.plain()
	o := p.judgeAsWritten(spellingOf(plain))
	if exact || o == no {
		return o
	}
	return unsure
}

// judgeText is yes only for text that matches as it stands, and no only when
// no other reading that a downstream might take would match.
func (p *ValuePattern) judgeText(r *readings) outcome {
	o := p.judgeAsWritten(r.spelling)
	for {
		if o == unsure || r.tooDeeplyEncoded() || (p.slashed && r.hasDotDot) || (o == no && p.matchesTidied(r)) {
			return unsure
		}
		r = r.decoded()
		if r == nil {
			return o
		}
		if o == no {
			o |= p.judgeAsWritten(r.spelling)
		}
	}
}

// matchesTidied reports whether a text might match once trimmed, cleaned as a path or read as a number.
func (p *ValuePattern) matchesTidied(r *readings) bool {
	might := func(s spelling) bool { return p.judgeAsWritten(s) != no }
	if r.trimmed != nil && might(*r.trimmed) {
		return true
	}
	if r.number != "" && p.judgeNumber(r.number) != no {
		return true
	}
	// A urlGlob cleans the URL's path itself.
	return p.url == nil && slices.ContainsFunc(r.cleanPaths(), might)
}

// judgeAsWritten judges one spelling, and none of its other readings.
func (p *ValuePattern) judgeAsWritten(s spelling) outcome {
	switch {
	case p.re != nil:
		return outcomeOf(p.re.MatchString(s.text))
	case p.url != nil:
		return p.url.judge(s.folded())
	case p.address && s.addressList:
		return p.judgeAddresses(s.text)
	default:
		return outcomeOf(p.glob.match(s.folded()))
	}
}

// longestAddressList has room for thousands of addresses. Parsing a list costs many times its size, so a longer one is unsure.
const longestAddressList = 256 << 10

// judgeAddresses judges a list of email addresses (RFC 5322, section 3.4). It is sure only if all of them
// match, or none does.
func (p *ValuePattern) judgeAddresses(text string) outcome {
	if len(text) > longestAddressList {
		return unsure
	}
	list, err := mail.ParseAddressList(strings.ReplaceAll(text, ";", ","))
	if err != nil || len(list) == 0 {
		return unsure
	}
	var all outcome
	for _, a := range list {
		all |= outcomeOf(p.glob.match(fold(a.Address)))
	}
	// A downstream that only splits on commas would also send to an address
	// inside a display name or a comment, so those count too.
	for word := range strings.FieldsFuncSeq(text, endsAddress) {
		if strings.Contains(word, "@") {
			all |= outcomeOf(p.glob.match(fold(strings.Trim(word, "'"))))
		}
	}
	return all
}

func endsAddress(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;:<>()"`, r) }
