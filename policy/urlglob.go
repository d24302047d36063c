package policy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var urlShape = regexp.MustCompile(`^([a-z*][a-z0-9+.*-]*)://([^/?#]*)((?s).*)$`)

// urlGlob matches a URL part by part, so that a star in the host stays inside the host.
type urlGlob struct {
	scheme, host, rest glob
	hasHost, hasUser   bool
	// open is set when the glob ends with a star in its host. Its author may have meant that
	// to cover a path as well, so the glob is unsure of any path on a matching host.
	open bool
}

// newURLGlob returns nil unless the folded glob is a URL that says something of its host or path.
func newURLGlob(text string) *urlGlob {
	parts := urlShape.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "*" {
		return nil
	}
	scheme := parts[1]
	host := parts[2]
	rest := parts[3]
	return &urlGlob{
		scheme:  newGlob(scheme),
		host:    newGlob(host),
		rest:    newGlob(rooted(rest)),
		hasHost: host != "",
		hasUser: strings.Contains(host, "@"),
		open:    rest == "" && strings.HasSuffix(host, "*"),
	}
}

// judge says whether a folded text is a URL that matches. It is unsure where URL parsers disagree, and where
// the text may lead to a matching place by another spelling: with a user, a port, a final dot or an unclean
// path.
func (g *urlGlob) judge(text string) outcome {
	scheme, rest, found := strings.Cut(text, ":")
	if !found || strings.ContainsAny(scheme, `/\?#`) || !g.scheme.match(scheme) {
		return no
	}
	rest, slashes := strings.CutPrefix(rest, "//")
	authority := rest
	end := strings.IndexAny(rest, "/?#") // RFC 3986, section 3.2
	if end >= 0 {
		authority = rest[:end]
	}
	rest = rooted(rest[len(authority):])
	u, err := url.Parse("//" + authority)
	if err != nil || !slashes || (authority == "" && g.hasHost) {
		return unsure
	}
	exactHost := (u.User != nil) == g.hasUser && g.host.match(authority)
	if exactHost && g.rest.match(rest) {
		return yes
	}
	sameHost := exactHost || g.host.match(u.Host) || g.host.match(strings.TrimSuffix(u.Hostname(), "."))
	path := withoutQuery(rest)
	if sameHost && (g.open || g.rest.match(rest) || g.rest.match(path) || slices.ContainsFunc(cleanedForms(path), g.rest.match)) {
		return unsure
	}
	return no
}

// rooted gives a URL with no path the path /, which means the same (RFC 3986, section 6.2.3).
func rooted(rest string) string {
	if strings.HasPrefix(rest, "/") {
		return rest
	}
	return "/" + rest
}

func withoutQuery(rest string) string {
	end := strings.IndexAny(rest, "?#")
	if end >= 0 {
		return rest[:end]
	}
	return rest
}
