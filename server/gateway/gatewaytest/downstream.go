package gatewaytest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/testenv"
)

// A Downstream is an MCP server that keeps a ledger of what it is sent, and whose
// answers a test can replace with its own.
type Downstream struct {
	// URL is its MCP endpoint.
	URL string

	t       T
	address string
	handler http.Handler
	server  *http.Server

	mu      sync.Mutex
	ledger  []Request
	scripts map[string]Script
}

// A Request is one HTTP request that reached a downstream.
type Request struct {
	Verb   string
	Header http.Header
	Query  url.Values
	Body   string
	// The rest is set as far as Body is JSON-RPC. Args are a tool's, exactly as they were sent.
	ID, Method, Name, Args string
}

// A Script answers a request in place of the server.
type Script func(*Exchange)

// An Exchange is a request that a Script is answering.
type Exchange struct {
	Request
	Writer http.ResponseWriter
	// Gone is closed when the gateway hangs up.
	Gone <-chan struct{}
	// Pass lets the real server answer.
	Pass func()
}

// Reply sends a response with this member: "result" or "error", and its JSON.
func (e *Exchange) Reply(member, value string) {
	e.Writer.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(e.Writer, `{"jsonrpc":"2.0","id":%s,%q:%s}`, e.ID, member, value)
}

// HangUp closes the connection without a response.
func (*Exchange) HangUp() { panic(http.ErrAbortHandler) }

// Serve serves a go-sdk server over Streamable HTTP, in one era only.
func Serve(t T, era Era, server *mcp.Server) *Downstream {
	t.Helper()
	d := &Downstream{t: t, address: testenv.Address(t), scripts: map[string]Script{}}
	d.URL = "http://" + d.address + "/mcp"
	d.handler = mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: era == Modern},
	)
	d.Start()
	t.Cleanup(d.Stop)
	return d
}

// Notes serves get_note (a read), send_note (a write) and delete_note (destructive).
// Each takes id, to, text and anything else, and answers with its name and its arguments.
func Notes(t T, era Era) *Downstream {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	for name, hints := range map[string]*mcp.ToolAnnotations{
		"get_note":    {ReadOnlyHint: true},
		"send_note":   {DestructiveHint: new(false)},
		"delete_note": {DestructiveHint: new(true)},
	} {
		schema := jsontext.Value(`{"type":"object","properties":{"id":{"type":"integer"},"to":{"type":"string"},"text":{"type":"string"}}}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema, Annotations: hints},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " " + string(req.Params.Arguments)}}}, nil
			})
	}
	return Serve(t, era, server)
}

// Start listens again after Stop, at the same URL.
func (d *Downstream) Start() {
	d.t.Helper()
	testenv.AwaitFree(d.t, d.address)
	listener, err := net.Listen("tcp", d.address)
	Check(d.t, err)
	server := &http.Server{Handler: http.HandlerFunc(d.serve)}
	d.server = server
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
}

// Stop drops every connection and refuses new ones.
func (d *Downstream) Stop() { d.server.Close() }

// On hands the requests for a tool or a method, or "*" for all others, to a script. Nil takes it away.
func (d *Downstream) On(name string, script Script) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scripts[name] = script
}

// Requests returns the ledger.
func (d *Downstream) Requests() []Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.ledger)
}

// Calls returns the calls of one tool in the ledger.
func (d *Downstream) Calls(tool string) []Request {
	return slices.DeleteFunc(d.Requests(), func(r Request) bool { return r.Method != "tools/call" || r.Name != tool })
}

// Saw ends the test unless the ledger has exactly n calls of the tool, and returns them.
func (d *Downstream) Saw(n int, tool string) []Request {
	d.t.Helper()
	calls := d.Calls(tool)
	if len(calls) != n {
		d.t.Fatalf("the downstream saw %d calls of %s, want %d", len(calls), tool, n)
	}
	return calls
}

func (d *Downstream) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Name string         `json:"name"`
			Args jsontext.Value `json:"arguments"`
		} `json:"params"`
	}
	_ = json.Unmarshal(body, &message) // a GET has no message, and the server judges the others
	e := &Exchange{Writer: w, Gone: r.Context().Done(), Pass: func() { d.handler.ServeHTTP(w, r) }, Request: Request{
		Verb: r.Method, Header: r.Header.Clone(), Query: r.URL.Query(), Body: string(body),
		ID: string(message.ID), Method: message.Method, Name: message.Params.Name, Args: string(message.Params.Args),
	}}
	d.enter(e.Request)(e)
}

// enter writes a request into the ledger and returns what answers it.
func (d *Downstream) enter(r Request) Script {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ledger = append(d.ledger, r)
	for _, name := range []string{r.Name, r.Method, "*"} {
		if script := d.scripts[name]; script != nil {
			return script
		}
	}
	return func(e *Exchange) { e.Pass() }
}
