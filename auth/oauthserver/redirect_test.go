package oauthserver

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// FuzzRedirect holds the matcher against patterns that read a URI as a browser
// does, without net/url.
func FuzzRedirect(f *testing.F) {
	seeds := []string{
		"https://claude.ai/api/mcp/auth_callback",
		"cursor://anysphere.cursor-mcp/oauth/callback",
		"com.example.app:/cb",
		"http://localhost/cb",
		"http://127.0.0.1:33418/cb",
		"http://[::1]:80/cb",
		"HTTP://LOCALHOST:1/cb",
		"http://localhost:1/cb?",
		"http://localhost:1@evil.example/cb",
		`http://localhost\@evil.example/cb`,
		"http://localhost.evil.example/cb",
		"http://127.0.0.1:1.evil.example/cb",
		"http://localhost:1/cb#x",
		"http://localhost:1/x/../cb",
		"http://[localhost]/cb",
		"http://::1/cb",
		"http://local%68ost/cb",
		"http:localhost/cb",
		"http:/cb",
		"https:evil.example",
		"https://%D0%B0pp.example/",
		"//evil.example",
		"javascript://x/%0aalert(1)",
		" javascript:x",
		"java\tscript:x",
		"data:,x",
		"file:///x",
		"",
	}
	for _, a := range seeds {
		f.Add(a, a)
		f.Add("http://localhost/cb", a)
	}
	loopback := regexp.MustCompile(`^(?i:http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d*)?([/?].*)?$`)
	https := regexp.MustCompile(`^(?i:https)://[^/?@%]+([/?].*)?$`)
	app := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
	browsers := regexp.MustCompile(`^(?i:https?|javascript|vbscript|data|file|blob):`)

	f.Fuzz(func(t *testing.T, registered, requested string) {
		if !redirectMatches(registered, requested) {
			return
		}
		safe := loopback.MatchString(requested) || https.MatchString(requested) ||
			app.MatchString(requested) && !browsers.MatchString(requested)
		if !safe || strings.ContainsAny(requested, "#\\ \t\r\n") {
			t.Fatalf("%q is accepted", requested)
		}
		if registered == requested {
			return
		}
		want := loopback.FindStringSubmatch(registered)
		got := loopback.FindStringSubmatch(requested)
		if want == nil || got == nil || target(want[1]) != target(got[1]) {
			t.Fatalf("%q matches %q", requested, registered)
		}
	})
}

// target is a path and query as the app that is listening reads them.
func target(rest string) string {
	path, query, _ := strings.Cut(rest, "?")
	path, _ = url.PathUnescape(path)
	return "/" + strings.TrimPrefix(path, "/") + "?" + query
}
