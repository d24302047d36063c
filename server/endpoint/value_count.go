package endpoint

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// maxValues bounds the JSON values of a body outside its actions' arguments. Arguments are read
// in place, but the rest is decoded, and a small value then takes up to a hundred times its size.
const maxValues = 10_000

// mayHaveTooMany is a quick test that spares most bodies the exact count. Every value but the first comes
// after a comma, a bracket or a brace, so a body with few of those has few values.
func mayHaveTooMany(body []byte) bool {
	if len(body) <= maxValues {
		return false
	}
	return bytes.Count(body, []byte(","))+bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) >= maxValues
}

// A valueCount parses the messages of one body, and refuses them once they have more than maxValues together.
type valueCount struct {
	// needed is false where the body is known to be within the limit.
	needed bool
	values int
}

// parse counts a message's values, and reads it unless there are now too many.
func (c *valueCount) parse(text []byte) (*wire.Message, error) {
	if !c.needed {
		return wire.Parse(text)
	}
	if err := c.add(text, "params", "arguments"); err != nil {
		return nil, err
	}
	m, err := wire.Parse(text)
	// What was skipped above counts after all, unless it is an action's arguments.
	switch {
	case err != nil:
		return nil, err
	case m.Method != wire.CallTool:
		return m, c.add(m.Params.Get("arguments"))
	case builtinNamed(m.Params.Text("name")) != nil:
		return m, c.add(m.Params.Get("arguments"), "args")
	}
	return m, nil
}

// add counts the values of a text, except those within the member at a path.
func (c *valueCount) add(text []byte, except ...string) error {
	// A malformed text ends the count, and is refused when it is parsed.
	_ = c.walk(jsontext.NewDecoder(bytes.NewBuffer(text), rawjson.Lenient()), except)
	if c.values > maxValues {
		return fmt.Errorf("it has more than %d JSON values outside the arguments of an action", maxValues)
	}
	return nil
}

// walk counts the decoder's next value, and stops as soon as there are too many.
func (c *valueCount) walk(d *jsontext.Decoder, except []string) error {
	opening, err := d.ReadToken()
	if err != nil {
		return err
	}
	c.values++
	kind := opening.Kind()
	if kind != '{' && kind != '[' {
		return nil
	}
	for err == nil && c.values <= maxValues && d.PeekKind() != '}' && d.PeekKind() != ']' {
		if kind == '{' {
			err = c.walkMember(d, except)
		} else {
			err = c.walk(d, nil)
		}
	}
	if err == nil && c.values <= maxValues {
		_, err = d.ReadToken()
	}
	return err
}

// walkMember counts an object's next member. The one at the path except counts as a single value.
func (c *valueCount) walkMember(d *jsontext.Decoder, except []string) error {
	name, err := d.ReadToken()
	switch {
	case err != nil:
		return err
	case len(except) == 0 || name.String() != except[0]:
		return c.walk(d, nil)
	case len(except) > 1:
		return c.walk(d, except[1:])
	}
	c.values++
	return d.SkipValue()
}
