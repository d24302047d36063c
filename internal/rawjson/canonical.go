package rawjson

import (
	"bufio"
	stdjson "encoding/json"
	"io"
	"strings"
)

// Canonical is the text of a decoded value with its keys sorted and its numbers as written.
func Canonical(decoded any) ([]byte, error) { return stdjson.Marshal(decoded) }

// WriteCanonical writes what Canonical makes of the decoded value, without holding either.
// Stored digests are made from this text, so it must never change.
func (n Node) WriteCanonical(w io.Writer) error {
	c := canonicalWriter{out: bufio.NewWriterSize(w, 512)}
	c.value(n)
	return c.out.Flush()
}

// A canonicalWriter leaves errors to its buffer, which keeps the first.
type canonicalWriter struct {
	out *bufio.Writer
	// spare has slices that earlier objects sorted their members in.
	spare [][]Named
}

func (c *canonicalWriter) write(text string) { _, _ = c.out.WriteString(text) }

func (c *canonicalWriter) value(n Node) {
	switch n.Kind() {
	case '{':
		c.object(n)
	case '[':
		c.write("[")
		for i, element := range n.Elements() {
			if i > 0 {
				c.write(",")
			}
			c.value(element)
		}
		c.write("]")
	case '"':
		c.text(n.Text())
	default:
		c.write(n.Text())
	}
}

func (c *canonicalWriter) object(n Node) {
	var members []Named
	if len(c.spare) > 0 {
		members = c.spare[len(c.spare)-1]
		c.spare = c.spare[:len(c.spare)-1]
	}
	members = n.sortMembersIn(members)
	c.write("{")
	for i, m := range members {
		if i > 0 {
			c.write(",")
		}
		c.text(m.Name)
		c.write(":")
		c.value(m.Value)
	}
	c.write("}")
	c.spare = append(c.spare, members)
}

// text writes a string with the escapes that encoding/json chooses.
func (c *canonicalWriter) text(text string) {
	const hex = "0123456789abcdef"
	c.write(`"`)
	done := 0
	for at, r := range text {
		endsLine := r == '\u2028' || r == '\u2029'
		if r >= ' ' && r != '"' && r != '\\' && r != '<' && r != '>' && r != '&' && !endsLine {
			continue
		}
		c.write(text[done:at])
		done = at + len(string(r))
		c.write(`\`)
		short := strings.IndexRune("\"\\\b\f\n\r\t", r)
		if short >= 0 {
			c.write(`"\bfnrt`[short : short+1])
			continue
		}
		c.write("u")
		for shift := 12; shift >= 0; shift -= 4 {
			digit := r >> shift & 15
			c.write(hex[digit : digit+1])
		}
	}
	c.write(text[done:])
	c.write(`"`)
}
