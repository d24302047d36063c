package outside

import (
	"iter"
	"regexp"
	"strings"
)

// This file tells from an argument's name or schema that it holds an address, whatever its value looks like.

// NamesAddress reports whether an argument's name says that it is an address. A word such
// as "link" does so only at the end, since link_id and domain_type are something else.
func NamesAddress(name string) bool {
	var last, beforeLast string
	for word := range words(name) {
		if isOneOf(word, "url", "urls", "uri", "uris", "href", "hostname") {
			return true
		}
		beforeLast = last
		last = word
	}
	if isOneOf(last, "address", "addresses") {
		return !isOneOf(beforeLast, "email", "mail", "from", "to", "sender", "recipient", "wallet", "street")
	}
	return isOneOf(strings.TrimRight(last, "sS"),
		"link", "endpoint", "host", "domain", "site", "website", "webpage", "webhook", "callback", "proxy", "server", "ip", "fqdn")
}

// words yields the words of a name in snake case, camel case or any other.
func words(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isLetter(r) }) {
			start := 0
			for i := 1; i <= len(run); i++ {
				if i < len(run) && !startsWord(run, i) {
					continue
				}
				if !yield(run[start:i]) {
					return
				}
				start = i
			}
		}
	}
}

// startsWord reports whether the letter at i, which is not the first, starts a word: the U of baseUrl, or the L of URLList.
func startsWord(letters string, i int) bool {
	isUpper := func(at int) bool { return letters[at] <= 'Z' }
	endsAcronym := i+2 < len(letters) && !isUpper(i+1)
	return isUpper(i) && (!isUpper(i-1) || endsAcronym)
}

// addressFormat matches the formats for addresses (JSON Schema Validation, sections 7.3.3 to 7.3.6), and "url", which many use.
var addressFormat = regexp.MustCompile(`(?i)^(url|[ui]ri(-reference|-template)?|(idn-)?hostname|ipv[46])$`)

// addressDescription matches a description that starts by calling its value an address, such as "The full URL to fetch".
var addressDescription = regexp.MustCompile(`(?i)^\s*([\w'’-]+ ){0,3}(urls?|uris?|hostnames?|web address(es)?)\b`)

// Describes reports whether a schema with this format and this description is that of an address.
func Describes(format, description string) bool {
	return addressFormat.MatchString(format) || addressDescription.MatchString(description)
}
