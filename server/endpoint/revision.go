package endpoint

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// forRevision adds what revision 2026-07-28 asks of a result, or removes it for an older client.
// The downstream that gave the result may speak either.
func (x *exchange) forRevision(method string, result rawjson.Object) rawjson.Object {
	if !x.modern {
		return withoutNonObjectContent(result.Without("resultType", "ttlMs", "cacheScope"))
	}
	if result.Get("resultType") == nil {
		result = result.With("resultType", jsontext.Value(`"complete"`))
	}
	if needsCacheHints(method, result) {
		// Whatever the downstream says, what one caller sees must not be served to another.
		result = result.With("cacheScope", jsontext.Value(`"private"`))
		if result.Get("ttlMs") == nil {
			result = result.With("ttlMs", jsontext.Value("0"))
		}
	}
	meta := result.Object("_meta").With(sdk.MetaKeyServerInfo, x.endpoint.serverInfo)
	return result.With("_meta", meta.JSON())
}

// needsCacheHints reports whether a result must say how it may be cached (MCP 2026-07-28, Caching, "Cacheable Results").
func needsCacheHints(method string, result rawjson.Object) bool {
	switch method {
	case wire.CallTool, wire.GetPrompt, wire.Complete, wire.Listen:
		return false
	}
	return result.Text("resultType") != wire.InputRequired
}

// withoutNonObjectContent removes structured content that is not an object, since an older client rejects the
// whole result for it. The value is added to the content as text, unless it is null or a text block has it
// already.
func withoutNonObjectContent(result rawjson.Object) rawjson.Object {
	structured := result.Get("structuredContent")
	if structured == nil || structured.Kind() == '{' {
		return result
	}
	result = result.Without("structuredContent")
	if structured.Kind() == 'n' {
		return result
	}
	text := rawjson.Share(structured)
	content := rawjson.Checked(result.Get("content"))
	for _, block := range content.Elements() {
		said := block.Get("text")
		if said.Kind() == '"' && said.Text() == text {
			return result
		}
	}
	return result.With("content", content.WithElement(wire.TextContent(text)))
}

// httpStatus returns the HTTP status of a reply, whose error may be nil. Older revisions send every JSON-RPC
// error with 200, and the modern one gives some their own status (MCP 2026-07-28, Streamable HTTP, "Request
// Metadata").
func (x *exchange) httpStatus(err *wire.Error) int {
	retry := x.retryStatus.Load()
	if retry != 0 {
		return int(retry)
	}
	if err == nil || !x.modern {
		return http.StatusOK
	}
	switch err.Code {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeInvalidParams, sdk.CodeHeaderMismatch, sdk.CodeMissingRequiredClientCapabilities, sdk.CodeUnsupportedProtocolVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
