package wire

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// Header names, in Go's canonical spelling.
const (
	VersionHeader = "Mcp-Protocol-Version"
	SessionHeader = "Mcp-Session-Id"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
)

// A header's value is in base64 if it is between these two sentinels.
const (
	sentinelOpen  = "=?base64?"
	sentinelClose = "?="
)

// EncodeHeader spells a value for Mcp-Name or Mcp-Param-*: as it is where that is
// safe, and otherwise in base64 between the sentinels (MCP 2026-07-28, Streamable HTTP, "Value Encoding").
func EncodeHeader(value string) string {
	_, looksEncoded := betweenSentinels(value)
	if looksEncoded || strings.TrimSpace(value) != value || !printable(value) {
		return sentinelOpen + base64.StdEncoding.EncodeToString([]byte(value)) + sentinelClose
	}
	return value
}

// DecodeHeader undoes EncodeHeader.
func DecodeHeader(header string) (value string, ok bool) {
	encoded, found := betweenSentinels(header)
	if !found {
		return header, printable(strings.ReplaceAll(header, "\t", " "))
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil
}

func betweenSentinels(s string) (string, bool) {
	inner, opened := strings.CutPrefix(s, sentinelOpen)
	inner, closed := strings.CutSuffix(inner, sentinelClose)
	return inner, opened && closed
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// A Mirror is an argument that a schema's x-mcp-header copies into a header
// (MCP 2026-07-28, Streamable HTTP, "Custom Headers from Tool Parameters").
type Mirror struct {
	Path   []string
	Header string // in full, as Mcp-Param-Region
}

// Value returns the argument as a header's text, or false if it has none. The arguments must be well formed.
func (m Mirror) Value(args jsontext.Value) (string, bool) {
	v := m.argument(args)
	switch v.Kind() {
	case '"':
		return rawjson.Text(v), true
	case 't', 'f':
		return string(v), true
	case '0':
		return wholeNumber(string(v)), true
	}
	return "", false
}

func (m Mirror) argument(args jsontext.Value) jsontext.Value {
	value := rawjson.Checked(args)
	for _, name := range m.Path {
		value = value.Get(name)
	}
	return value.Raw()
}

// Check compares a request's header with the argument that it must mirror.
func (m Mirror) Check(h http.Header, args jsontext.Value) error {
	want, present := m.Value(args)
	sent := h.Values(m.Header)
	if !present && len(sent) == 0 {
		return nil
	}
	if present && len(sent) == 1 {
		got, ok := DecodeHeader(sent[0])
		if m.argument(args).Kind() == '0' {
			got = wholeNumber(got)
		}
		if ok && got == want {
			return nil
		}
	}
	argument := strings.Join(m.Path, ".")
	return fmt.Errorf("header mismatch: %s must be sent once and equal the argument %q, or be left out with it", m.Header, argument)
}

// wholeNumber spells 42.0 and 4.2e1 as 42, within the range that a float holds exactly.
func wholeNumber(text string) string {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return text
	}
	return strconv.FormatInt(int64(f), 10)
}
