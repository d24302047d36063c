package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
)

var errNotObject = errors.New("expected a JSON object")

// Split checks the syntax of raw and returns its members, refusing a name that
// appears twice among them. Members named in open that are objects are split in
// the same pass, at any depth. Those names must hold no brace.
func Split(raw []byte, open ...string) (Object, error) { return SplitWithin(raw, math.MaxInt, open...) }

// SplitWithin is Split, but refuses an object that it would split into more than maxMembers.
func SplitWithin(raw []byte, maxMembers int, open ...string) (Object, error) {
	r := newReader(raw)
	defer r.release()
	r.maxMembers = maxMembers
	kind := r.Next()
	if kind != jx.Object && kind != jx.Invalid {
		return nil, errNotObject
	}
	o, _, err := r.object(open)
	if err = r.end(err); err != nil {
		return nil, err
	}
	return o, nil
}

// Fields is Split for text that may be absent or of another kind: it then has no members.
func Fields(raw []byte) Object {
	if jsontext.Value(raw).Kind() != '{' {
		return nil
	}
	o, _ := Split(raw)
	return o
}

// Elements returns the values of an array, and none for anything else.
func Elements(raw []byte) (values []jsontext.Value) {
	if jsontext.Value(raw).Kind() != '[' {
		return nil
	}
	r := newReader(raw)
	defer r.release()
	err := r.Arr(func(*jx.Decoder) error {
		v, err := r.value()
		values = append(values, v)
		return err
	})
	if r.end(err) != nil {
		return nil
	}
	return values
}

// object reads the next object, and returns its members and its text.
func (r *reader) object(open []string) (Object, jsontext.Value, error) {
	// No brace but the object's own lies between the last value and its first member, or after its last.
	start := r.at + bytes.IndexByte(r.raw[r.at:], '{')
	first := len(r.members)
	r.at = start + 1
	count := 0
	err := r.ObjBytes(func(_ *jx.Decoder, name []byte) (err error) {
		m := Member{Name: Share(name)}
		if slices.Contains(open, m.Name) && r.Next() == jx.Object {
			m.Inner, m.Value, err = r.object(open)
		} else {
			m.Value, err = r.value()
		}
		count++
		if count > r.maxMembers {
			return r.refuse(fmt.Errorf("an object has more than %d members", r.maxMembers))
		}
		if count <= keptMembers || m.Inner != nil {
			r.members = append(r.members, m)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	r.at += bytes.IndexByte(r.raw[r.at:], '}') + 1
	whole := r.raw[start:r.at:r.at]
	o, err := membersOf(whole, count, r.members[first:])
	r.members = slices.Delete(r.members, first, len(r.members))
	return o, whole, r.refuse(err)
}

// membersOf returns the count members of a well-formed object, and refuses a repeated name. For a small object, all
// were kept while it was read. A large one is read again, so that its members are allocated only once.
func membersOf(text []byte, count int, kept Object) (Object, error) {
	const few = 16 // up to this many, comparing pairs is the cheapest
	if count <= few {
		for i, m := range kept {
			if kept[:i].index(m.Name) >= 0 {
				return nil, duplicateKey(m.Name)
			}
		}
	} else if err := Checked(text).checkNames(count); err != nil {
		return nil, err
	}
	o := make(Object, 0, count)
	if count == len(kept) {
		return append(o, kept...), nil
	}
	for name, value := range Checked(text).Members() {
		m := Member{Name: name, Value: value.Raw()}
		if len(kept) > 0 && kept[0].Name == name {
			m = kept[0]
			kept = kept[1:]
		}
		o = append(o, m)
	}
	return o, nil
}
