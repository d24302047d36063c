package rawjson

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Node is one value in a well-formed text. It is read in place, so it costs the same however much
// it holds. The zero Node stands for no value. Nodes are read-only, and their text must not change.
type Node struct {
	doc *document
	span
}

// A span is the place of a value in its document.
type span struct{ start, end uint32 }

// A document is a well-formed text that Nodes point into.
type document struct {
	text []byte
	// bulky lists, in the order of their starts, the objects and lists that are passed over without being read.
	bulky []span
}

// Checked returns the value in a text that is known to be well formed, such as a part of what Parse has accepted.
// Passing over a part of it takes time by that part's size, so use Parse where the text is walked in depth.
func Checked(raw []byte) Node {
	text := bytes.Trim(raw, " \t\r\n")
	if len(text) == 0 {
		return Node{}
	}
	return Node{doc: &document{text: text}, span: spanOf(0, len(text))}
}

func spanOf(start, end int) span { return span{start: uint32(start), end: uint32(end)} }

// node returns the value that lies between two offsets.
func (d *document) node(start, end int) Node { return Node{doc: d, span: spanOf(start, end)} }

// Exists reports whether n is a value.
func (n Node) Exists() bool { return n.doc != nil }

// Raw is the value as it was written, or nil for the zero Node.
func (n Node) Raw() jsontext.Value {
	if n.doc == nil {
		return nil
	}
	return n.doc.text[n.start:n.end:n.end]
}

// MarshalJSON returns Raw, so that a Node can stand among decoded values.
func (n Node) MarshalJSON() ([]byte, error) { return n.Raw(), nil }

// Kind is '{', '[', '"', '0', 't', 'f' or 'n', and 0 for the zero Node.
func (n Node) Kind() jsontext.Kind {
	if n.doc == nil {
		return 0
	}
	first := n.doc.text[n.start]
	if first == '-' || '0' <= first && first <= '9' {
		return '0'
	}
	return jsontext.Kind(first)
}

// IsContainer reports whether n is an object or a list.
func (n Node) IsContainer() bool { return n.Kind() == '{' || n.Kind() == '[' }

// Text is the content of a string, and any other value as it was written. Only a string with escapes is copied.
func (n Node) Text() string {
	if n.Kind() == '"' {
		return sharedText(n.Raw())
	}
	return Share(n.Raw())
}

// Offset returns where n begins in its text, which tells it from the other values there.
func (n Node) Offset() uint32 { return n.start }

// Bulky reports whether n is one of the few objects and lists that account for the size of its text. There is at
// most one for every 256 bytes, and any other holds less than that outside the bulky ones within it.
// So work that is remembered for bulky values is cheap to keep, and cheap to do again for the others.
func (n Node) Bulky() bool {
	if n.end-n.start < bulkyBytes {
		return false
	}
	later := n.doc.bulkyFrom(int(n.start))
	return len(later) > 0 && later[0] == n.span
}

// First returns the first element of a list or the first name of an object. It is zero if there is none.
func (n Node) First() Node {
	if !n.IsContainer() {
		return Node{}
	}
	return n.doc.valueFrom(int(n.start) + 1)
}

// IsEmpty reports whether First is zero. It does not read the first value, however large that is.
func (n Node) IsEmpty() bool {
	return !n.IsContainer() || isClosing(n.doc.text[n.doc.pastSeparators(int(n.start)+1)])
}

// Next returns what follows n in its list or object: after a name its value, and after that the next name.
// It is zero after the last.
func (n Node) Next() Node { return n.doc.valueFrom(int(n.end)) }

// Elements yields the elements of a list with their positions, and nothing for any other value.
func (n Node) Elements() iter.Seq2[int, Node] {
	return func(yield func(int, Node) bool) {
		if n.Kind() != '[' {
			return
		}
		element := n.First()
		for i := 0; element.Exists(); i++ {
			if !yield(i, element) {
				return
			}
			element = element.Next()
		}
	}
}

// Members yields the names and values of an object, and nothing for any other value.
func (n Node) Members() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		if n.Kind() != '{' {
			return
		}
		for name := n.First(); name.Exists(); {
			value := name.Next()
			if !yield(name.Text(), value) {
				return
			}
			name = value.Next()
		}
	}
}

// Values yields the elements of a list or the members' values of an object, with their positions.
func (n Node) Values() iter.Seq2[int, Node] {
	return func(yield func(int, Node) bool) {
		part := n.First()
		for i := 0; part.Exists(); i++ {
			if n.Kind() == '{' {
				part = part.Next() // past the name
			}
			if !yield(i, part) {
				return
			}
			part = part.Next()
		}
	}
}

// Get returns the value of an object's member, or the zero Node.
func (n Node) Get(name string) Node {
	for other, value := range n.Members() {
		if other == name {
			return value
		}
	}
	return Node{}
}

// Len counts the elements of a list or the members of an object. It is 0 for any other value.
func (n Node) Len() int {
	count := 0
	for part := n.First(); part.Exists(); part = part.Next() {
		count++
	}
	if n.Kind() == '{' {
		return count / 2
	}
	return count
}

// Leaves counts the values within n, at any depth, that hold no other. It is 1 if n itself holds none.
func (n Node) Leaves() int {
	count := 1
	text := Share(n.Raw())
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = StringEnd(text, at) - 1
		case ',':
			count++
		}
	}
	return count
}

