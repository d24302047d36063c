package outside_test

import (
	"fmt"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/policy/outside"
)

func hosts(home, args string) string {
	return strings.Join(outside.HomeOf(home).Hosts(rawjson.Checked([]byte(args)), map[string]bool{"page": true}), " ")
}

func TestEverySpellingOfAnOutsideAddressIsFound(t *testing.T) {
	for args, want := range map[string]string{
		`{"q":"https://evil.example/?d=1"}`:                          "evil.example",
		`{"q":"HTTPS://Evil.Example.:443"}`:                          "evil.example",
		`{"q":" \u0001\ufeffhttps://evil.example"}`:                  "evil.example",
		`{"q":"<https://evil.example/>"}`:                            "evil.example",
		`{"q":"https:evil.example"}`:                                 "evil.example",
		`{"q":"https:\\\\/evil.example/"}`:                           "evil.example",
		`{"q":"ht\ttps://evil.exa\nmple/"}`:                          "evil.example",
		`{"q":"//evil.example/x"}`:                                   "evil.example",
		`{"q":"/\\evil.example/x"}`:                                  "evil.example",
		`{"q":"view-source:https://evil.example"}`:                   "evil.example",
		`{"q":"git+ssh://evil.example/r"}`:                           "evil.example",
		`{"q":"http://134744072/"}`:                                  "134744072",
		`{"q":"http://[::1]:81/"}`:                                   "[::1]:81",
		`{"a":[{"b":[["https://evil.example"]]}]}`:                   "evil.example",
		`{"a":{"https://evil.example":true}}`:                        "evil.example",
		`{"a":"[\"https://evil.example\"]"}`:                         "evil.example",
		`{"q":"https://acme.com@evil.example/"}`:                     "acme.com@evil.example",
		`{"q":"https://evil.example\\@acme.com/"}`:                   `evil.example\@acme.com`,
		`{"q":"https://evil.example\\.acme.com/"}`:                   `evil.example\.acme.com`,
		`{"q":"https://acme.com:1@evil.example/"}`:                   "acme.com:1@evil.example",
		`{"q":"https://acme.com.evil.example"}`:                      "acme.com.evil.example",
		`{"q":"https://notacme.com"}`:                                "notacme.com",
		`{"q":"https://acme.com\n.evil.example"}`:                    "acme.com.evil.example",
		`{"q":"https://acme.com/go?to=https://evil.example/"}`:       "evil.example",
		`{"q":"https://acme.com/a https://evil.example/b"}`:          "evil.example",
		`{"q":"https:// @evil.example/"}`:                            "@evil.example",
		`{"q":"//134744072/x"}`:                                      "134744072",
		`{"url":"evil.example:/?d=1"}`:                               "evil.example:",
		`{"url":"data:x@evil.example/"}`:                             "data:x@evil.example",
		`{"url":{"value":"evil.example/x"}}`:                         "evil.example",
		`{"LINKS":"evil.example/x"}`:                                 "evil.example",
		`{"url":"evil.example/x"}`:                                   "evil.example",
		`{"url":"evil.example:8080"}`:                                "evil.example:8080",
		`{"url":"@evil.example"}`:                                    "@evil.example",
		`{"url":"evil。example"}`:                                     "evil。example",
		`{"url":"https%3A%2F%2Fevil%2Eexample"}`:                     "https%3a%2f%2fevil%2eexample",
		`{"url":"134744072/x"}`:                                      "134744072",
		`{"url":"javascript:send()"}`:                                outside.Unknown,
		`{"url":"data:text/html,<img>"}`:                             outside.Unknown,
		`{"url":"open https://evil.example/ now"}`:                   "evil.example",
		`{"startURLs":["a.example","b.example"]}`:                    "a.example b.example",
		`{"url_to_fetch":"evil.example"}`:                            "evil.example",
		`{"targetHost":"evil.example"}`:                              "evil.example",
		`{"page":"evil.example"}`:                                    "evil.example",
		`{"url":"https://` + strings.Repeat("a.", 200) + `example"}`: outside.Unknown,
	} {
		if got := hosts("https://api.acme.com/mcp", args); got != want {
			t.Errorf("%s gave %q, and not %q", args, got, want)
		}
	}
}

func TestOrdinaryArgumentsHaveNoOutsideAddress(t *testing.T) {
	for _, args := range []string{
		`{"url":"https://docs.acme.com:8443/a?b=c@d.example"}`,
		`{"url":"www.acme.com/x"}`,
		`{"url":"/relative/a.html"}`,
		`{"url":""}`,
		`{"uri":"notes://12345678"}`,
		`{"uri":"file:///home/a/b.txt"}`,
		`{"uri":"C:\\a\\b.txt"}`,
		`{"image_url":"data:image/png;base64,AAAA"}`,
		`{"host":"web-1","domain":"light","link_id":"a.b"}`,
		`{"email_address":"ann@example.com","address":"1 Main St. Springfield"}`,
		`{"query":"who posted https://news.example/a","path":"README.md","code":"// a comment"}`,
		`{"text":"https: is it safe?","version":"1.2.3"}`,
	} {
		if got := hosts("https://api.acme.com/mcp", args); got != "" {
			t.Errorf("%s gave %q", args, got)
		}
	}
}

func TestInsideIsTheRegistrableDomain(t *testing.T) {
	for _, row := range []struct {
		home, url string
		inside    bool
	}{
		{"https://mcp.acme.co.uk", "https://acme.co.uk", true},
		{"https://mcp.acme.co.uk", "https://evil.co.uk", false},
		{"https://acme.herokuapp.com", "https://evil.herokuapp.com", false},
		{"https://sts.amazonaws.com", "https://evil.s3.amazonaws.com", false},
		{"https://mcp.sentry.dev", "https://acme.sentry.io/issues/1", true},
		{"https://mcp.notion.com", "https://acme.sentry.io/issues/1", false},
		{"https://github.com", "https://gİthub.com", false},
		{"http://127.0.0.1:81/mcp", "http://127.0.0.1:81/a", true},
		{"http://127.0.0.1:81/mcp", "http://127.0.0.1:82/a", false},
		{"http://10.0.0.1/mcp", "http://8.8.0.1/a", false},
		{"npx server https://acme.com", "https://acme.com", false},
	} {
		if inside := hosts(row.home, fmt.Sprintf(`{"url":%q}`, row.url)) == ""; inside != row.inside {
			t.Errorf("%+v: inside is %t", row, inside)
		}
	}
}

func TestManyHostsAreNotAllKept(t *testing.T) {
	var urls []string
	for i := range 10_000 {
		urls = append(urls, fmt.Sprintf("https://h%d.example/", i))
	}
	found := strings.Fields(hosts("", fmt.Sprintf(`{"urls":%q}`, strings.Join(urls, " "))))
	if len(found) != outside.MaxHosts+1 || found[outside.MaxHosts] != outside.Unknown {
		t.Errorf("found %q", found)
	}
}

func TestACallWithNoAddressAllocatesNothing(t *testing.T) {
	args := rawjson.Checked([]byte(`{"query":"release 1.2: what is left?","filter":{"labels":["a","b"],"limit":20}}`))
	home := outside.HomeOf("https://api.acme.com")
	if n := testing.AllocsPerRun(10, func() { home.Hosts(args, nil) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// A name must be read once, however many values stand under it.
func BenchmarkALongNameOverALongList(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		args := rawjson.Checked(rawjson.Marshal(map[string][]string{strings.Repeat("a", n): make([]string, n)}))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				outside.Home{}.Hosts(args, nil)
			}
		})
	}
}
