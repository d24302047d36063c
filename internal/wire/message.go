// Package wire reads and writes MCP's messages, event streams and mirrored
// headers as raw JSON. The endpoint and the MCP provider both use it, so that a message is
// read alike on both sides of the gateway. It must not know of callers, rules or connections.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// Protocol revisions. Modern is the first with no handshake and no sessions;
// Legacy is the last with them.
const (
	Modern = "2026-07-28"
	Legacy = "2025-11-25"
)

// Methods that more than one package names.
const (
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Subscribe    = "resources/subscribe"
	Unsubscribe  = "resources/unsubscribe"
	Complete     = "completion/complete"
	Listen       = "subscriptions/listen"
	Initialize   = "initialize"
	SetLevel     = "logging/setLevel"
	ListRoots    = "roots/list"

	Cancelled        = "notifications/cancelled"
	Progress         = "notifications/progress"
	Log              = "notifications/message"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	ResourceUpdated  = "notifications/resources/updated"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	RootsChanged     = "notifications/roots/list_changed"
)

// InputRequired is the resultType of a result that asks the client for input.
const InputRequired = "input_required"

// ReservedMeta is the prefix of the _meta keys that describe one hop.
const ReservedMeta = "io.modelcontextprotocol/"

// A Message is a JSON-RPC request, notification or response (JSON-RPC 2.0, sections 4 and 5).
type Message struct {
	ID     jsontext.Value // nil for a notification
	Method string         // "" for a response
	Params rawjson.Object
	Result rawjson.Object // not nil in a response without an error
	Error  *Error
}

// An Error is a JSON-RPC error (JSON-RPC 2.0, section 5.1).
type Error struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// errNotMessage means that the text is a JSON object but not JSON-RPC.
var errNotMessage = errors.New(`not a JSON-RPC 2.0 message: it needs "jsonrpc": "2.0" and a method, a result or an error`)

// maxMembers bounds the members of a message, of its params or result, and of their _meta. Each takes 64 bytes, however short it is.
const maxMembers = 10_000

// Parse reads one message in one pass. The message points into raw.
func Parse(raw []byte) (*Message, error) {
	o, err := rawjson.SplitWithin(raw, maxMembers, "params", "result", "_meta")
	if err != nil {
		return nil, err
	}
	m := &Message{ID: o.Get("id"), Method: o.Text("method"), Params: o.Object("params"), Result: o.Object("result")}
	e := o.Get("error")
	if e != nil && e.Kind() != 'n' {
		if err := json.Unmarshal(e, &m.Error, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, errNotMessage
		}
	}
	if o.Text("jsonrpc") != "2.0" || m.Method == "" && m.Result == nil && m.Error == nil {
		return nil, errNotMessage
	}
	return m, nil
}

// Append adds the message's text to dst.
func (m *Message) Append(dst []byte) []byte {
	if dst == nil {
		dst = make([]byte, 0, 64+len(m.ID)+len(m.Method)+m.Params.Size()+m.Result.Size())
	}
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(dst, `,"id":`...)
		dst = append(dst, m.ID...)
	}
	switch {
	case m.Method != "":
		dst = rawjson.AppendString(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.Append(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		dst = append(dst, `,"error":`...)
		dst = append(dst, rawjson.Marshal(m.Error)...)
	default:
		dst = m.Result.Append(append(dst, `,"result":`...))
	}
	return append(dst, '}')
}

// largePart is the size from which a value is sent as a part of its own, and not copied.
const largePart = 8 << 10

// Parts returns the message's text in parts. It is one part if the message is small.
func (m *Message) Parts() [][]byte {
	frame := *m
	members := m.Result
	frame.Result = nil
	if m.Method != "" {
		members = m.Params
		frame.Params = rawjson.Object{}
	}
	if m.Error != nil || members.Size() < largePart {
		return [][]byte{m.Append(nil)}
	}
	// The frame ends in an empty object where the members belong.
	start := bytes.TrimSuffix(frame.Append(nil), []byte("{}}"))
	return PartsOf(start, members, "}")
}

// PartsOf returns the text of an object between a start and an end. It appends to start, which the caller
// must not use again. Each large value is a part of its own, so that it need not be copied.
func PartsOf(start []byte, members rawjson.Object, end string) [][]byte {
	var parts [][]byte
	text := start
	text = append(text, '{')
	for i, member := range members {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(rawjson.AppendString(text, member.Name), ':')
		if len(member.Value) < largePart {
			text = append(text, member.Value...)
			continue
		}
		parts = append(parts, text, member.Value)
		text = nil
	}
	text = append(text, '}')
	return append(parts, append(text, end...))
}

// Number is n as a request id or a progress token.
func Number(n int64) jsontext.Value { return strconv.AppendInt(nil, n, 10) }

// Capability names the client capability that an input request needs, or is ""
// if the method is not an input request.
func Capability(method string) string {
	switch method {
	case "sampling/createMessage":
		return "sampling"
	case "elicitation/create":
		return "elicitation"
	case ListRoots:
		return "roots"
	}
	return ""
}

// TextContent is a text block for a result's content.
func TextContent(text string) jsontext.Value {
	const start = `{"type":"text","text":`
	block := append(make([]byte, 0, len(start)+len(text)+len(`""}`)), start...)
	return append(rawjson.AppendString(block, text), '}')
}
