// Package note puts Gatehouse's own words into a downstream's answer, and keeps a downstream's words from passing for them.
// It must not know why there is something to say.
//
// A note is what Gatehouse itself has to tell the model, such as that a result is a replay or is redacted. Some clients show
// only the content and others only the structured content, and most cut off the end. So a note comes first in both.
package note

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools/schema"
)

const (
	// marker is the name of the note's member in structured content.
	marker = "gatehouse_note"
	// Prefix starts a note wherever it is plain text.
	Prefix = marker + ": "
	// resourceURI is the address of the note among a resource's contents.
	resourceURI = "gatehouse:note"
)

// Add returns the result of an MCP method with the note first in it. An empty note changes nothing.
func Add(method string, body rawjson.Object, note string) rawjson.Object {
	if note == "" {
		return body
	}
	text := Prefix + note
	switch method {
	case wire.CallTool:
		return prepend(addToStructured(body, note), "content", wire.TextContent(text))
	case wire.GetPrompt:
		return prepend(body, "messages", rawjson.Marshal(map[string]any{"role": "user", "content": wire.TextContent(text)}))
	case wire.ReadResource:
		entry := map[string]string{"uri": resourceURI, "mimeType": "text/plain", "text": text}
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
	return list.Kind() == '[' && !rawjson.Checked(list).IsEmpty()
}

// addToStructured makes the note the first member of the structured content, if there is any.
// A value that is not an object goes under "result".
func addToStructured(body rawjson.Object, note string) rawjson.Object {
	structured := body.Get("structuredContent")
	if structured == nil || structured.Kind() == 'n' {
		return body
	}
	// The note must not be all that there is for a client that shows the content.
	if !hasElements(body.Get("content")) {
		body = body.With("content", rawjson.Array(wire.TextContent(rawjson.Share(structured))))
	}
	noted := rawjson.Object{{Name: marker, Value: rawjson.String(note)}}
	if structured.Kind() != '{' {
		return body.With("structuredContent", noted.With("result", structured).JSON())
	}
	text := noted.Append(make([]byte, 0, noted.Size()+len(structured)))
	text = bytes.TrimSuffix(text, []byte("}"))
	for name, value := range rawjson.Checked(structured).Members() {
		if name != marker {
			text = append(rawjson.AppendName(text, name), value.Raw()...)
		}
	}
	return body.With("structuredContent", append(text, '}'))
}

// Admit returns a tool's definition with an output schema that has room for a note,
// or with none if it cannot be given room. Clients throw on structured content that breaks the
// schema (MCP tools, "Output Schema").
func Admit(definition rawjson.Object) rawjson.Object {
	output := definition.Get("outputSchema")
	if output == nil {
		return definition
	}
	widened := schema.Admit(output, marker)
	if widened == nil {
		return definition.Without("outputSchema")
	}
	return definition.With("outputSchema", widened)
}
