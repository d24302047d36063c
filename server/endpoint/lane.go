package endpoint

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/wire"
)

// The lane answers a plain tools/call without the SDK, which would read the same
// JSON several more times and start a connection for it. It only ever says yes:
// a request that is unusual in any way goes to the SDK, which words the refusal.

// plainCall reports whether m is a tools/call that the SDK would pass on as it is.
func (x *exchange) plainCall(m *wire.Message) bool {
	if m.Method != wire.CallTool || !plainID(m.ID) || !plainHeaders(x.request.Header) || m.Params.Text("name") == "" {
		return false
	}
	for _, p := range m.Params {
		if p.Name != "name" && p.Name != "arguments" && (p.Name != "_meta" || p.Inner == nil) {
			return false
		}
	}
	meta := m.Params.Object("_meta")
	switch version := x.request.Header[wire.VersionHeader]; {
	case len(version) > 1:
		return false
	case !x.modern:
		return meta.Get(sdk.MetaKeyProtocolVersion) == nil &&
			(version == nil || version[0] == wire.Legacy || slices.Contains(sdk.SupportedProtocolVersions(), version[0]))
	}
	return only(x.request.Header, wire.VersionHeader) == wire.Modern && meta.Text(sdk.MetaKeyProtocolVersion) == wire.Modern &&
		only(
			x.request.Header,
			wire.MethodHeader,
		) == m.Method && only(x.request.Header, wire.NameHeader) == wire.EncodeHeader(m.Params.Text("name")) &&
		x.endpoint.declarations.of(meta).plain
}

func only(h http.Header, name string) string {
	if values := h[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

func plainHeaders(h http.Header) bool {
	accept := strings.ReplaceAll(only(h, "Accept"), ", ", ",")
	kind := only(h, "Content-Type")
	return (accept == "application/json,text/event-stream" || accept == "text/event-stream,application/json") &&
		(kind == "application/json" || kind == "application/json; charset=utf-8") && h["Last-Event-Id"] == nil
}

// plainID reports whether id is a string or a whole number that any reader keeps exactly.
func plainID(id jsontext.Value) bool {
	const safeDigits = 15
	return id.Kind() == '"' ||
		len(id) > 0 && len(id) <= safeDigits && !slices.ContainsFunc(id, func(c byte) bool { return c < '0' || c > '9' })
}

// answerDirectly answers a request that is alone in its body.
func (x *exchange) answerDirectly(m *wire.Message) {
	reply := wire.Message{ID: m.ID}
	reply.Result, reply.Error = x.answer(x.ctx, m)
	status := x.status(reply.Error)
	if reply.Error != nil || reply.Result.Size() > socketBuffer {
		x.stream.finish(status, reply.Parts()...)
		return
	}
	buffer := replyBuffers.Get().(*[]byte)
	*buffer = reply.Append((*buffer)[:0])
	x.stream.finish(status, *buffer)
	replyBuffers.Put(buffer)
}

// replyBuffers are for small replies.
var replyBuffers = sync.Pool{New: func() any { return new([]byte) }}
