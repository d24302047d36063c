package address

import (
	"net/url"
	"regexp"
	"strings"
)

// A Place is the kind of spot at which a value stands in a template.
type Place int

const (
	// Whole means that the value is all of the text.
	Whole Place = iota
	// Target means that the value chooses a host, a port or a file.
	Target
	// InURL is a URL's user, password, path or query. A value that is given to Escape stays there.
	InURL
	// InText is any other spot, such as a password in a DSN. No quoting suits them all, so a value must be Plain.
	InText
)

var (
	pathStart = regexp.MustCompile(`(?i)^(-[\w-]+=)?(\.{0,2}/|~|[a-z]:\\|(jdbc:)?(file|sqlite3?|duckdb|unix):)[^?]*$`)
	// lastKey finds the key whose value has not ended yet, in key=value or in JSON.
	lastKey   = regexp.MustCompile(`([\w.-]+)(?:\s*=|"\s*:)\s*[^=;&,\s]*$`)
	afterUser = regexp.MustCompile(`@[^\s;,/?&"]*$`)
	userEnds  = regexp.MustCompile(`^[^\s;/?#"]*@`)
	plain     = regexp.MustCompile(`^[\w.~%+=/!*^-]+$`)
)

// PlainSigns words Plain for messages.
const PlainSigns = "letters, digits and . _ ~ % + = / ! * ^ -"

// Plain reports whether a value has no sign that ends a setting, a quotation or a user's part in the usual connection strings.
func Plain(value string) bool { return plain.MatchString(value) }

// Escape percent-encodes all that has a meaning in any part of a URL.
func Escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// PlaceBetween returns the place of a value between two texts. Name is the variable or flag that gets the result, or "".
func PlaceBetween(name, before, after string) Place {
	scheme := strings.LastIndex(before, "://")
	switch {
	case pathStart.MatchString(before):
		return Target
	case scheme >= 0 && !strings.ContainsAny(before[scheme:], "; \t\n\"'"):
		return placeInURL(before[scheme+len("://"):], after)
	case userEnds.MatchString(after):
		return InText
	case afterUser.MatchString(before):
		return Target
	}
	key := lastKey.FindStringSubmatch(before)
	if key != nil {
		name = key[1]
	}
	switch {
	case Named(name), name == "-h", name == "-H":
		return Target
	case before == "" && after == "":
		return Whole
	}
	return InText
}

// placeInURL is given what stands between the :// and the value.
func placeInURL(before, after string) Place {
	inAuthority := !strings.ContainsAny(before, "/?#")
	key := lastKey.FindStringSubmatch(before)
	if inAuthority && !userEnds.MatchString(after) || !inAuthority && key != nil && Named(key[1]) {
		return Target
	}
	return InURL
}
