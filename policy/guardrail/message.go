package guardrail

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// maxProtocolDepth is deeper than MCP nests its own objects. Whatever lies below is scanned as any JSON.
const maxProtocolDepth = 12

// Message scans an MCP result, or the parameters of a notice or an input request.
// It leaves the protocol's own words alone, so that the message stays readable to a client.
func (s *Scan) Message(message rawjson.Object) rawjson.Object {
	return s.protocolObject(message, maxProtocolDepth)
}

// protocolObject scans an object whose members MCP defines. It goes at most depth more of them deep.
func (s *Scan) protocolObject(o rawjson.Object, depth int) rawjson.Object {
	out := make(rawjson.Object, len(o))
	media := o.Text("type") == "image" || o.Text("type") == "audio"
	// In the answer to a form, the content has the form's own fields, which may be named like the protocol's.
	isAnswer := o.Get("action") != nil
	for i, m := range o {
		out[i].Name = m.Name
		if isAnswer && m.Name == "content" && m.Value.Kind() == '{' {
			out[i].Value = s.JSON(m.Value)
		} else {
			out[i].Value = s.member(m, media, depth)
		}
	}
	return out
}

// member scans one member of such an object, by what its name means in MCP. The object is a picture or a sound
// if media is set.
func (s *Scan) member(m rawjson.Member, media bool, depth int) jsontext.Value {
	switch m.Name {
	case "content", "contents", "messages", "resource", "params", "completion", "annotations":
		return s.protocolValue(m.Value, depth-1)
	case "inputRequests":
		return s.keyedMessages(m.Value, depth-1)
	case "type", "role", "method", "mode", "level", "action", "resultType", "mimeType", "audience", "priority", "lastModified", "size",
		"requestState", "progressToken", "elicitationId", "progress", "total", "maxTokens", "ttlMs", "cacheScope":
		if m.Value.Kind() != '{' {
			return m.Value
		}
	case "uri", "url":
		if s.Style == Unchanged {
			break
		}
		// A client may reject a link that is no longer a URL.
		style := s.Style
		s.Style = Shaped
		defer func() { s.Style = style }()
	case "blob":
		return s.base64File(m.Value)
	case "data":
		if media {
			return s.base64File(m.Value)
		}
	}
	return s.JSON(m.Value)
}

// Answers scans a client's inputResponses.
func (s *Scan) Answers(raw jsontext.Value) jsontext.Value {
	return s.keyedMessages(raw, maxProtocolDepth)
}

// keyedMessages scans an object of messages, whose keys must stay as they are.
func (s *Scan) keyedMessages(raw jsontext.Value, depth int) jsontext.Value {
	if raw.Kind() != '{' {
		return s.JSON(raw)
	}
	return s.eachProtocolValue(raw, depth)
}

// maxMembers is far more than any of MCP's objects has. One with more is scanned as any JSON, which needs no memory for each.
const maxMembers = 256

// protocolValue scans one of MCP's objects, or a list of them. It scans anything else as plain JSON.
func (s *Scan) protocolValue(raw jsontext.Value, depth int) jsontext.Value {
	switch {
	case depth <= 0:
	case raw.Kind() == '[':
		return s.eachProtocolValue(raw, depth-1)
	case raw.Kind() == '{' && rawjson.Checked(raw).Len() <= maxMembers:
		before := s.count
		o, err := rawjson.Split(raw)
		if err != nil {
			break
		}
		o = s.protocolObject(o, depth)
		if s.count == before {
			return raw
		}
		return o.JSON()
	}
	return s.JSON(raw)
}

// eachProtocolValue applies protocolValue to the elements of a list, or the values of an object.
func (s *Scan) eachProtocolValue(raw jsontext.Value, depth int) jsontext.Value {
	whole := rawjson.Checked(raw)
	copied := redaction{text: rawjson.Share(whole.Raw())}
	for _, part := range whole.Values() {
		before := s.count
		scanned := s.protocolValue(part.Raw(), depth)
		if s.count != before {
			start := int(part.Offset())
			copied.omit(start, start+len(part.Raw()), len(scanned))
			copied.out = append(copied.out, scanned...)
		}
	}
	return copied.finish(raw)
}

// isText reports whether a file is in UTF-8, or in an older encoding such as a spreadsheet's CSV has.
// Pictures, archives and the like have zero bytes.
func isText(file []byte) bool { return utf8.Valid(file) || bytes.IndexByte(file, 0) < 0 }

// base64File scans a file in base64 if it is text, and returns it in base64 again.
func (s *Scan) base64File(raw jsontext.Value) jsontext.Value {
	file, err := base64.StdEncoding.DecodeString(rawjson.Text(raw))
	if err != nil || raw.Kind() != '"' {
		return s.JSON(raw)
	}
	if !isText(file) {
		return raw
	}
	before := s.count
	text := s.Text(rawjson.Share(file))
	if s.count == before {
		return raw
	}
	return rawjson.String(base64.StdEncoding.EncodeToString([]byte(text)))
}
