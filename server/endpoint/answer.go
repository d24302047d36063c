package endpoint

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker"
	"gatehouse/internal/httperr"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/server/flow"
	"gatehouse/tools"
)

// answerer returns the function that answers a method, or nil for one that the SDK answers itself.
func (x *exchange) answerer(method string) func(context.Context, *wire.Message) (rawjson.Object, *wire.Error) {
	switch method {
	case wire.CallTool:
		return x.callTool
	case wire.GetPrompt, wire.ReadResource, wire.Complete:
		return x.relay
	case "tools/list", "prompts/list", "resources/list", "resources/templates/list":
		return x.list
	case wire.Subscribe:
		return x.subscribe
	case wire.Unsubscribe:
		return x.unsubscribe
	case wire.Listen:
		return x.listen
	}
	return nil
}

// answer answers a request that has passed the protocol's checks.
func (x *exchange) answer(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if x.session != nil {
		var done func()
		ctx, done = x.session.track(ctx, m.ID)
		defer done()
	}
	result, err := x.answerer(m.Method)(ctx, m)
	if err != nil {
		return nil, err
	}
	return x.forRevision(m.Method, result), nil
}

// forRevision adds what 2026-07-28 asks of a result, or removes it for an older client.
func (x *exchange) forRevision(method string, result rawjson.Object) rawjson.Object {
	if !x.modern {
		return objectsOnly(result.Without("resultType", "ttlMs", "cacheScope"))
	}
	if result.Get("resultType") == nil {
		result = result.With("resultType", jsontext.Value(`"complete"`))
	}
	switch method {
	case wire.CallTool, wire.GetPrompt, wire.Complete, wire.Listen:
	default:
		if result.Text("resultType") == wire.InputRequired {
			break
		}
		// Whatever the source says, what one caller sees is no other's.
		result = result.With("cacheScope", jsontext.Value(`"private"`))
		if result.Get("ttlMs") == nil {
			result = result.With("ttlMs", jsontext.Value("0"))
		}
	}
	return result.With("_meta", result.Object("_meta").With(sdk.MetaKeyServerInfo, x.endpoint.serverInfo).JSON())
}

// objectsOnly turns structured content that is not an object into text, since an older client rejects the whole result for it.
func objectsOnly(result rawjson.Object) rawjson.Object {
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
		if said := block.Get("text"); said.Kind() == '"' && said.Text() == text {
			return result
		}
	}
	return result.With("content", content.WithElement(wire.TextContent(text)))
}

// status is the HTTP status of a JSON-RPC error. Only 2026-07-28 gives any their own.
func (x *exchange) status(err *wire.Error) int {
	if shed := x.shed.Load(); shed != 0 {
		return int(shed)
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

// call makes the request's one call.
func (x *exchange) call(ctx context.Context, request *broker.Request) *broker.Result {
	return x.withRetryStatus(x.endpoint.broker.Call(ctx, x.caller, request))
}

// withRetryStatus returns the result, having asked the client to retry if the result says that there was no room.
func (x *exchange) withRetryStatus(result *broker.Result) *broker.Result {
	switch result.Reason {
	case broker.ReasonCallerBusy:
		x.askToRetry(http.StatusTooManyRequests)
	case broker.ReasonOverloaded:
		x.askToRetry(http.StatusServiceUnavailable)
	}
	return result
}

// askToRetry gives the reply the status of a request that there was no room for.
// In a batch, others may have run, so no status invites a repeat of the whole.
func (x *exchange) askToRetry(status int) {
	if len(x.messages) > 1 {
		return
	}
	x.shed.Store(int32(status))
	x.stream.adopt(http.Header{"Retry-After": {flow.RetryAfter}})
}

func (x *exchange) callTool(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	name := m.Params.Text("name")
	args := m.Params.Get("arguments")
	if tool := builtinNamed(name); tool != nil {
		return tool.call(ctx, x, m).MCP(m.Method)
	}
	request := &broker.Request{
		Method: m.Method, Tool: name, Args: args, Peer: x.peer(m), HangUpCancels: x.modern, Cancelled: x.session.cancellation(m.ID),
	}
	if x.modern {
		request.Header = func(checks *tools.Checks) error {
			for _, mirror := range checks.Mirrors {
				if err := mirror.Check(x.request.Header, args); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return x.call(ctx, request).MCP(m.Method)
}

func (x *exchange) relay(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	return x.call(ctx, &broker.Request{Method: m.Method, Params: m.Params, Peer: x.peer(m)}).MCP(m.Method)
}

func (x *exchange) unsubscribe(_ context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if x.session != nil {
		x.session.unsubscribe(m.Params.Text("uri"))
		x.session.settle(news{Unsubscribe: m.Params.Text("uri")})
	}
	return rawjson.Object{}, nil
}

// list answers in one page, since some clients read no further.
func (x *exchange) list(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if m.Params.Text("cursor") != "" {
		return nil, &wire.Error{Code: jsonrpc.CodeInvalidParams, Message: "Lists have one page. Ask again without a cursor."}
	}
	b := x.endpoint.broker
	field := "resourceTemplates"
	entries := b.Templates
	switch m.Method {
	case "tools/list":
		field = "tools"
		entries = x.tools
	case "prompts/list":
		field = "prompts"
		entries = b.Prompts
	case "resources/list":
		field = "resources"
		entries = b.Resources
	}
	listed := entries(ctx, x.caller)
	var size int64
	for _, entry := range listed {
		size += int64(len(entry))
	}
	if err := memory.From(ctx).Take(ctx, size, 0); err != nil {
		x.askToRetry(httperr.Of(err).Status)
		return nil, &wire.Error{Code: jsonrpc.CodeInternalError, Message: noRoom("the list", err)}
	}
	return rawjson.Object{{Name: field, Value: rawjson.Array(listed...)}}, nil
}

func (x *exchange) tools(ctx context.Context, caller *policy.Caller) []jsontext.Value {
	b := x.endpoint.broker
	if s := x.session; s != nil {
		version := b.Versions(caller).Tools
		s.mu.Lock()
		s.listed = version
		s.mu.Unlock()
		s.tell(news{Listed: version})
	}
	severalProjects := len(b.Reachable(caller)) > 1
	var definitions []jsontext.Value
	for _, name := range broker.ReservedTools() {
		definitions = append(definitions, builtinNamed(name).definition(name, severalProjects))
	}
	return append(definitions, b.Tools(ctx, caller, x.modern)...)
}
