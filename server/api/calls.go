package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/server/flow"
)

// A CallRequest has the arguments of the call_connector tool.
type CallRequest struct {
	// Tool is "<slug>.<name>".
	Tool    string         `json:"tool"`
	Args    jsontext.Value `json:"args,omitzero"`
	Account string         `json:"account,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	Again   bool           `json:"again,omitzero"`
}

// A CallReply is what a call came to, whatever its HTTP status.
type CallReply struct {
	broker.Outcome `json:",inline"`
	// Message says what happened and what to do next. Beside a Result it is mostly empty.
	Message string `json:"message,omitempty"`
	// DownstreamError is the downstream's own JSON-RPC error.
	DownstreamError jsontext.Value `json:"downstream_error,omitzero"`
	// Result is the tool's result, as an MCP client would get it.
	Result jsontext.Value `json:"result,omitzero"`
}

// replyCall makes a handler of a function that returns a call's result.
func replyCall(f func(request) (*broker.Result, error)) handler {
	return handler{out: reflect.TypeFor[CallReply](), serve: func(w http.ResponseWriter, r request) error {
		result, err := f(r)
		if err != nil {
			return err
		}
		parts := encodeCallReply(result)
		w.Header().Set("Content-Type", jsonType)
		if result.Reason == broker.ReasonCallerBusy || result.Reason == broker.ReasonOverloaded {
			w.Header().Set("Retry-After", flow.RetryAfter)
		}
		w.WriteHeader(statusOf(result.Outcome))
		for _, part := range parts {
			_, _ = w.Write(part) // This fails only when the client has gone.
		}
		return nil
	}}
}

// encodeCallReply returns the JSON of a [CallReply], in parts that are to be written one after another.
// What came from the downstream is joined on as text, so that it is not encoded again.
func encodeCallReply(result *broker.Result) [][]byte {
	reply := rawjson.Fields(rawjson.Marshal(CallReply{Outcome: result.Outcome, Message: result.Text}))
	if result.Error != nil && result.Reason == broker.ReasonDownstream {
		reply = reply.With("downstream_error", rawjson.Marshal(result.Error))
	}
	if result.Body == nil {
		return [][]byte{append(reply.JSON(), '\n')}
	}
	unannotated := broker.Result{Outcome: result.Outcome, Body: result.Body}
	upToResult := bytes.TrimSuffix(reply.With("result", nil).JSON(), []byte("}"))
	return wire.PartsOf(upToResult, unannotated.ToolResult(), "}\n")
}

// statusOf returns the HTTP status for a call's outcome. It is a 5xx only where a repeat does no harm, because HTTP
// clients and proxies repeat those: the call did not leave, only reads, or is answered from the store.
func statusOf(o broker.Outcome) int {
	switch {
	case o.Reason == broker.ReasonCallerBusy:
		return http.StatusTooManyRequests
	case o.Reason == broker.ReasonOverloaded:
		return http.StatusServiceUnavailable
	case o.NotRunAgain && (o.Status == callstatus.OK || o.Status == callstatus.Error):
		return http.StatusConflict
	case o.Status == callstatus.OK:
		return http.StatusOK
	case o.Status == callstatus.PendingApproval:
		return http.StatusAccepted
	case o.Reason == broker.ReasonUnavailable || o.Reason == broker.ReasonStore:
		return http.StatusServiceUnavailable
	case o.Status != callstatus.Denied:
		return http.StatusFailedDependency
	}
	switch o.Reason {
	case broker.ReasonInvalid:
		return http.StatusBadRequest
	case broker.ReasonUnknownAction:
		return http.StatusNotFound
	case broker.ReasonAccountRequired, broker.ReasonNotConnected:
		return http.StatusConflict
	case broker.ReasonRateLimited:
		return http.StatusTooManyRequests
	}
	return http.StatusForbidden
}

func (a *API) call(r request) (*broker.Result, error) {
	var in CallRequest
	body := a.core.InFlight.Meter(r.caller, r.Body, r.ContentLength)
	defer body.Close()
	err := r.readBody(body, &in)
	if errors.Is(err, errkind.ErrTooLarge) || memory.Refused(err) {
		return nil, err
	}
	req := &broker.Request{
		Method:  wire.CallTool,
		Project: r.project(),
		Action:  in.Tool,
		Args:    in.Args,
		Account: in.Account,
		Reason:  in.Reason,
		Again:   in.Again,
	}
	// A malformed attempt is still counted and recorded.
	if err != nil {
		req.Malformed = err.Error()
	} else if in.Tool == "" {
		req.Malformed = `the body names no action: give "tool" as <connector>.<name>`
	}
	if r.caller, err = r.reauthenticate(); err != nil {
		return nil, err
	}
	return a.core.Broker.Call(r.Context(), r.caller, req), nil
}

func (a *API) await(r request) (*broker.Result, error) {
	wait := broker.AwaitTime
	if r.query.Has("wait") {
		seconds, err := strconv.ParseUint(r.query.Get("wait"), 10, 8)
		wait = time.Duration(seconds) * time.Second
		if err != nil || wait > broker.AwaitTime {
			return nil, errkind.Errorf(
				errkind.ErrInvalid,
				"wait must be a whole number of seconds from 0 to %.0f: to wait longer, ask again",
				broker.AwaitTime.Seconds(),
			)
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stop := context.AfterFunc(a.waits, cancel)
	defer stop()
	result, err := a.core.Broker.Await(ctx, r.caller, r.PathValue("id"), wait)
	if _, authErr := r.reauthenticate(); authErr != nil {
		return nil, authErr
	}
	return result, err
}
