package endpoint

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/broker"
	"gatehouse/broker/listing"
	"gatehouse/internal/httperr"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/server/flow"
	"gatehouse/tools"
)

// A methodHandler answers one request with a result or an error.
type methodHandler func(context.Context, *wire.Message) (rawjson.Object, *wire.Error)

// handlerFor returns the function that answers a method, or nil for one that the SDK answers itself.
func (x *exchange) handlerFor(method string) methodHandler {
	switch method {
	case wire.CallTool:
		return x.callTool
	case wire.GetPrompt, wire.ReadResource, wire.Complete:
		return x.forward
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

// answerOne answers a request that is alone in its body, and sends the reply.
func (x *exchange) answerOne(m *wire.Message) {
	reply := wire.Message{ID: m.ID}
	reply.Result, reply.Error = x.answer(x.ctx, m)
	status := x.httpStatus(reply.Error)
	if reply.Error != nil || reply.Result.Size() > socketBuffer {
		// What may be large is written in parts, so that it is not copied.
		x.stream.finish(status, reply.Parts()...)
		return
	}
	buffer := replyBuffers.Get().(*[]byte)
	*buffer = reply.Append((*buffer)[:0])
	x.stream.finish(status, *buffer)
	replyBuffers.Put(buffer)
}

// replyBuffers holds the buffers in which small replies are put together, so that each takes one write.
var replyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// answer runs the handler of a request that has passed the protocol's checks. An older client can cancel it meanwhile.
func (x *exchange) answer(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if x.session != nil {
		var done func()
		ctx, done = x.session.track(ctx, m.ID)
		defer done()
	}
	handle := x.handlerFor(m.Method)
	result, err := handle(ctx, m)
	if err != nil {
		return nil, err
	}
	return x.forRevision(m.Method, result), nil
}

// call hands a request to the broker, which governs it.
func (x *exchange) call(ctx context.Context, request *broker.Request) *broker.Result {
	result := x.endpoint.core.Broker.Call(ctx, x.caller, request)
	x.askToRetryIfBusy(result)
	return result
}

// askToRetryIfBusy calls askToRetry if the result says that the caller or the server has too much in flight.
func (x *exchange) askToRetryIfBusy(result *broker.Result) {
	switch result.Reason {
	case broker.ReasonCallerBusy:
		x.askToRetry(http.StatusTooManyRequests)
	case broker.ReasonOverloaded:
		x.askToRetry(http.StatusServiceUnavailable)
	}
}

// askToRetry gives the reply an HTTP status that tells the client to try again later, and a Retry-After
// header. It does nothing for a batch, whose other requests may have run and must not be repeated.
func (x *exchange) askToRetry(status int) {
	if len(x.messages) > 1 {
		return
	}
	x.retryStatus.Store(int32(status))
	x.stream.addHeaders(http.Header{"Retry-After": {flow.RetryAfter}})
}

// callTool answers tools/call, for a built-in tool or for a connector's action.
func (x *exchange) callTool(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	name := m.Params.Text("name")
	tool := builtinNamed(name)
	if tool != nil {
		return x.callBuiltin(ctx, tool, m).MCP(m.Method)
	}
	args := m.Params.Get("arguments")
	request := &broker.Request{
		Method:         m.Method,
		Tool:           name,
		Args:           args,
		ArgsWellFormed: true,
		Peer:           x.peer(m),
		// A modern client cancels by hanging up (MCP 2026-07-28, Streamable HTTP, "Cancellation"). An older one sends a notice.
		HangUpCancels: x.modern,
		Cancelled:     x.session.cancellation(m.ID),
	}
	if x.modern {
		request.Header = func(checks *tools.Checks) error { return x.checkParamHeaders(checks, args) }
	}
	return x.call(ctx, request).MCP(m.Method)
}

// checkParamHeaders checks that each argument which the tool mirrors in a header has the same value there
// (MCP 2026-07-28, Streamable HTTP, "Server Behavior for Custom Headers").
func (x *exchange) checkParamHeaders(checks *tools.Checks, args jsontext.Value) error {
	for _, mirror := range checks.Mirrors {
		if err := mirror.Check(x.request.Header, args); err != nil {
			return err
		}
	}
	return nil
}

// forward answers a request for a prompt, a resource or a completion, which the broker governs like any call.
func (x *exchange) forward(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	request := &broker.Request{Method: m.Method, Params: m.Params, Peer: x.peer(m)}
	return x.call(ctx, request).MCP(m.Method)
}

// list answers a request for tools, prompts, resources or templates. It gives them all in one page, since some
// clients read no further.
func (x *exchange) list(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if m.Params.Text("cursor") != "" {
		return nil, &wire.Error{Code: jsonrpc.CodeInvalidParams, Message: "Lists have one page. Ask again without a cursor."}
	}
	lister := x.endpoint.core.Lister
	field := "resourceTemplates"
	entries := lister.Templates
	switch m.Method {
	case "tools/list":
		field = "tools"
		client := listing.Client{Exact: x.modern, Widgets: showsWidgets(x.peer(m).Capabilities)}
		entries = func(ctx context.Context, caller *policy.Caller) []jsontext.Value { return x.tools(ctx, caller, client) }
	case "prompts/list":
		field = "prompts"
		entries = lister.Prompts
	case "resources/list":
		field = "resources"
		entries = lister.Resources
	}
	listed := entries(ctx, x.caller)
	var size int64
	for _, entry := range listed {
		size += int64(len(entry))
	}
	if err := memory.From(ctx).Take(ctx, size, 0); err != nil {
		x.askToRetry(httperr.Of(err).Status)
		return nil, &wire.Error{Code: jsonrpc.CodeInternalError, Message: outOfMemoryText("the list", err)}
	}
	return rawjson.Object{{Name: field, Value: rawjson.Array(listed...)}}, nil
}

// tools returns the definitions of the built-in tools, and then those of the actions that are published to the
// caller.
func (x *exchange) tools(ctx context.Context, caller *policy.Caller, client listing.Client) []jsontext.Value {
	lister := x.endpoint.core.Lister
	if x.session != nil {
		x.session.noteToolsListed(lister.Versions(caller).Tools)
	}
	severalProjects := len(x.endpoint.core.Projects.Reachable(caller)) > 1
	var definitions []jsontext.Value
	for _, name := range listing.ReservedTools() {
		definitions = append(definitions, builtinNamed(name).definition(name, severalProjects))
	}
	return append(definitions, lister.Tools(ctx, caller, client)...)
}
