package endpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/egress"
	"gatehouse/internal/httperr"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/server/flow"
)

// This file reads a request's body into messages, or refuses it.

// envelopeDepth is how far down a request holds arguments, at most: in params, in call_connector's own.
const envelopeDepth = 3

// readBody returns the body, or answers the request and reports false. It closes metered if it refuses.
func (x *exchange) readBody(metered io.ReadCloser) ([]byte, bool) {
	limit := x.endpoint.opts.MaxRequest
	body, err := x.endpoint.broker.RequestCost(limit).ReadAll(x.ctx, metered, x.request.ContentLength)
	if err == nil {
		return body, true
	}
	metered.Close()
	x.stream.w.Header().Set("Connection", "close")
	switch {
	case errors.Is(err, egress.ErrTooLarge):
		x.reject(http.StatusRequestEntityTooLarge, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("The request is larger than the limit of %d bytes. Send less, or raise --max-request.", limit))
		x.linger()
	case memory.Refused(err):
		x.shedBody(err)
	default:
		x.reject(http.StatusBadRequest, jsonrpc.CodeParseError, "The request's body did not arrive whole. Send it again.")
	}
	return nil, false
}

// shedBody answers a request that there is no room to read.
func (x *exchange) shedBody(why error) {
	x.stream.adopt(http.Header{"Connection": {"close"}})
	if memory.Busy(why) {
		x.stream.adopt(http.Header{"Retry-After": {flow.RetryAfter}})
	}
	x.reject(httperr.Of(why).Status, jsonrpc.CodeInternalError, "Not run. "+noRoom("the request", why))
	x.linger()
}

// noRoom words a refusal for lack of memory.
func noRoom(what string, why error) string {
	next := "Wait a few seconds and try again."
	if !memory.Busy(why) {
		next = "Ask for less, or tell the user."
	}
	return fmt.Sprintf("There is no room for %s: %v. %s", what, why, next)
}

// linger ends the lease of a request whose body has been refused, and throws away the rest of that.
func (x *exchange) linger() {
	memory.From(x.ctx).Close()
	flow.Linger(x.stream.w, x.request)
}

// parse sets x.messages and returns their texts, or answers the request and reports false.
func (x *exchange) parse(body []byte, batch bool) ([]jsontext.Value, bool) {
	limit := x.endpoint.broker.MaxDepth()
	if rawjson.CheckDepth(body, limit+envelopeDepth) != nil {
		x.reject(http.StatusBadRequest, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("The JSON is nested more than %d levels deep. Flatten it, or raise --max-depth.", limit))
		return nil, false
	}
	texts := []jsontext.Value{body}
	if batch {
		texts = splitBatch(body)
	}
	if len(texts) == 0 {
		x.reject(http.StatusBadRequest, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("A batch is a well-formed JSON array of 1 to %d messages.", maxBatch))
		return nil, false
	}
	values := valueCount{needed: mayHaveTooMany(body)}
	for _, text := range texts {
		m, err := values.parse(text)
		switch {
		case err != nil:
		case m.Method != "" && findRequest(x.messages, m.ID) != nil:
			err = errors.New("two requests in the batch have the same id")
		case batch && m.Method == wire.Listen:
			err = errors.New(wire.Listen + " cannot be part of a batch")
		}
		if err != nil {
			x.rejectUnreadable(text, err)
			return nil, false
		}
		x.messages = append(x.messages, m)
	}
	if batch {
		if err := memory.From(x.ctx).Take(x.ctx, int64(len(texts))*batchedCost, 0); err != nil {
			x.shedBody(err)
			return nil, false
		}
	}
	return texts, true
}

func (x *exchange) rejectUnreadable(text jsontext.Value, why error) {
	code := int64(jsonrpc.CodeInvalidRequest)
	if !text.IsValid(jsontext.AllowDuplicateNames(true)) {
		code = jsonrpc.CodeParseError
	}
	x.reject(http.StatusBadRequest, code, "The request cannot be read: "+rawjson.Explain(why)+".")
}

// splitBatch returns the messages of a batch, and none if it is malformed or has too many.
func splitBatch(body []byte) []jsontext.Value {
	d := jsontext.NewDecoder(bytes.NewBuffer(body), rawjson.Lenient())
	_, err := d.ReadToken()
	for n := 0; err == nil && d.PeekKind() != ']'; n++ {
		if n == maxBatch {
			return nil
		}
		err = d.SkipValue()
	}
	return rawjson.Elements(body)
}
