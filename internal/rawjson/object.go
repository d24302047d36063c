// Package rawjson takes JSON apart and puts it together again without
// re-encoding the values inside, so that digits, key order and unknown fields
// survive. It must not know of MCP.
//
// There are two ways to read. [Split] gives an [Object], the list of one object's members, which suits a
// message's envelope. [Parse] gives a [Node], which walks a text in place to any depth, and suits what a
// caller sends, since it takes almost no memory beside the text.
package rawjson

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Member is one name and value of an object.
type Member struct {
	Name  string
	Value jsontext.Value
	// Inner holds the value's own members, where Split was asked for them.
	Inner Object
}

// An Object is a JSON object's members in their order. Its names and values
// point into the text that it was split from, which must not change.
type Object []Member

// Get returns the value of the named member, or nil.
func (o Object) Get(name string) jsontext.Value {
	i := o.index(name)
	if i >= 0 {
		return o[i].Value
	}
	return nil
}

// Object returns the members of the named member, or none if it is not an object.
func (o Object) Object(name string) Object {
	i := o.index(name)
	switch {
	case i < 0:
		return nil
	case o[i].Inner != nil:
		return o[i].Inner
	}
	return Fields(o[i].Value)
}

// Text returns the named member if it is a string, and "" otherwise.
func (o Object) Text(name string) string { return Text(o.Get(name)) }

// True reports whether the named member is the literal true.
func (o Object) True(name string) bool { return o.Get(name).Kind() == 't' }

// With returns a copy in which the named member has the value.
func (o Object) With(name string, value jsontext.Value) Object {
	out := append(make(Object, 0, len(o)+1), o...)
	i := o.index(name)
	if i >= 0 {
		out[i] = Member{Name: name, Value: value}
		return out
	}
	return append(out, Member{Name: name, Value: value})
}

// Without returns the object less the named members.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Size is about how many bytes Append adds.
func (o Object) Size() int {
	n := 2
	for _, m := range o {
		n += len(m.Name) + len(m.Value) + 4
	}
	return n
}

// Append adds the object's text to dst.
func (o Object) Append(dst []byte) []byte {
	dst = append(slices.Grow(dst, o.Size()), '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendString(dst, m.Name)
		dst = append(dst, ':')
		dst = append(dst, m.Value...)
	}
	return append(dst, '}')
}

// JSON is the object's text.
func (o Object) JSON() jsontext.Value { return o.Append(nil) }

func (o Object) index(name string) int {
	for i := range o {
		if o[i].Name == name {
			return i
		}
	}
	return -1
}

// Array joins values into a JSON array.
func Array(values ...jsontext.Value) jsontext.Value {
	size := 2
	for _, v := range values {
		size += len(v) + 1
	}
	out := append(make([]byte, 0, size), '[')
	for i, v := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, v...)
	}
	return append(out, ']')
}

// String is s as a JSON string.
func String(s string) jsontext.Value { return AppendString(make([]byte, 0, len(s)+2), s) }

// AppendString adds s to dst as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}

// Text is the content of a JSON string, and "" for any other value.
func Text(v jsontext.Value) string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v)
	return Share(text)
}

// sharedText is Text without the copy. The value must be a JSON string.
func sharedText(v jsontext.Value) string {
	if bytes.IndexByte(v, '\\') >= 0 {
		return Text(v)
	}
	return Share(v[1 : len(v)-1])
}

// Share returns b as a string without a copy. It is for texts that are never written to afterwards.
func Share(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // see above

// ShareBytes is the reverse of Share. What it returns must never be written to.
func ShareBytes(s string) []byte {
	if s == "" {
		return []byte{} // as a conversion gives, and not nil
	}
	return unsafe.Slice(unsafe.StringData(s), len(s)) //nolint:gosec // see above
}

// Lenient lets repeated keys and invalid UTF-8 through, for JSON that is kept or shown and never judged.
func Lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// Marshal encodes a value of our own making. It panics on a type that JSON cannot hold.
func Marshal(v any) jsontext.Value {
	out, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		panic(fmt.Errorf("encoding %T: %w", v, err))
	}
	return out
}
