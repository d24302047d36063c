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

// envelopeDepth is how many objects can enclose an action's arguments: the message, its params, and the
// arguments of call_connector.
const envelopeDepth = 3

// readBody reads the whole body, and counts it on the request's memory lease.
func (x *exchange) readBody(body io.Reader) ([]byte, error) {
	limit := x.endpoint.opts.MaxRequest
	return x.endpoint.core.Memory.RequestCost(limit).ReadAll(x.ctx, body, x.request.ContentLength)
}

// rejectBody answers a request for which readBody failed.
func (x *exchange) rejectBody(err error) {
	x.stream.w.Header().Set("Connection", "close")
	switch {
	case errors.Is(err, egress.ErrTooLarge):
		limit := x.endpoint.opts.MaxRequest
		x.reject(http.StatusRequestEntityTooLarge, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("The request is larger than the limit of %d bytes. Send less, or raise --max-request.", limit))
		x.discardBody()
	case memory.Refused(err):
		x.refuseForMemory(err)
	default:
		x.reject(http.StatusBadRequest, jsonrpc.CodeParseError, "The request's body did not arrive whole. Send it again.")
	}
}

// refuseForMemory answers a request that the memory budget has refused, and closes its connection.
func (x *exchange) refuseForMemory(why error) {
	x.stream.addHeaders(http.Header{"Connection": {"close"}})
	if memory.Busy(why) {
		x.stream.addHeaders(http.Header{"Retry-After": {flow.RetryAfter}})
	}
	x.reject(httperr.Of(why).Status, jsonrpc.CodeInternalError, "Not run. "+outOfMemoryText("the request", why))
	x.discardBody()
}

// outOfMemoryText tells a model that the memory budget has refused something, and what to do next.
func outOfMemoryText(what string, why error) string {
	next := "Wait a few seconds and try again."
	if !memory.Busy(why) {
		next = "Ask for less, or tell the user."
	}
	return fmt.Sprintf("There is no room for %s: %v. %s", what, why, next)
}

// discardBody gives back the memory of a refused request, and throws away the rest of its body. A client that
// is still sending might otherwise see a broken connection instead of the refusal.
func (x *exchange) discardBody() {
	memory.From(x.ctx).Close()
	flow.Linger(x.stream.w, x.request)
}

// parseOrReject sets x.messages, and returns the text of each. If it reports false, it has answered the
// request.
func (x *exchange) parseOrReject(body []byte, batch bool) ([]jsontext.Value, bool) {
	limit := x.endpoint.core.Broker.MaxDepth()
	if err := rawjson.CheckDepth(body, limit+envelopeDepth); err != nil {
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
		if err == nil && batch {
			err = checkBatched(m, x.messages)
		}
		if err != nil {
			x.rejectUnreadable(text, err)
			return nil, false
		}
		x.messages = append(x.messages, m)
	}
	if batch {
		if err := memory.From(x.ctx).Take(x.ctx, int64(len(texts))*batchedCost, 0); err != nil {
			x.refuseForMemory(err)
			return nil, false
		}
	}
	return texts, true
}

// checkBatched returns an error if m cannot follow the earlier messages of a batch.
func checkBatched(m *wire.Message, earlier []*wire.Message) error {
	switch {
	case m.Method != "" && findRequest(earlier, m.ID) != nil:
		return errors.New("two requests in the batch have the same id")
	case m.Method == wire.Listen:
		return errors.New(wire.Listen + " cannot be part of a batch")
	}
	return nil
}

// rejectUnreadable answers a text that is no message. JSON-RPC 2.0, section 5.1, has one code for bad JSON and
// another for a bad request.
func (x *exchange) rejectUnreadable(text jsontext.Value, why error) {
	code := int64(jsonrpc.CodeInvalidRequest)
	if !text.IsValid(jsontext.AllowDuplicateNames(true)) {
		code = jsonrpc.CodeParseError
	}
	x.reject(http.StatusBadRequest, code, "The request cannot be read: "+rawjson.Explain(why)+".")
}

// splitBatch returns the messages of a batch, and none if it is malformed or has more than maxBatch.
func splitBatch(body []byte) []jsontext.Value {
	// The messages are counted first, since splitting a huge array would take much memory.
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
