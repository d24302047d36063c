package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// checkResult refuses a response that is not the finished result of its call, which would otherwise pass for a success. Only
// a modern client can take an input_required result (MCP 2026-07-28, Overview, "ResultType").
func checkResult(call *tools.Invocation, result rawjson.Object) error {
	switch result.Text("resultType") {
	case "", "complete":
		if isResultOf(call.Method, result) {
			return nil
		}
	case wire.InputRequired:
		if call.Peer != nil && call.Peer.Ask == nil {
			return nil
		}
		return tools.Fail(tools.Failed, "it needs input to finish, and this call can give none")
	}
	return tools.Fail(tools.Unsure, "its reply is not a result of %s: %q", call.Method, tools.Excerpt(result.JSON()))
}

// isResultOf reports whether a result has the shape that its method promises. Only a tool's is checked (MCP 2026-07-28,
// Tools, "Tool Result"). The kind of a missing member is 0.
func isResultOf(method string, result rawjson.Object) bool {
	if method != wire.CallTool {
		return true
	}
	switch result.Get("isError").Kind() {
	case 't':
		return true
	case 'f', 'n', 0:
	default:
		return false
	}
	switch result.Get("content").Kind() {
	case '[', 'n': // Servers in Go write an empty list as null.
		return true
	case 0:
		// A tool with nothing to say may send an empty result, which the SDKs' clients take for a success.
		return result.Get("structuredContent") != nil || len(result.Without("_meta", "isError", "resultType")) == 0
	}
	return false
}

// readMessage reads a reply that is one message. If it cannot be read whole, its start shows whether the call ran.
func readMessage(ctx context.Context, t *tools.Target, resp tools.Response) ([]byte, error) {
	var start []byte
	if resp.ContentLength < 0 {
		start = resp.Peek(wire.StartSize)
	}
	body, err := t.ReadBody(ctx, resp)
	failure, failed := errors.AsType[*tools.Failure](err)
	if !failed || failure.Fate != tools.Withheld {
		return body, err
	}
	if start == nil { // A reply of known length is refused unread.
		start = resp.Peek(wire.StartSize)
	}
	if startsResult(bytes.NewReader(start)) {
		return nil, err
	}
	return nil, &tools.Failure{Fate: tools.Unsure, Err: failure.Err}
}

// tooLarge is the failure of a call that met a message past the limit. Only a result
// shows that the call ran: the message may as well be an error, a notice or a line of a log.
func tooLarge(t *tools.Target, cause error) error {
	if memory.Refused(cause) {
		return tools.Unread(tools.Unsure, cause)
	}
	if message, ok := errors.AsType[*wire.TooLargeError](cause); ok && startsResult(bytes.NewReader(message.Start)) {
		return t.TooLarge()
	}
	return tools.Fail(tools.Unsure, "%s", t.TooLarge().Error())
}

// startsResult reports whether the start of a message reaches its member "result".
func startsResult(start io.Reader) bool {
	decoder := jsontext.NewDecoder(start)
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() != '{' {
		return false
	}
	for {
		name, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if name.String() == "result" {
			return true
		}
		if err := decoder.SkipValue(); err != nil {
			return false
		}
	}
}
