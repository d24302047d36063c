package chain

import (
	"bytes"
	"crypto/hmac"
	"encoding/hex"
	"hash"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/seal"
)

const (
	// KindOpening is the kind of a chain's first record. It is stored, and never shown.
	KindOpening = "chain_opened"

	// A MAC is the first macSize bytes of an HMAC-SHA-256, in hexadecimal.
	macSize = 16
	macHex  = 2 * macSize
	// noMAC is the prev of a chain's first record.
	noMAC = "00000000000000000000000000000000"

	macTrailerSize = len(`,"mac":""}`) + macHex
	// TrailerSize is the length of prev and mac, which end every line.
	TrailerSize = len(`,"prev":""`) + macHex + macTrailerSize
)

// A Line is a stored record, split but not decoded. It is one line of JSON whose first and last
// members have a fixed order, so most lines can be sorted, skipped and checked without decoding:
//
//	{"seq":7,"time":"…"[,"of":5],"kind":"…",…,"prev":"…","mac":"…"}
//
// The mac covers all that precedes it, under a key that is the chain's alone. The prev is the mac of the
// record before. It is spelled out so that each line can be judged by itself, and damage to one does
// not cast doubt on the next.
type Line struct {
	Text []byte
	// Seq counts the chain's records from 1. It is zero if the line is malformed, and then only Text is set.
	Seq int64
	// Of is set in an outcome that is within reach of its call, and is that call's Seq.
	Of int64
	// Time is as AppendTime writes it.
	Time []byte
	// Fields are the members from kind to the one before prev, each after a comma.
	Fields []byte
}

// ParseLine splits a line that has no newline. The result shares text's memory.
func ParseLine(text []byte) Line {
	malformed := Line{Text: text}
	if len(text) < TrailerSize {
		return malformed
	}
	seq, rest := cutNumber(text[:len(text)-TrailerSize], `{"seq":`)
	rest, ok := bytes.CutPrefix(rest, []byte(`,"time":"`))
	if !ok || seq <= 0 || len(rest) <= len(timeLayout) {
		return malformed
	}
	of, fields := cutNumber(rest[len(timeLayout)+1:], `,"of":`)
	return Line{Text: text, Seq: seq, Of: of, Time: rest[:len(timeLayout)], Fields: fields}
}

// cutNumber returns the number after prefix and what follows it, or zero and b.
func cutNumber(b []byte, prefix string) (int64, []byte) {
	rest, ok := bytes.CutPrefix(b, []byte(prefix))
	end := bytes.IndexByte(rest, ',')
	if !ok || end < 0 {
		return 0, b
	}
	n, err := strconv.ParseInt(string(rest[:end]), 10, 64)
	if err != nil {
		return 0, b
	}
	return n, rest[end:]
}

// Is reports whether the record is of this kind.
func (ln Line) Is(kind string) bool {
	rest, ok := bytes.CutPrefix(ln.Fields, []byte(`,"kind":"`))
	return ok && len(rest) > len(kind) && string(rest[:len(kind)]) == kind && rest[len(kind)] == '"'
}

// MAC returns the line's own MAC. The line must be well formed.
func (ln Line) MAC() []byte { return ln.Text[len(ln.Text)-macTrailerSize+len(`,"mac":"`):][:macHex] }

// Prev returns what the line says was the MAC of the record before it. The line must be well formed.
func (ln Line) Prev() []byte { return ln.Text[len(ln.Text)-TrailerSize+len(`,"prev":"`):][:macHex] }

// StringAfter returns the value of the first string member in fields that begins with start, or "".
// It is several times faster than decoding the record.
//
// The start runs from the comma to the value's opening quote, as in `,"caller":"`, and so cannot occur within
// a string. It can occur within a call's arguments or an event's detail, which the caller must cut off first.
func StringAfter(fields []byte, start string) string {
	_, rest, _ := bytes.Cut(fields, []byte(start))
	text, _, _ := bytes.Cut(rest, []byte{'"'})
	if bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return string(text)
	}
	fromQuote := fields[len(fields)-len(rest)-1:]
	token, err := jsontext.NewDecoder(bytes.NewBuffer(fromQuote)).ReadToken()
	if err != nil {
		return ""
	}
	return token.String()
}

// A Signer makes and checks the MACs of one chain. It is for one goroutine.
type Signer struct {
	hash hash.Hash
	// These two are buffers that are reused.
	sum, trailer []byte
}

// NewSigner returns the signer of the chain with this id.
func NewSigner(key *seal.Key, chain string) *Signer {
	return &Signer{hash: key.MAC("audit chain " + chain)}
}

// appendMAC appends to b the end of the line that begins with signed.
func (s *Signer) appendMAC(b, signed []byte) []byte {
	s.hash.Reset()
	s.hash.Write(signed)
	s.sum = s.hash.Sum(s.sum[:0])
	b = append(b, `,"mac":"`...)
	b = hex.AppendEncode(b, s.sum[:macSize])
	return append(b, `"}`...)
}

// Signed reports whether a line is exactly as it was written to the signer's chain.
func (s *Signer) Signed(ln Line) bool {
	if ln.Seq == 0 {
		return false
	}
	end := len(ln.Text) - macTrailerSize
	s.trailer = s.appendMAC(s.trailer[:0], ln.Text[:end])
	return hmac.Equal(s.trailer, ln.Text[end:])
}
