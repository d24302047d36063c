package spec

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/yaml.v3"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/yamldoc"
)

const (
	// maxMarks bounds the parser's memory. It holds some 200 bytes for each value,
	// and every value follows one of these marks.
	maxMarks = 3_000_000
	marks    = ":,-[{?"
	// With its aliases written out, a document may be aliasRoom plus aliasGrowth times its own size.
	aliasRoom, aliasGrowth = 8 << 20, 4
)

func fromYAML(name string, text []byte) (jsontext.Value, error) {
	count := 0
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	if count > maxMarks {
		return nil, Limit(fmt.Errorf("%s has too many values to read as YAML; convert it to JSON", name))
	}
	docs, err := yamldoc.Parse(text)
	switch {
	case err != nil:
		line, problem := yamldoc.Explain(text, err)
		return nil, fmt.Errorf("%s:%d: %s", name, line, problem)
	case len(docs) == 0:
		return nil, fmt.Errorf("%s is empty", name)
	case len(docs) > 1:
		return nil, fmt.Errorf("%s:%d: a second YAML document starts here; keep one to a file", name, docs[1].Line)
	}
	w := writer{name: name, room: aliasRoom + aliasGrowth*len(text)}
	err = w.value(docs[0].Content[0], 0)
	return w.out, err
}

// A writer turns YAML nodes into JSON.
type writer struct {
	name string
	out  []byte
	room int
}

// spend accounts for visiting a node, so that aliases can run up neither time nor memory.
func (w *writer) spend(n *yaml.Node, depth int) error {
	w.room -= 4 + len(n.Value)
	if w.room < 0 {
		return Limit(fmt.Errorf("%s:%d: its aliases blow up when they are written out; use $ref in place of nested aliases", w.name,
			n.Line))
	}
	if depth > maxDepth {
		return Limit(fmt.Errorf("%s:%d: this is nested more than %d levels deep, or an alias is inside its own anchor", w.name,
			n.Line, maxDepth))
	}
	return nil
}

func (w *writer) value(n *yaml.Node, depth int) error {
	n = yamldoc.Resolve(n)
	if err := w.spend(n, depth); err != nil {
		return err
	}
	switch n.Kind {
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		if err := w.members(n, map[string]bool{}, depth); err != nil {
			return err
		}
		w.close('}')
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, item := range n.Content {
			if err := w.value(item, depth+1); err != nil {
				return err
			}
			w.out = append(w.out, ',')
		}
		w.close(']')
	default:
		w.out = appendScalar(w.out, n)
	}
	return nil
}

func (w *writer) close(bracket byte) {
	w.out = append(bytes.TrimSuffix(w.out, []byte(",")), bracket)
}

// members writes a mapping's own keys and then those that it merges in, leaving out any already written.
func (w *writer) members(n *yaml.Node, written map[string]bool, depth int) error {
	last := make(map[string]*yaml.Node, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		last[yamldoc.Resolve(n.Content[i]).Value] = n.Content[i+1]
	}
	var merged []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key := yamldoc.Resolve(n.Content[i])
		value := yamldoc.Resolve(n.Content[i+1])
		if err := w.spend(key, depth); err != nil {
			return err
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s:%d: a key must be plain text; quote a value that starts with { or [", w.name, key.Line)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case !written[key.Value]:
			written[key.Value] = true
			w.out = append(rawjson.AppendString(w.out, key.Value), ':')
			if err := w.value(last[key.Value], depth+1); err != nil {
				return err
			}
			w.out = append(w.out, ',')
		}
	}
	return w.merge(merged, written, depth+1)
}

func (w *writer) merge(sources []*yaml.Node, written map[string]bool, depth int) error {
	for _, source := range sources {
		if err := w.spend(source, depth); err != nil {
			return err
		}
		if yamldoc.Resolve(source).Kind != yaml.MappingNode {
			return fmt.Errorf("%s:%d: << takes a mapping or a list of mappings", w.name, source.Line)
		}
		if err := w.members(yamldoc.Resolve(source), written, depth); err != nil {
			return err
		}
	}
	return nil
}

// appendScalar keeps as text a date, and a number that JSON would spell
// otherwise, such as 007 or 1_000: in a spec those are mostly names.
func appendScalar(out []byte, n *yaml.Node) []byte {
	switch n.Tag {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		return strconv.AppendBool(out, strings.EqualFold(n.Value, "true"))
	case "!!int", "!!float":
		if yamldoc.IsJSONNumber(n.Value) {
			return append(out, n.Value...)
		}
	}
	return rawjson.AppendString(out, n.Value)
}