// Without returns the text of an object less the named members.
func (n Node) Without(names ...string) jsontext.Value {
	out := append(make([]byte, 0, len(n.Raw())), '{')
	for name, value := range n.Members() {
		if !slices.Contains(names, name) {
			out = append(AppendName(out, name), value.Raw()...)
		}
	}
	return append(out, '}')
}

// WithElement returns the text of a list with one more element. Any other value counts as an empty list.
func (n Node) WithElement(element jsontext.Value) jsontext.Value {
	if n.Kind() != '[' || n.IsEmpty() {
		return Array(element)
	}
	return Array(n.Raw()[1:len(n.Raw())-1], element)
}

// MapElements returns the text of a list with what f makes of each element. Any other value counts as an empty list.
func (n Node) MapElements(f func(Node) jsontext.Value) jsontext.Value {
	out := append(make([]byte, 0, len(n.Raw())), '[')
	for i, element := range n.Elements() {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, f(element)...)
	}
	return append(out, ']')
}

// AppendName begins a member of the object that dst has open.
func AppendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(AppendString(dst, name), ':')
}

// A Named is a member of an object that is read in place.
type Named struct {
	Name  string
	Value Node
}

// SortedMembers returns the members of an object in the order of their names' bytes.
func (n Node) SortedMembers() []Named { return n.sortMembersIn(nil) }

func (n Node) sortMembersIn(room []Named) []Named {
	members := withRoom(room, n.Len())
	for name, value := range n.Members() {
		members = append(members, Named{Name: name, Value: value})
	}
	slices.SortFunc(members, func(a, b Named) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// withRoom returns an empty slice with room for count items, in spare's memory if that is enough.
// It stands in for slices.Grow, which allocates twice under the race detector.
func withRoom[T any](spare []T, count int) []T {
	if cap(spare) >= count {
		return spare[:0]
	}
	return make([]T, 0, count)
}

// Shallow returns the members of an object as a map whose values are Nodes.
func (n Node) Shallow() map[string]any {
	members := map[string]any{}
	for name, value := range n.Members() {
		members[name] = value
	}
	return members
}

// Decode builds the value from map[string]any, []any, string, bool, nil and encoding/json.Number.
// That can take fifty times the size of the text, so it is not for what a caller sends.
func (n Node) Decode() any {
	switch n.Kind() {
	case '{':
		object := map[string]any{}
		for name, value := range n.Members() {
			object[name] = value.Decode()
		}
		return object
	case '[':
		list := []any{}
		for _, element := range n.Elements() {
			list = append(list, element.Decode())
		}
		return list
	case '"':
		return n.Text()
	case '0':
		return stdjson.Number(n.Text())
	case 't', 'f':
		return n.Kind() == 't'
	}
	return nil
}

// valueFrom returns the first value at or after a place. It is zero if a closing bracket comes first.
func (d *document) valueFrom(at int) Node {
	at = d.pastSeparators(at)
	if at == len(d.text) || isClosing(d.text[at]) {
		return Node{}
	}
	if isOpening(d.text[at]) {
		return d.node(at, d.containerEnd(at))
	}
	return d.node(at, d.scalarEnd(at))
}

func isOpening(c byte) bool   { return c == '{' || c == '[' }
func isClosing(c byte) bool   { return c == '}' || c == ']' }
func isSeparator(c byte) bool { return c == ',' || c == ':' || c <= ' ' }

func (d *document) pastSeparators(at int) int {
	for at < len(d.text) && isSeparator(d.text[at]) {
		at++
	}
	return at
}

func (d *document) scalarEnd(start int) int {
	if d.text[start] == '"' {
		return StringEnd(Share(d.text), start)
	}
	at := start + 1
	for at < len(d.text) && !isSeparator(d.text[at]) && !isClosing(d.text[at]) {
		at++
	}
	return at
}

// containerEnd returns the offset after the object or list that opens at start. It jumps over the bulky values within.
func (d *document) containerEnd(start int) int {
	later := d.bulkyFrom(start)
	depth := 0
	at := start
	for {
		c := d.text[at]
		switch {
		case c == '"':
			at = StringEnd(Share(d.text), at)
		case isClosing(c):
			depth--
			at++
		case !isOpening(c):
			at++
		case len(later) > 0 && int(later[0].start) == at:
			at = int(later[0].end)
			later = d.bulkyFrom(at)
		default:
			depth++
			at++
		}
		if depth == 0 {
			return at
		}
	}
}

// bulkyFrom returns the bulky values that start at or after a place.
func (d *document) bulkyFrom(at int) []span {
	first, _ := slices.BinarySearchFunc(d.bulky, at, func(s span, at int) int { return cmp.Compare(int(s.start), at) })
	return d.bulky[first:]
}

// StringEnd returns where the JSON string that opens at start has ended, or the text's length if it never does.
func StringEnd(text string, start int) int {
	for at := start + 1; ; {
		n := strings.IndexByte(text[at:], '"')
		if n < 0 {
			return len(text)
		}
		quote := at + n
		backslashes := 0
		for text[quote-backslashes-1] == '\\' {
			backslashes++
		}
		at = quote + 1
		if backslashes%2 == 0 {
			return at
		}
	}
}
