package gatewaytest

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"gatehouse/internal/testenv"
)

// A Tap collects a streamed reply as it arrives.
type Tap struct {
	t     T
	text  testenv.Buffer
	ended atomic.Bool
}

// NewTap sends a request, and returns once the reply's headers have come.
func NewTap(t T, req *http.Request) *Tap {
	t.Helper()
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // the reader below closes it
	Check(t, err)
	tap := &Tap{t: t}
	go func() {
		defer tap.ended.Store(true)
		defer resp.Body.Close()
		_, _ = io.Copy(&tap.text, resp.Body) // a stream that breaks has ended too
	}()
	return tap
}

// Text returns what has arrived so far.
func (tap *Tap) Text() string { return tap.text.String() }

// Shows waits until part has arrived.
func (tap *Tap) Shows(part string) {
	tap.t.Helper()
	Eventually(tap.t, "the stream to show "+part, func() bool { return strings.Contains(tap.Text(), part) })
}

// Ends waits until the stream has ended.
func (tap *Tap) Ends() {
	tap.t.Helper()
	Eventually(tap.t, "the stream to end", tap.ended.Load)
}
