package rawjson

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
)

// A reader reads in place from one text. It scans with jx, which is the faster on
// long strings and short messages. What is wrong with a text is put into words by jsontext.
type reader struct {
	jx.Decoder
	raw                  []byte
	maxDepth, maxMembers int
	// at is how far object has read, and members holds those of the objects that it is in.
	at      int
	members Object
	// refusal is our own objection to a text that may be well formed.
	refusal error
}

// keptMembers is the most that a pooled reader keeps room for.
const keptMembers = 256

var readers = sync.Pool{New: func() any { return new(reader) }}

func newReader(raw []byte) *reader {
	r := readers.Get().(*reader)
	r.raw = slices.Clip(raw)
	r.ResetBytes(r.raw)
	return r
}

func (r *reader) release() {
	clear(r.members)
	*r = reader{members: r.members[:0]}
	if cap(r.members) <= keptMembers {
		readers.Put(r)
	}
}

// value reads the next value as a slice of the text.
func (r *reader) value() (jsontext.Value, error) {
	r.Next() // past white space
	v, err := r.Raw()
	// The value is a slice of r.raw, so its capacity shows where it begins.
	r.at = len(r.raw) - cap(v) + len(v)
	return jsontext.Value(slices.Clip(v)), err
}

// refuse notes why the text is refused, since jx would wrap the error in words of its own.
func (r *reader) refuse(why error) error {
	r.refusal = why
	return why
}

// end returns what is wrong with the whole text, given how reading its value went.
func (r *reader) end(err error) error {
	if err == nil {
		// Only where nothing but white space is left is there no next element to look for.
		_, err = r.Elem()
		if errors.Is(err, io.EOF) {
			return nil
		}
		return errTrailing
	}
	if r.refusal != nil {
		return r.refusal
	}
	return cmp.Or(syntaxError(r.raw, jsontext.AllowInvalidUTF8(true)), err)
}

var errTrailing = errors.New("there is more text after the JSON value")

// syntaxError says where the first value in raw is malformed, if it is.
func syntaxError(raw []byte, opts ...jsontext.Options) error {
	return jsontext.NewDecoder(bytes.NewBuffer(raw), append(opts, jsontext.AllowDuplicateNames(true))...).SkipValue()
}
