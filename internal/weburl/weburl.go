// Package weburl answers two questions about an address that several layers must answer alike:
// what its origin is, and whether it names this machine. It goes by the text alone, and must not
// resolve a name or open a connection.
package weburl

import (
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Origin returns a URL's scheme, host and port in one spelling: the host is in lower case, and the
// scheme's default port is left out (RFC 6454, sections 4 and 6.2). Accounts are stored with this
// text, so it must not change.
func Origin(u *url.URL) string {
	host := LowerHost(u.Host)
	port := u.Port()
	if (u.Scheme == "https" && port == "443") || (u.Scheme == "http" && port == "80") {
		host = strings.TrimSuffix(host, ":"+port)
	}
	return u.Scheme + "://" + host
}

// LowerHost returns a host in lower case, unless that would name another host. The lower case of
// "İ" is "i", but in a domain name the two differ (Unicode Technical Standard 46, section 5).
func LowerHost(host string) string {
	lower := strings.ToLower(host)
	if utf8.RuneCountInString(host) == len(host) {
		return lower
	}
	// A name is mapped even where it has a fault, such as a port.
	asWritten, _ := idna.Lookup.ToUnicode(host)
	asLowered, _ := idna.Lookup.ToUnicode(lower)
	if asWritten != asLowered {
		return host
	}
	return lower
}

// SameOrigin reports whether two URLs have the same [Origin]. A nil URL shares its origin with none.
func SameOrigin(a, b *url.URL) bool {
	return a != nil && b != nil && Origin(a) == Origin(b)
}

// IsLoopback reports whether traffic to a host stays on this machine, so that it needs no TLS.
// That is so for localhost, for ::1 and for all of 127.0.0.0/8 (RFC 1122, section 3.2.1.3).
// The host has no port and no brackets, as [url.URL.Hostname] returns it.
func IsLoopback(host string) bool {
	if IsLocalhost(host) {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// IsLocalhost reports whether a host is localhost, in any letter case, or one of the two addresses
// that the name stands for. These are the hosts of a native app's redirect (RFC 8252, section 7.3).
//
// Use it instead of [IsLoopback] where one host is accepted in place of another. Another program
// can listen on 127.0.0.2 at the same port as a server on 127.0.0.1, so the two are not the same.
func IsLocalhost(host string) bool {
	return host == "127.0.0.1" || host == "::1" || strings.ToLower(host) == "localhost"
}
