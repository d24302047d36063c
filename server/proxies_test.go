package server_test

import (
	"net/http"
	"testing"

	"gatehouse/server"
)

func TestClientAddr(t *testing.T) {
	proxies, err := server.ParseProxies([]string{"127.0.0.1", " 10.0.0.0/24", "::1"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:5", []string{"192.0.2.2"}, "192.0.2.1"},
		{"127.0.0.1:5", nil, "127.0.0.1"},
		{"127.0.0.1:5", []string{"192.0.2.9, 192.0.2.2"}, "192.0.2.2"},
		{"[::1]:5", []string{"192.0.2.9", "192.0.2.2:80,10.0.0.7"}, "192.0.2.2"},
		{"[::ffff:127.0.0.1]:5", []string{"[2001:db8::1]:80"}, "2001:db8::1"},
		{"127.0.0.1:5", []string{"192.0.2.9, unknown"}, "127.0.0.1"},
		{"127.0.0.1:5", []string{"10.0.0.7"}, "10.0.0.7"},
	} {
		got := proxies.ClientAddr(
			&http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}},
		)
		if got.String() != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	for _, bad := range []string{"proxy.example.com", "10.0.0.0/33", "0.0.0.0/0", "::/0", ""} {
		if _, err := server.ParseProxies([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
