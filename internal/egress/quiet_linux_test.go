package egress

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAPostNeverMeetsAConnectionThatWasClosedBeforeIt(t *testing.T) {
	var received atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "once" {
			received.Add(1)
		}
	}))
	defer server.Close()
	guard := New(Options{})
	defer guard.Close()
	client := guard.Client(Scope{Declared: []string{server.URL}})
	const posts = 500
	for range posts {
		resp, err := client.Post(server.URL, "text/plain", strings.NewReader("once"))
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		server.CloseClientConnections()
	}
	if received.Load() != posts {
		t.Errorf("the server received %d of %d", received.Load(), posts)
	}
}
