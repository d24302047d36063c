package gatewaytest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// capabilities are those that desktop and editor clients declare, less elicitation in URL mode.
	// With that, await_approval would ask a raw client to open a link, and it answers no requests.
	capabilities = `{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{}}}`
	clientInfo   = `{"name":"` + ClientName + `","version":"1"}`
)

// A Raw client sends JSON-RPC exactly as it is written, well formed or not.
type Raw struct {
	// Header goes on every request.
	Header http.Header

	t        T
	endpoint string
	era      Era
	lastID   atomic.Int64
}

// Raw returns a raw client of the gateway.
func (g *Site) Raw(token string, era Era) *Raw {
	g.t.Helper()
	return NewRaw(g.t, g.MCP, token, era)
}

// NewRaw returns a raw client of any endpoint. A legacy one has done its handshake.
func NewRaw(t T, endpoint, token string, era Era) *Raw {
	t.Helper()
	r := &Raw{t: t, endpoint: endpoint, era: era, Header: http.Header{
		"Authorization": {"Bearer " + token},
		"Content-Type":  {"application/json"},
		"Accept":        {"application/json, text/event-stream"},
	}}
	if era == Modern {
		r.Header.Set("Mcp-Protocol-Version", string(era))
		return r
	}
	reply := r.Send(
		r.Request("initialize", "", `"protocolVersion":"`+string(era)+`","capabilities":`+capabilities+`,"clientInfo":`+clientInfo),
	)
	if reply.Result == nil {
		t.Fatalf("initialize: %d %s", reply.Status, reply.Body)
	}
	r.Header.Set("Mcp-Protocol-Version", string(era))
	if session := reply.Header.Get("Mcp-Session-Id"); session != "" {
		r.Header.Set("Mcp-Session-Id", session)
	}
	r.Send(r.Post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return r
}

// Post returns a request with this body.
func (r *Raw) Post(body string) *http.Request {
	r.t.Helper()
	req := NewRequest(r.t, http.MethodPost, r.endpoint, body)
	req.Header = r.Header.Clone()
	return req
}

// Request returns a JSON-RPC request as the client's era wants it. Members are those
// of params, without the braces. Name is the tool, prompt or URI among them, or "".
func (r *Raw) Request(method, name, members string) *http.Request {
	r.t.Helper()
	if r.era == Modern {
		members = strings.TrimPrefix(members+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"`+string(Modern)+
			`","io.modelcontextprotocol/clientCapabilities":`+capabilities+`,"io.modelcontextprotocol/clientInfo":`+clientInfo+`}`, ",")
	}
	req := r.Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, r.lastID.Add(1), method, members))
	if r.era == Modern {
		req.Header.Set("Mcp-Method", method)
		if name != "" {
			req.Header.Set("Mcp-Name", name)
		}
	}
	return req
}

// CallRequest returns the request that calls a tool.
func (r *Raw) CallRequest(tool, args string) *http.Request {
	r.t.Helper()
	return r.Request("tools/call", tool, `"name":"`+tool+`","arguments":`+args)
}

// A Reply is an HTTP response, and the JSON-RPC response in it if there is one.
type Reply struct {
	Response
	Result jsontext.Value
	Error  *jsonrpc.Error
}

// Send sends a request and reads its reply, as JSON or as an event stream.
func (r *Raw) Send(req *http.Request) Reply {
	r.t.Helper()
	reply := Reply{Response: Do(r.t, req)}
	var last string
	switch kind := reply.Header.Get("Content-Type"); {
	case strings.HasPrefix(kind, "application/json"):
		last = reply.Body
	case strings.HasPrefix(kind, "text/event-stream"):
		for line := range strings.Lines(reply.Body) {
			if data, ok := strings.CutPrefix(line, "data:"); ok {
				last = data
			}
		}
	}
	if strings.Contains(last, `"jsonrpc"`) {
		message := Decode[struct {
			Result jsontext.Value `json:"result"`
			Error  *jsonrpc.Error `json:"error"`
		}](r.t, last)
		reply.Result = message.Result
		reply.Error = message.Error
	}
	return reply
}

// Call calls a tool. The result's JSON is byte for byte what the gateway sent.
func (r *Raw) Call(tool, args string) Result {
	r.t.Helper()
	reply := r.Send(r.CallRequest(tool, args))
	if reply.Error != nil {
		return Result{Error: reply.Error, t: r.t}
	}
	if reply.Result == nil {
		r.t.Fatalf("calling %s: %d %.2000s", tool, reply.Status, reply.Body)
	}
	return ParseResult(r.t, string(reply.Result))
}
