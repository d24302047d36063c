package guardrail

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/url"
	"slices"
	"strings"
)

// maxSearchedPrefix is how much of a long credential is looked for, so that it is found even in a text that
// was cut short.
const maxSearchedPrefix = 64

// A spelling is one encoding of a credential: how it starts, and its whole length.
type spelling struct {
	start  string
	length int
}

// NewFinder returns a Finder that also knows these credentials, in their usual encodings.
// The password of one that is a URL is known by itself too.
func NewFinder(credentials ...string) *Finder {
	f := new(Finder)
	for _, credential := range credentials {
		f.addCredential(credential)
		findURLPasswords(credential, func(start, end int) {
			password := credential[start:end]
			f.addCredential(password)
			if plain, err := url.PathUnescape(password); err == nil {
				f.addCredential(plain)
			}
		})
	}
	return f
}

// JoinFinders returns a Finder that knows the credentials of them all.
func JoinFinders(finders ...*Finder) *Finder {
	joined := new(Finder)
	for _, f := range finders {
		joined.credentials = append(joined.credentials, f.credentials...)
	}
	return joined
}

// addCredential adds a credential's spellings. It leaves out JSON and percent escapes, which are undone in the
// text instead.
func (f *Finder) addCredential(credential string) {
	if len(credential) < shortestSecret {
		return
	}
	inHex := hex.EncodeToString([]byte(credential))
	texts := []string{credential, url.QueryEscape(credential), html.EscapeString(credential), inHex, strings.ToUpper(inHex)}
	// Within longer base64, a credential has three spellings, by where it begins in a group of three bytes.
	for offset := range 3 {
		shifted := append(make([]byte, offset), credential...)
		first := (8*offset + 5) / 6
		end := 8 * len(shifted) / 6
		texts = append(texts, base64.StdEncoding.EncodeToString(shifted)[first:end])
		texts = append(texts, base64.URLEncoding.EncodeToString(shifted)[first:end])
	}
	for _, text := range texts {
		s := spelling{start: text[:min(len(text), maxSearchedPrefix)], length: len(text)}
		if !slices.Contains(f.credentials, s) {
			f.credentials = append(f.credentials, s)
		}
	}
}

// find reports the credential's whole length from wherever its start is found. If it reported only as much as
// matches, a caller could read a credential out of their own records, one guess at a time.
func (s spelling) find(text string, found func(start, end int)) {
	for at := 0; len(text)-at >= len(s.start); {
		n := strings.Index(text[at:], s.start)
		if n < 0 {
			return
		}
		start := at + n
		at = min(start+s.length, len(text))
		found(start, at)
	}
}
