package broker

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools/schema"
)

// A note is what Gatehouse itself has to tell the model about a downstream's answer. Some clients show only
// the content and others only the structured content, and most cut off the end. So a note is first in both.

const (
	// noteName is the note's member in structured content. With notePrefix it also starts the note's text.
	noteName   = "gatehouse_note"
	notePrefix = noteName + ": "
	// noteURI is the address of the note among a resource's contents.
	noteURI = "gatehouse:note"
)

// note puts a text before all else that the result says, unless the result says it already.
func (r *Result) note(text string) {
	if text == "" || strings.Contains(r.Text, text) {
		return
	}
	if r.Text == "" {
		r.Text = text
	} else {
		r.Text = text + "\n" + r.Text
	}
	if r.Error != nil {
		r.Error = &wire.Error{Code: r.Error.Code, Message: notePrefix + text + "\n" + r.Error.Message, Data: r.Error.Data}
	}
}

// withNote returns the result of a method with the note first in it.
func withNote(method string, body rawjson.Object, note string) rawjson.Object {
	if note == "" {
		return body
	}
	text := notePrefix + note
	switch method {
	case wire.CallTool:
		return prepend(withStructuredNote(body, note), "content", wire.TextContent(text))
	case wire.GetPrompt:
		return prepend(body, "messages", rawjson.Marshal(map[string]any{"role": "user", "content": wire.TextContent(text)}))
	case wire.ReadResource:
		entry := map[string]string{"uri": noteURI, "mimeType": "text/plain", "text": text}
		return prepend(body, "contents", rawjson.Marshal(entry))
	}
	return body
}

func prepend(body rawjson.Object, list string, first jsontext.Value) rawjson.Object {
	rest := body.Get(list)
	if !hasElements(rest) {
		return body.With(list, rawjson.Array(first))
	}
	return body.With(list, slices.Concat([]byte("["), first, []byte(","), rest[1:]))
}

func hasElements(list jsontext.Value) bool {
	return list.Kind() == '[' && rawjson.Checked(list).First().Exists()
}

// withStructuredNote makes the note the first member of the structured content, if there is any.
// A value that is not an object goes under "result".
func withStructuredNote(body rawjson.Object, note string) rawjson.Object {
	structured := body.Get("structuredContent")
	if structured == nil || structured.Kind() == 'n' {
		return body
	}
	// The note must not be all that there is for a client that shows the content.
	if !hasElements(body.Get("content")) {
		body = body.With("content", rawjson.Array(wire.TextContent(rawjson.Share(structured))))
	}
	noted := rawjson.Object{{Name: noteName, Value: rawjson.String(note)}}
	if structured.Kind() != '{' {
		return body.With("structuredContent", noted.With("result", structured).JSON())
	}
	text := noted.Append(make([]byte, 0, noted.Size()+len(structured)))
	text = bytes.TrimSuffix(text, []byte("}"))
	for name, value := range rawjson.Checked(structured).Members() {
		if name != noteName {
			text = append(rawjson.AppendName(text, name), value.Raw()...)
		}
	}
	return body.With("structuredContent", append(text, '}'))
}

// admittingNote returns a tool's definition with an output schema that has room for a note,
// or with none if it cannot be given room. Clients throw on structured content that breaks it.
func admittingNote(definition rawjson.Object) rawjson.Object {
	output := definition.Get("outputSchema")
	if output == nil {
		return definition
	}
	widened := schema.Admit(output, noteName)
	if widened == nil {
		return definition.Without("outputSchema")
	}
	return definition.With("outputSchema", widened)
}
