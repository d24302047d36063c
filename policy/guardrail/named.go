package guardrail

import (
	"strings"

	"gatehouse/internal/mask"
)

var (
	nameLetters   = alphabetOf(digits + letters + "-_")
	tokenLetters  = alphabetOf(digits + letters + "-_.~+/=")
	blanks        = alphabetOf(" \t")
	contextMarks  = alphabetOf(":=_-")
	endsAuthority = alphabetOf(" \t\r\n\"<>\\/?")
	endsValue     = alphabetOf(" \t\r\n\"'<>\\&;,")
)

// shortestToken is the length under which a word after "Bearer" or "password:" is taken for prose.
const shortestToken = 8

// findByContext finds secrets that have no shape of their own, by what stands before them.
func findByContext(text string, found func(start, end int)) {
	findURLPasswords(text, found)
	findBearerTokens(text, found)
	for at := 0; at < len(text); at++ {
		if !contextMarks[text[at]] {
			continue
		}
		var start, end int
		if text[at] == ':' || text[at] == '=' {
			start, end = namedValue(text, at)
		} else {
			start, end = looseKey(text, at)
		}
		if start < end {
			found(start, end)
			at = end - 1
		}
	}
}

// findURLPasswords finds the password in scheme://user:password@host. People leave an @ or a # in one unescaped.
func findURLPasswords(text string, found func(start, end int)) {
	for at := 0; ; {
		n := strings.Index(text[at:], "://")
		if n < 0 {
			return
		}
		start := at + n + len("://")
		at = skipUntil(text, start, endsAuthority)
		colon := strings.IndexByte(text[start:at], ':')
		if colon < 0 {
			continue
		}
		password := start + colon + 1
		// What follows the colon is no port, so a / or a ? may be part of a password too.
		if text[start] != '[' && skip(text, password, decimal) == password && !strings.Contains(text[password:at], "@") {
			at = endOfLooseAuthority(text, at)
		}
		length := strings.LastIndexByte(text[password:at], '@')
		if length > 0 {
			found(password, password+length)
		}
	}
}

// endOfLooseAuthority returns the place after the next @ in a word, or at if there is none nearby.
func endOfLooseAuthority(text string, at int) int {
	const longestPassword = 128
	nearby := text[at:min(at+longestPassword, len(text))]
	n := strings.IndexAny(nearby, "@: \t\r\n\"")
	if n < 0 || nearby[n] != '@' {
		return at
	}
	return at + n + 1
}

// findBearerTokens finds the token in an Authorization header of the Bearer scheme (RFC 6750, section 2.1).
func findBearerTokens(text string, found func(start, end int)) {
	for _, scheme := range [...]string{"Bearer ", "bearer "} {
		for at := 0; ; {
			n := strings.Index(text[at:], scheme)
			if n < 0 {
				break
			}
			start := at + n + len(scheme)
			at = skip(text, start, tokenLetters)
			if looksRandom(text[start:at]) {
				found(start, at)
			}
		}
	}
}

// namedValue returns the value after the colon or equals sign at mark, if the name before that is a secret's.
// It takes "name": "value", name = 'value' and name=value as they come, and name: value only if that is not prose.
func namedValue(text string, mark int) (start, end int) {
	name := nameBefore(text, mark)
	if !mask.IsSecretName(name) && !isSecretParameter(text[:mark]) {
		return 0, 0
	}
	start = skip(text, mark+1, blanks)
	if start == len(text) {
		return 0, 0
	}
	if text[start] == '"' || text[start] == '\'' {
		return start + 1, closingQuote(text, start)
	}
	if strings.HasSuffix(strings.ToLower(name), "authorization") {
		start = pastScheme(text, start)
	}
	// Judging only the value's start keeps the time linear where many are passed over.
	const judged, shortestAssigned = 64, 4
	end = skipUntil(text[:min(start+judged, len(text))], start, endsValue)
	value := strings.TrimRight(text[start:end], "}]")
	isCode := (text[mark] == '=' && start == mark+1) || text[mark-1] == '"'
	isAssigned := isCode && len(value) >= shortestAssigned
	switch {
	case value == "true", value == "false", value == "null":
	case strings.IndexAny(value, "=/[{") == 0: // This is a comparison, a path, or a value with parts.
	case isAssigned, looksRandom(value):
		end = skipUntil(text, end, endsValue)
		return start, len(strings.TrimRight(text[:end], "}]"))
	}
	return 0, 0
}

// nameBefore returns the end of the name that stands before a mark, with or without quotes.
func nameBefore(text string, mark int) string {
	const longest = 48
	before := strings.TrimRight(text[max(mark-longest, 0):mark], ` "'`)
	start := len(before)
	for start > 0 && nameLetters[before[start-1]] {
		start--
	}
	return before[start:]
}

// isSecretParameter reports whether text ends in the name of a URL's parameter that is secret only there.
func isSecretParameter(text string) bool {
	for _, name := range [...]string{"?key", "&key", "?sig", "&sig", "&signature", "&Signature", "-Signature"} {
		if strings.HasSuffix(text, name) {
			return true
		}
	}
	return false
}

// closingQuote returns where the quoted value that opens at start ends, which at the latest is with its line.
func closingQuote(text string, start int) int {
	at := start + 1
	for at < len(text) && text[at] != text[start] && text[at] != '\n' {
		if text[at] == '\\' {
			at++
		}
		at++
	}
	return min(at, len(text))
}

// pastScheme passes over a word such as Basic, if a blank follows it.
func pastScheme(text string, start int) int {
	end := skip(text, start, nameLetters)
	next := skip(text, end, blanks)
	if next == end || looksRandom(text[start:end]) {
		return start
	}
	return next
}

// looksRandom reports whether a value has a digit, or capitals in several places, as a word of prose does not.
func looksRandom(value string) bool {
	if len(value) < shortestToken {
		return strings.ContainsAny(value, digits) && strings.ContainsAny(value, letters) && len(value) >= shortestSecret
	}
	capitalsAfterSmall := 0
	for i := 1; i < len(value); i++ {
		if capital[value[i]] && alphanumeric[value[i-1]] && !capital[value[i-1]] {
			capitalsAfterSmall++
		}
	}
	return capitalsAfterSmall >= 3 || strings.ContainsAny(value, digits)
}

// looseKey returns the key whose known prefix has the dash or underscore at mark. It finds keys that a
// guardrail passes over: one that is joined to the word before it, and one that has lost its end.
func looseKey(text string, mark int) (start, end int) {
	const shortestPrefix, longestPrefix, leastBody = len("ghp"), len("github"), 16
	keys := knownKeys()
	for start := max(mark-longestPrefix, 0); start <= mark-shortestPrefix; start++ {
		for _, k := range keys[text[start]] {
			if k.exact || !strings.HasPrefix(text[start:], k.prefix) {
				continue
			}
			least := leastBody
			if isAlphanumericAt(text, start-1) {
				least = k.minLength
			}
			body := start + len(k.prefix)
			end := skip(text, body, k.body)
			if end-body >= least {
				return start, len(strings.TrimRight(text[:end], "."))
			}
		}
	}
	return 0, 0
}

// skipUntil returns the first place from at that has one of a's bytes, or the text's end.
func skipUntil(text string, at int, a *alphabet) int {
	for at < len(text) && !a[text[at]] {
		at++
	}
	return at
}
