package oauthserver

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"gatehouse/internal/weburl"
)

const maxRedirectURI = 1024

// parseRedirect accepts a URI to which a code may be sent. It must be absolute and have no fragment (RFC 6749,
// section 3.1.2), and be https, http on loopback, or in an app's own scheme (RFC 8252, section 7).
// The text of an error can follow the word "because".
func parseRedirect(raw string) (*url.URL, error) {
	if len(raw) > maxRedirectURI {
		return nil, errors.New("it is too long")
	}
	// Browsers and net/url read these characters differently, and the host that
	// a person is shown must be the one that their browser goes to.
	if strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return nil, errors.New("it must be ASCII, with no spaces or backslashes")
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Scheme == "" || u.Opaque != "":
		return nil, errors.New("it must be an absolute URL")
	case strings.Contains(raw, "#"):
		return nil, errors.New("it must have no fragment")
	case u.User != nil:
		return nil, errors.New("it must have no user name or password")
	case strings.Contains(u.Host, "%") || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }):
		return nil, errors.New("its host must not be percent-encoded")
	}
	switch u.Scheme {
	case "https":
		if u.Hostname() == "" {
			return nil, errors.New("it has no host")
		}
	case "http":
		if !isPlainLocalhost(u) {
			return nil, errors.New("plain http is only for localhost, 127.0.0.1 and [::1]; use https")
		}
		if mayGetOurCookies(u.Path) {
			return nil, errors.New("its path is one that this server's cookies are sent to; use another, such as /callback")
		}
	case "javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "ftp", "ws", "wss", "intent":
		return nil, errors.New("its scheme does not lead to an app; use https, a loopback address or the app's own scheme")
	}
	return u, nil
}

// mayGetOurCookies reports whether a browser could send to that path the cookie with which a person consents and
// approves. Cookies ignore ports, so if this server is on localhost, any other program there would get it.
func mayGetOurCookies(urlPath string) bool {
	cookiePaths := []string{AuthorizePath + "/", "/approvals/", "/connect/", "/me/"}
	cleaned := path.Clean("/"+urlPath) + "/"
	isUnder := func(cookiePath string) bool { return strings.HasPrefix(cleaned, cookiePath) }
	return slices.ContainsFunc(cookiePaths, isUnder) || strings.Contains(urlPath, "..")
}

// isPlainLocalhost reports whether u is plain http to localhost, by any of its three names.
func isPlainLocalhost(u *url.URL) bool {
	return u.Scheme == "http" && weburl.IsLocalhost(u.Hostname())
}

// redirectMatches reports whether a client that registered one URI may be answered at another. They must be
// the same text, except on loopback. There an app takes whichever port is free (RFC 8252, section 7.3),
// and real clients also register one name for localhost and then use another.
func redirectMatches(registered, requested string) bool {
	want, err := parseRedirect(registered)
	if err != nil {
		return false
	}
	got, err := parseRedirect(requested)
	if err != nil {
		return false
	}
	if registered == requested {
		return true
	}
	return isPlainLocalhost(want) && isPlainLocalhost(got) && want.RequestURI() == got.RequestURI()
}
