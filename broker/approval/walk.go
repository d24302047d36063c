package approval

import (
	"strconv"

	"github.com/go-faster/jx"
)

// longPath is the length past which whatever lies under a path counts
// as one value, so that the cost of a walk stays in step with the arguments' size.
const longPath = 200

// walk lends visit each value in a call's arguments, and its dotted path. It builds no tree of them.
// A string is given as a quote and its decoded text, and any other value as it is written.
func walk(args []byte, visit func(path, value []byte)) {
	w := walker{visit: visit, path: make([]byte, 0, 2*longPath), text: make([]byte, 0, longPath)}
	_ = w.descend(jx.DecodeBytes(args)) // they were checked before they were held
}

type walker struct {
	visit func(path, value []byte)
	// path has a dot before each part. Text is a buffer that is reused.
	path, text []byte
}

func (w *walker) descend(d *jx.Decoder) (err error) {
	kind := d.Next()
	switch {
	case kind == jx.String:
		w.text, err = d.StrAppend(append(w.text[:0], '"'))
		w.leaf(w.text)
		return err
	case kind != jx.Object && kind != jx.Array, len(w.path) > longPath:
		value, err := d.Raw()
		w.leaf(value)
		return err
	case kind == jx.Object:
		return w.members(d)
	}
	return w.elements(d)
}

func (w *walker) members(d *jx.Decoder) error {
	parent := len(w.path)
	empty := true
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		empty = false
		w.path = append(append(w.path[:parent], '.'), key...)
		return w.descend(d)
	})
	if empty {
		w.leaf(append(w.text[:0], "{}"...))
	}
	return err
}

func (w *walker) elements(d *jx.Decoder) error {
	parent := len(w.path)
	count := int64(0)
	err := d.Arr(func(d *jx.Decoder) error {
		count++
		w.path = strconv.AppendInt(append(w.path[:parent], '.'), count, 10)
		return w.descend(d)
	})
	if count == 0 {
		w.leaf(append(w.text[:0], "[]"...))
	}
	return err
}

func (w *walker) leaf(value []byte) { w.visit(w.path[min(len(w.path), 1):], value) }
