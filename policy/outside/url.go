package outside

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file reads URLs as loosely as browsers do (WHATWG URL Standard, section 4.4), since whatever they open can leak.

// maxHost is longer than any host with its port (RFC 1035, section 2.3.4).
const maxHost = 300

// slashes are alike in a web address, and dots are alike in a host (UTS 46, section 2.3).
const (
	slashes = `/\`
	dots    = ".。．｡"
)

// isWrapping reports whether a character may stand before an address without being part of it.
func isWrapping(r rune) bool {
	return r <= ' ' || strings.ContainsRune(`<"'(`, r) || r >= utf8.RuneSelf && !unicode.IsGraphic(r) || unicode.IsSpace(r)
}

func isLineBreak(r rune) bool { return r == '\t' || r == '\n' || r == '\r' }

// withoutLineBreaks drops the tabs and line breaks that a browser ignores anywhere in a URL.
func withoutLineBreaks(text string) string {
	return strings.Map(func(r rune) rune {
		if isLineBreak(r) {
			return -1
		}
		return r
	}, text)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isDigit(r) })
}

// isPlainName reports whether a host has only what every program reads alike.
func isPlainName(host string) bool {
	return !strings.ContainsFunc(host, func(r rune) bool { return !isLetter(r) && !isDigit(r) && r != '.' && r != '-' && r != '_' })
}

// endsScheme reports whether a character cannot be part of a scheme.
func endsScheme(r rune) bool {
	return !isLetter(r) && !isDigit(r) && r != '+' && r != '-' && r != '.' && !isLineBreak(r)
}

// cutScheme returns a text's scheme and what follows its colon. The scheme is "" if there is none.
func cutScheme(text string) (scheme, rest string) {
	end := strings.IndexFunc(text, endsScheme)
	if end <= 0 || text[end] != ':' {
		return "", text
	}
	return withoutLineBreaks(text[:end]), text[end+1:]
}

// schemeStart returns where the scheme that a text ends with begins.
func schemeStart(text string) int { return len(strings.TrimRightFunc(text, isLetter)) }

func isOneOf(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(other string) bool { return strings.EqualFold(word, other) })
}

// isWebScheme reports whether a browser takes what follows the scheme for a host, with any number of slashes or none.
func isWebScheme(scheme string) bool { return isOneOf(scheme, "http", "https", "ws", "wss", "ftp") }

// hostOfURL returns the host of the URL that a text starts with, and reports whether it starts with one.
func hostOfURL(text string) (host string, isURL bool) {
	scheme, rest := cutScheme(text)
	for isOneOf(scheme, "view-source", "blob", "jar", "filesystem") { // Each of these opens the URL that follows it.
		scheme, rest = cutScheme(rest)
	}
	authority := strings.TrimLeftFunc(rest, func(r rune) bool { return strings.ContainsRune(slashes, r) || isLineBreak(r) })
	slashCount := len(withoutLineBreaks(rest[:len(rest)-len(authority)]))
	switch {
	case authority == "", authority[0] == ' ' && !strings.Contains(hostAt(authority), "@") && hostAt(authority) != Unknown:
		return "", false // A space may stand in a user's name, but not in a host.
	case isWebScheme(scheme):
		host = hostAt(authority)
		return host, host != ""
	case slashCount == 2, slashCount > 2 && scheme == "":
		// Many servers name their own things this way, as in notes://7. Only a name with a dot can be someone else's.
		host = hostAt(authority)
		return host, hasSeveralLabels(host) || scheme == "" && looksLikeHost(host)
	}
	return "", false
}

// hostAt returns the host that a text starts with. It keeps any user and unusual port, so that two results are equal only for one host.
func hostAt(text string) string {
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		text = text[:end]
	}
	if len(text) > maxHost {
		return Unknown
	}
	text = strings.TrimSpace(withoutLineBreaks(text))
	for _, usual := range []string{":443", ":80", "."} {
		text = strings.TrimSuffix(text, usual)
	}
	// Only ASCII is put in lower case. Unicode's rules would make the host "gİthub.com" pass for "github.com".
	return strings.Map(func(r rune) rune {
		if isLetter(r) {
			return unicode.ToLower(r)
		}
		return r
	}, text)
}

// hasSeveralLabels reports whether a host could be a name on the internet or an IP address, however it is encoded.
func hasSeveralLabels(host string) bool {
	return host == Unknown || strings.ContainsAny(strings.Trim(host, dots), dots+"%[")
}

// looksLikeHost is hasSeveralLabels for a word that stands alone, which may also be an IPv4 address written as one number.
func looksLikeHost(host string) bool {
	const fewestDigits = 8 // A shorter number is within 0.0.0.0/8, which leads nowhere.
	name, _, _ := strings.Cut(host, ":")
	isNumber := isDigits(name) || strings.HasPrefix(name, "0x")
	return hasSeveralLabels(host) || isNumber && len(name) >= fewestDigits
}

// hasScheme reports whether a word is a whole URL, inline data or a Windows path. A host with a port also has a colon, and is neither.
func hasScheme(word string) bool {
	scheme, rest := cutScheme(word)
	if isWebScheme(scheme) {
		return true
	}
	beforePath := hostAt(word)
	mayBeHost := looksLikeHost(scheme) || strings.Contains(beforePath, "@")
	return !mayBeHost && (isOneOf(scheme, "data") || scheme != "" && strings.IndexAny(rest, slashes) == 0)
}

// runsCode reports whether a browser that opens this address runs what it holds, which can then send data anywhere.
func runsCode(text string) bool {
	scheme, rest := cutScheme(text)
	mediaType, _, _ := strings.Cut(rest, ",")
	return isOneOf(scheme, "javascript") || isOneOf(scheme, "data") && strings.Contains(strings.ToLower(mediaType), "ml")
}
