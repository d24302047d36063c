package mcp

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A rejection is a reply with an HTTP error status. A modern server sends some ordinary JSON-RPC errors that way too. What
// matters most about one is whether the request may have run, since a write must not be sent twice.
type rejection struct {
	resp tools.Response
	body []byte
	// rpcError is the JSON-RPC error in the body, or nil.
	rpcError *wire.Error
	// handled is set where the body has the request's own id, or was cut off and so may have had it.
	// The server has then read the request, and may have run it.
	handled bool
}

func readRejection(resp tools.Response, x *exchange) rejection {
	body, err := io.ReadAll(io.LimitReader(resp.Body, tools.MaxErrorBody))
	cutOff := err != nil || len(body) == tools.MaxErrorBody
	r := rejection{resp: resp, body: resp.Credential.Blank(body)}
	message := lastMessage(r.body)
	r.handled = cutOff || hasID(message, x.ID)
	if m, err := wire.Parse(message); err == nil {
		r.rpcError = m.Error
	}
	return r
}

// lastMessage returns the last event of a body that is an event stream, and any other body as it is.
func lastMessage(body []byte) []byte {
	events := wire.Events{Source: bufio.NewReader(bytes.NewReader(body)), Limit: int64(len(body))}
	message := body
	for {
		_, data, err := events.Next()
		if err != nil {
			return message
		}
		message = data
	}
}

// hasID reports whether a message has a request's id. Some servers give a number back as text.
func hasID(message []byte, id jsontext.Value) bool {
	got := rawjson.Fields(message).Get("id")
	return id != nil && (bytes.Equal(got, id) || rawjson.Text(got) == string(id))
}

// handledFunc returns the exchange's tools.Request.Handled, which is nil for a request that is safe to repeat.
func (x *exchange) handledFunc() func([]byte) bool {
	if !x.once {
		return nil
	}
	return func(body []byte) bool { return hasID(lastMessage(body), x.ID) }
}

// code returns the code of the JSON-RPC error in the body, or 0 if there is none.
func (r rejection) code() int64 {
	if r.rpcError == nil {
		return 0
	}
	return r.rpcError.Code
}

func (r rejection) stale() error {
	return tools.Fail(tools.Refused, "%w: %s", errStale, r.resp.Describe(r.body))
}

// failure returns the server's own error where that is all there is to say, and otherwise a Failure.
func (r rejection) failure(x *exchange) error {
	fate := r.resp.Fate()
	switch {
	case fate == tools.Dropped:
		// A proxy lost the server, whatever the body says.
	case r.handled && r.rpcError == nil:
		// The body may be a result, which the status contradicts.
		fate = tools.Unsure
	case r.resp.StatusCode == http.StatusTooManyRequests:
		// Only a Failure's text shows the Retry-After header.
		if r.handled {
			fate = tools.Failed
		}
	case fate == tools.Unsure && x.once && !r.handled:
		// The error comes from the server's transport, and the tool may have finished.
	case r.rpcError != nil:
		return r.rpcError
	}
	return tools.Fail(fate, "it answered %s", r.resp.Describe(r.body))
}

// errorFromStatus reads a reply with an error status, and returns the error that it stands for.
func (tr *httpTransport) errorFromStatus(ctx context.Context, x *exchange, resp tools.Response) error {
	r := readRejection(resp, x)
	mayConcernSession := resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusNotFound
	if x.opensSession() || !mayConcernSession {
		return r.failure(x)
	}
	if tr.id.Load() != nil && r.code() != sdk.CodeUnsupportedProtocolVersion {
		lost := tr.session.wasLostBefore(ctx, x, r, tr.post)
		if lost {
			return r.stale()
		}
	}
	if tr.mayHaveChangedRevision(r) {
		return tools.Fail(tools.Failed, "%w: %s", errMaybeStale, resp.Describe(r.body))
	}
	return r.failure(x)
}

// mayHaveChangedRevision reports whether a 400 or 404 is what a server of another revision would answer.
func (tr *httpTransport) mayHaveChangedRevision(r rejection) bool {
	switch {
	case r.code() == sdk.CodeUnsupportedProtocolVersion:
		return true
	case r.code() == sdk.CodeHeaderMismatch && !tr.session.modern():
		return true
	case tr.id.Load() == nil:
		return !r.handled || r.namesSession()
	}
	return !r.handled && bytes.Contains(bytes.ToLower(r.body), []byte("protocol version"))
}

var lostSessionWords = regexp.MustCompile(`(?i)(no valid|invalid|unknown|missing|expired) (mcp-)?session[ -]?id|` +
	`session( id)? (not found|has expired)|server not initialized`)

// namesSession reports whether the body is how servers' transports say that a session is lost.
func (r rejection) namesSession() bool {
	const transportError, sessionNotFound = -32000, -32001
	switch r.code() {
	case 0, transportError, sessionNotFound, jsonrpc.CodeInvalidRequest:
		return lostSessionWords.Match(r.body)
	}
	return false
}

// suggestsLostSession reports whether the rejection could be about the session. That should be a 404 (MCP 2025-11-25,
// Transports, "Session Management"), but many servers say it in a 400.
func (r rejection) suggestsLostSession() bool {
	if r.resp.StatusCode == http.StatusNotFound {
		return r.code() != jsonrpc.CodeMethodNotFound && r.code() != jsonrpc.CodeInvalidParams
	}
	return r.resp.StatusCode == http.StatusBadRequest && r.namesSession()
}

// A poster sends a message within a session.
type poster func(context.Context, *wire.Message) (tools.Response, error)

// wasLostBefore reports whether x was rejected because the session was lost before it came, so that it did not run.
// A tool's own failure can look the same, so where there is doubt the session is sent a ping: a lost one rejects
// that in the same way. A session that is lost but rejects the ping differently is ended, for the next call's sake.
func (s *session) wasLostBefore(ctx context.Context, x *exchange, r rejection, post poster) bool {
	if !r.suggestsLostSession() {
		return false
	}
	if !r.handled && (!x.once || r.namesSession()) {
		return true
	}
	ping := &exchange{Message: wire.Message{ID: wire.Number(s.lastID.Add(1)), Method: "ping"}}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	resp, err := post(ctx, &ping.Message)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return false
	}
	second := readRejection(resp, ping)
	if !second.suggestsLostSession() {
		return false
	}
	if r.sameAs(second) {
		return true
	}
	s.provider.retire(s)
	return false
}

// sameAs reports whether two requests were rejected in the same way.
func (r rejection) sameAs(other rejection) bool {
	if r.resp.StatusCode != other.resp.StatusCode || r.handled != other.handled {
		return false
	}
	if r.rpcError == nil || other.rpcError == nil {
		return r.rpcError == other.rpcError
	}
	return r.rpcError.Code == other.rpcError.Code && r.rpcError.Message == other.rpcError.Message
}
