package chain

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/mask"
)

const (
	// MaxText is how many bytes of any one string a record keeps.
	MaxText = 1024

	// timeLayout has a fixed width, so times in UTC sort as text.
	timeLayout = "2006-01-02T15:04:05.000000Z"
)

// AppendTime appends a time as records spell it, without quotes.
func AppendTime(b []byte, t time.Time) []byte { return t.UTC().AppendFormat(b, timeLayout) }

// AppendString appends s as records spell it: clipped, and as a JSON string.
func AppendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, Clip(s)) // It fails only on invalid UTF-8, which Clip has replaced.
	return b
}

// Clip returns s as valid UTF-8 of at most MaxText bytes.
func Clip(s string) string {
	valid := strings.ToValidUTF8(s[:min(len(s), MaxText)], "\uFFFD")
	if len(s) <= MaxText && len(valid) <= MaxText {
		return valid
	}
	return strings.ToValidUTF8(valid[:min(len(valid), MaxText-len(mask.CutMark))], "") + mask.CutMark
}
