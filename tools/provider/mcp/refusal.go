package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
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

// errStale means that the downstream has forgotten the session, and did not act on the request.
var errStale = errors.New("it no longer knows the session")

// errSuspect is a refusal that would be errStale if the downstream has changed revision since the session opened.
var errSuspect = errors.New("it turned the request away")

// A rejection is a reply with an error status. On 2026-07-28 ordinary JSON-RPC errors come that way too.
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

// handled returns the tools.Request.Handled for the exchange.
func (x *exchange) handled() func([]byte) bool {
	if !x.once {
		return nil
	}
	return func(body []byte) bool { return hasID(lastMessage(body), x.ID) }
}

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
	case r.handled && r.rpcError == nil: // a result, say, which the status contradicts
		fate = tools.Unsure
	case r.resp.StatusCode == http.StatusTooManyRequests: // its Retry-After must not be lost
		if r.handled {
			fate = tools.Failed
		}
	case fate == tools.Unsure && x.once && !r.handled: // the error is the transport's, and the tool may have finished
	case r.rpcError != nil:
		return r.rpcError
	}
	return tools.Fail(fate, "it answered %s", r.resp.Describe(r.body))
}

// refusal reads a reply with an error status, and returns the error that it stands for.
func (l *httpLink) refusal(ctx context.Context, x *exchange, resp tools.Response) error {
	r := readRejection(resp, x)
	opening := x.Method == discover || x.Method == wire.Initialize
	switch {
	case opening || resp.StatusCode != http.StatusBadRequest && resp.StatusCode != http.StatusNotFound:
	case r.code() != sdk.CodeUnsupportedProtocolVersion && l.id.Load() != nil && l.session.lostBefore(ctx, x, r, l.post):
		return r.stale()
	case l.mayHaveChangedRevision(r):
		return tools.Fail(tools.Failed, "%w: %s", errSuspect, resp.Describe(r.body))
	}
	return r.failure(x)
}

// mayHaveChangedRevision reports whether a 400 or 404 is what a server of another revision would answer.
func (l *httpLink) mayHaveChangedRevision(r rejection) bool {
	switch {
	case r.code() == sdk.CodeUnsupportedProtocolVersion:
		return true
	case r.code() == sdk.CodeHeaderMismatch && !l.session.modern():
		return true
	case l.id.Load() == nil:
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

// suggestsLostSession reports whether the rejection could be about the session.
// That should be a 404, but many servers say it in a 400.
func (r rejection) suggestsLostSession() bool {
	if r.resp.StatusCode == http.StatusNotFound {
		return r.code() != jsonrpc.CodeMethodNotFound && r.code() != jsonrpc.CodeInvalidParams
	}
	return r.resp.StatusCode == http.StatusBadRequest && r.namesSession()
}

// A poster sends a message within a session.
type poster func(context.Context, *wire.Message) (tools.Response, error)

// lostBefore reports whether x was rejected because the session was lost before it came, so that it did not run.
// A tool's own failure can look the same, so where there is doubt the session is sent a ping: a lost one rejects
// that in the same way. A session that is lost but rejects the ping differently is ended, for the next call's sake.
func (s *session) lostBefore(ctx context.Context, x *exchange, r rejection, post poster) bool {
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
	s.provider.abandon(s)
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
