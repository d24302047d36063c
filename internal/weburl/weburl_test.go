package weburl

import (
	"net/url"
	"testing"
)

func TestWhichHostsAreThisMachine(t *testing.T) {
	for _, tc := range []struct {
		hosts               []string
		loopback, localhost bool
	}{
		{hosts: []string{"localhost", "LOCALHOST", "LocalHost", "127.0.0.1", "::1"}, loopback: true, localhost: true},
		{hosts: []string{"127.0.0.2", "127.255.255.254", "::ffff:127.0.0.1", "0:0:0:0:0:0:0:1"}, loopback: true},
		// A resolver decides what these mean.
		{hosts: []string{"localhost.", "app.localhost", "localhost.example.com", "127.0.0.1.example.com", "localhoſt"}},
		// Programs disagree on these.
		{hosts: []string{"127.1", "0x7f.0.0.1", "2130706433", "127.0.0.01"}},
		{hosts: []string{"", "0.0.0.0", "::", "10.0.0.1", "128.0.0.1", "[::1]", "localhost:80"}},
	} {
		for _, host := range tc.hosts {
			if got := IsLoopback(host); got != tc.loopback {
				t.Errorf("IsLoopback(%q) = %v", host, got)
			}
			if got := IsLocalhost(host); got != tc.localhost {
				t.Errorf("IsLocalhost(%q) = %v", host, got)
			}
		}
	}
}

func TestOrigins(t *testing.T) {
	base := &url.URL{Scheme: "https", Host: "api.example.com", Path: "/v1"}
	for address, want := range map[string]string{
		"https://api.example.com":               "https://api.example.com",
		"HTTPS://u:p@API.example.com:443/a?b#c": "https://api.example.com",
		"https://api.example.com:8443":          "https://api.example.com:8443",
		"https://api.example.com:80":            "https://api.example.com:80",
		"https://api.example.com.":              "https://api.example.com.",
		"http://api.example.com:80":             "http://api.example.com",
		"http://api.example.com:443":            "http://api.example.com:443",
		"https://apİ.example.com:8":             "https://apİ.example.com:8",
		"https://BÜCHER.example:8":              "https://bücher.example:8",
		"http://[::1]:80":                       "http://[::1]",
	} {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if got := Origin(u); got != want {
			t.Errorf("Origin(%s) = %s, want %s", address, got, want)
		}
		if got := SameOrigin(u, base); got != (want == "https://api.example.com") {
			t.Errorf("SameOrigin(%s, %s) = %v", address, base, got)
		}
	}
	if SameOrigin(base, nil) || SameOrigin(nil, nil) {
		t.Error("a nil URL has an origin")
	}
}
