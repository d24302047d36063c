package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatehouse/internal/rawjson"
)

// maxDepth bounds how deeply a document may be nested.
const maxDepth = 256

// asText returns a document as UTF-8 without a byte-order mark. It is never blank.
func asText(name string, data []byte) ([]byte, error) {
	// Unlike transform.Bytes, this makes no copy of a text that needs no change.
	decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), rawjson.Share(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text := rawjson.ShareBytes(decoded)
	if !utf8.Valid(text) {
		misencoded := fmt.Errorf("%s:%d: this is not UTF-8; save the file as UTF-8 text", name, firstBadLine(text))
		return nil, cmp.Or(otherFile(name, text), misencoded)
	}
	start := bytes.TrimSpace(text)
	switch {
	case len(start) == 0:
		return nil, fmt.Errorf("%s is empty", name)
	case start[0] == '<':
		return nil, cmp.Or(otherFile(name, text), fmt.Errorf("%s is a web page or XML; name the spec's own file", name))
	}
	return text, nil
}

// JSON returns a JSON or YAML document as compact JSON, with its numbers as they
// were written. Of a key that is given twice, the last counts, as it does in the
// tools that specs are written with. Errors give the name, the line and the cause.
func JSON(name string, data []byte) (jsontext.Value, error) {
	text, err := asText(name, data)
	if err != nil {
		return nil, err
	}
	if first := bytes.TrimSpace(text)[0]; first != '{' && first != '[' {
		return fromYAMLOrOther(name, text)
	}
	value, err := fromJSON(name, text)
	if err != nil && (strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")) {
		return fromYAML(name, text) // written in flow style
	}
	return value, err
}

// fromYAMLOrOther reads YAML, unless the text is in another format. Much plain text happens to be YAML, as one long string.
func fromYAMLOrOther(name string, text []byte) (jsontext.Value, error) {
	value, err := fromYAML(name, text)
	if err == nil && (value.Kind() == '[' || value.Kind() == '{' && !otherExtension.MatchString(name)) {
		return value, nil
	}
	if other := cmp.Or(otherFile(name, text), otherText(name, text)); other != nil {
		return nil, other
	}
	return value, err
}

func firstBadLine(text []byte) (n int) {
	for line := range bytes.Lines(text) {
		n++
		if !utf8.Valid(line) {
			break
		}
	}
	return n
}

func fromJSON(name string, text []byte) (jsontext.Value, error) {
	if rawjson.CheckDepth(text, maxDepth) != nil {
		return nil, Limit(fmt.Errorf("%s is nested more than %d levels deep", name, maxDepth))
	}
	halfPairs := jsontext.AllowInvalidUTF8(true)
	value, err := compact(text, halfPairs)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		repeats := jsontext.AllowDuplicateNames(true)
		if value, err = compact(text, halfPairs, repeats); err == nil {
			value = lastOfEach(jsontext.NewDecoder(bytes.NewBuffer(value), repeats))
		}
	}
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return value, err
	}
	before := text[:min(int(fault.ByteOffset), len(text))]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := len(before) - bytes.LastIndexByte(before, '\n')
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%s:%d:%d: the JSON ends too early; the file may have been cut short", name, line, column)
	}
	return nil, fmt.Errorf("%s:%d:%d: this is not valid JSON (%w); check the commas, quotes and brackets here", name, line, column,
		fault.Err)
}

// compact makes room once. Left to grow by quarters, a buffer takes longer than the reading of a large spec.
func compact(text []byte, options ...jsontext.Options) (jsontext.Value, error) {
	out := bytes.NewBuffer(make([]byte, 0, len(text)+len(text)/3)) // the encoder wants a quarter left over
	err := jsontext.NewEncoder(out, options...).WriteValue(text)
	return bytes.TrimSpace(out.Bytes()), err
}

// lastOfEach reads a value that is known to be well formed, and keeps the last of each repeated key.
func lastOfEach(d *jsontext.Decoder) jsontext.Value {
	kind := d.PeekKind()
	if kind != '{' && kind != '[' {
		v, _ := d.ReadValue()
		return v.Clone()
	}
	_, _ = d.ReadToken()
	var values []jsontext.Value
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		values = append(values, lastOfEach(d))
	}
	_, _ = d.ReadToken()
	if kind == '[' {
		return rawjson.Array(values...)
	}
	var o rawjson.Object
	at := map[string]int{}
	for i := 0; i < len(values); i += 2 {
		m := rawjson.Member{Name: rawjson.Text(values[i]), Value: values[i+1]}
		if j, repeated := at[m.Name]; repeated {
			o[j] = m
		} else {
			at[m.Name] = len(o)
			o = append(o, m)
		}
	}
	return o.JSON()
}
