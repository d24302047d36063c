package wire_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"gatehouse/internal/wire"
)

func TestEvents(t *testing.T) {
	long := strings.Repeat("x", 100)
	stream := ": hello\n\nid: 1\nretry: 250\ndata:\n\nevent: endpoint\r\ndata: /a\r\n\r\nunknown: field\ndata:one\ndata:  two\n\ndata: " + long + "\n\ndata: last"
	events := &wire.Events{Source: bufio.NewReaderSize(iotest.OneByteReader(strings.NewReader(stream)), 16), Limit: 200}
	var got []string
	for {
		name, data, err := events.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, name+"|"+string(data))
	}
	if diff := cmp.Diff([]string{"endpoint|/a", "|one\n two", "|" + long, "|last"}, got); diff != "" {
		t.Error(diff)
	}
	if events.LastID != "1" || events.Retry != 250*time.Millisecond {
		t.Errorf("id %q, retry %v", events.LastID, events.Retry)
	}
}

func TestEventsAreBounded(t *testing.T) {
	for stream, want := range map[string]error{
		"data: " + strings.Repeat("x", 300):  wire.ErrTooLarge,
		strings.Repeat("data: xxxxxx\n", 50): wire.ErrTooLarge,
		strings.Repeat(": ping\n\n", 500):    wire.ErrEndless,
	} {
		events := &wire.Events{Source: bufio.NewReader(strings.NewReader(stream)), Limit: 200, Budget: 2000}
		if _, _, err := events.Next(); !errors.Is(err, want) {
			t.Errorf("%.20q: got %v, want %v", stream, err, want)
		}
	}
}

func TestHeaderValues(t *testing.T) {
	for value, want := range map[string]string{
		"us-west1": "us-west1", "": "", "Hello, 世界": "=?base64?SGVsbG8sIOS4lueVjA==?=", " padded ": "=?base64?IHBhZGRlZCA=?=",
		"line1\nline2": "=?base64?bGluZTEKbGluZTI=?=", "=?base64?literal?=": "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=",
	} {
		back, ok := wire.DecodeHeader(wire.EncodeHeader(value))
		if got := wire.EncodeHeader(value); got != want || !ok || back != value {
			t.Errorf("%q is sent as %q and read as %q", value, got, back)
		}
	}
}

func TestMirrorCheck(t *testing.T) {
	m := wire.Mirror{Path: []string{"a", "b"}, Header: "Mcp-Param-B"}
	for _, c := range []struct {
		args string
		sent []string
		ok   bool
	}{
		{`{"a":{"b":"x"}}`, []string{"x"}, true},
		{`{"a":{"b":42}}`, []string{"42.0"}, true},
		{`{"a":{"b":null}}`, nil, true},
		{`{"a":{"b":"42"}}`, []string{"42.0"}, false},
		{`{"a":{"b":9007199254740993}}`, []string{"9007199254740992"}, false},
		{`{"a":{"b":"x"}}`, nil, false},
		{`{"a":{"b":"x"}}`, []string{"x", "x"}, false},
		{`{}`, []string{"x"}, false},
	} {
		if err := m.Check(http.Header{m.Header: c.sent}, []byte(c.args)); (err == nil) != c.ok {
			t.Errorf("%s with %q: %v", c.args, c.sent, err)
		}
	}
}

func TestPartsAreTheMessage(t *testing.T) {
	for size, parts := range map[int]int{10: 1, 100_000: 3} {
		args := `{"a":"` + strings.Repeat("x", size) + `"}`
		m, err := wire.Parse(
			[]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"n","arguments":` + args + `,"_meta":{"k":1}}}`),
		)
		if err != nil {
			t.Fatal(err)
		}
		again, err := wire.Parse(bytes.Join(m.Parts(), nil))
		if err != nil || len(m.Parts()) != parts || len(again.Params) != 3 || string(again.Params.Get("arguments")) != args ||
			string(again.Params.Get("_meta")) != `{"k":1}` {
			t.Errorf("with %d bytes: %.200q, %v", size, m.Parts(), err)
		}
	}
}

// A message that is read, written and read again is the same message.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":9007199254740993},"_meta":{"k":1}}}`,
		`{"result":{},"id":"x","jsonrpc":"2.0"}`, `{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"m","data":[1]}}`,
		`{"jsonrpc":"2.0","method":"a","method":"b"}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := wire.Parse(text)
		if err != nil || !utf8.Valid(text) {
			return
		}
		once := m.Append(nil)
		again, err := wire.Parse(once)
		if err != nil || string(again.Append(nil)) != string(once) {
			t.Fatalf("%s became %s: %v", text, once, err)
		}
	})
}
