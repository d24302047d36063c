package web

import (
	"bytes"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// valueHTML lays out a short JSON value for a person to read. The result can be thirty times as long.
func valueHTML(raw jsontext.Value) (template.HTML, error) {
	var b strings.Builder
	if err := newHTMLWriter(&b, math.MaxInt).value(newDecoder(raw)); err != nil {
		return "", fmt.Errorf("laying out JSON: %w", err)
	}
	return template.HTML(b.String()), nil //nolint:gosec // all text goes through marked
}

// newDecoder reads in place. It keeps no list of an object's names, since a repeated one is simply shown twice.
func newDecoder(raw jsontext.Value) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
}

// resetDecoder makes a decoder from newDecoder read another value.
func resetDecoder(dec *jsontext.Decoder, raw jsontext.Value) {
	dec.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
}

// value lays out the next JSON value, leaving nothing out unless the writer stops. It
// walks the text itself, so keys keep their order and numbers their digits.
func (w *htmlWriter) value(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case '{':
		return w.members(dec, func(int) error { return w.value(dec) })
	case '[':
		return w.elements(dec)
	case '"':
		w.quoted(token.String())
	case '0':
		w.html(`<span class="number">` + token.String() + `</span>`)
	default:
		w.html(`<span class="literal">` + token.String() + `</span>`)
	}
	return nil
}

// quoted boxes a text of several lines, so that its lines cannot pass for other arguments.
func (w *htmlWriter) quoted(s string) {
	if strings.Contains(s, "\n") {
		w.html(`<span class="string lines">"`)
	} else {
		w.html(`<span class="string">"`)
	}
	w.marked(s, true)
	w.html(`"</span>`)
}

// members writes the names of an object that has been opened, and has value read and write each one's value.
func (w *htmlWriter) members(dec *jsontext.Decoder, value func(n int) error) error {
	return w.group(dec, '}', "dl", "empty object", func(n int) error {
		key, err := dec.ReadToken()
		if err != nil {
			return err
		}
		w.html("<div><dt>")
		w.marked(key.String(), false)
		w.html("</dt><dd>")
		defer w.html("</dd></div>")
		return value(n)
	})
}

func (w *htmlWriter) elements(dec *jsontext.Decoder) error {
	return w.group(dec, ']', "ol", "empty list", func(n int) error {
		w.html("<li><i>" + strconv.Itoa(n) + ".</i>")
		defer w.html("</li>")
		return w.value(dec)
	})
}

// group writes the items of an object or a list, counted from one, and reads its end.
func (w *htmlWriter) group(dec *jsontext.Decoder, end jsontext.Kind, tag, empty string, item func(n int) error) error {
	if dec.PeekKind() == end {
		w.html(`<span class="literal">` + empty + `</span>`)
		_, err := dec.ReadToken()
		return err
	}
	w.html("<" + tag + ">")
	for n := 1; dec.PeekKind() != end; n++ {
		if err := item(n); err != nil || w.stopped() {
			return err
		}
	}
	w.html("</" + tag + ">")
	_, err := dec.ReadToken()
	return err
}
