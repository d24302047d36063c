package gatewaytest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ClientName is the name that the harness's clients register with.
const ClientName = "Harness client"

// An Account names the account that a call ran as.
type Account struct {
	ConnectionID string `json:"connection_id"`
	Label        string `json:"label"`
	OwnerType    string `json:"owner_type"`
}

// An Outcome is a result's _meta["gatehouse/call"].
type Outcome struct {
	Status            string    `json:"status"`
	ExecutionID       string    `json:"execution_id"`
	Action            string    `json:"action"`
	Account           Account   `json:"account"`
	Reason            string    `json:"reason"`
	Held              string    `json:"held"`
	BatchURL          string    `json:"batch_url"`
	Edited            bool      `json:"edited"`
	ApprovalURL       string    `json:"approval_url"`
	ExpiresAt         time.Time `json:"expires_at"`
	ConnectURL        string    `json:"connect_url"`
	AvailableAccounts []Account `json:"available_accounts"`
}

// A Result is the answer to a tool call.
type Result struct {
	Outcome
	// Text is all its text content, a line each.
	Text       string
	IsError    bool
	Structured jsontext.Value
	// JSON is the whole result. Where Error is set, it and all the above are empty.
	JSON  string
	Error *jsonrpc.Error

	t T
}

// ParseResult reads the JSON of a tool's result.
func ParseResult(t T, text string) Result {
	t.Helper()
	parsed := Decode[struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		IsError    bool           `json:"isError"`
		Structured jsontext.Value `json:"structuredContent"`
		Meta       struct {
			Outcome Outcome `json:"gatehouse/call"`
		} `json:"_meta"`
	}](t, text)
	var lines []string
	for _, content := range parsed.Content {
		lines = append(lines, content.Text)
	}
	return Result{
		Outcome:    parsed.Meta.Outcome,
		Text:       strings.Join(lines, "\n"),
		IsError:    parsed.IsError,
		Structured: parsed.Structured,
		JSON:       text,
		t:          t,
	}
}

// Is ends the test unless the result has this status, and this reason if one is given.
// A held or refused call must also have the one shape that every client shows.
func (r Result) Is(status string, reason ...string) Result {
	r.t.Helper()
	if r.Status != status || len(reason) > 0 && r.Reason != reason[0] {
		r.t.Fatalf("want %s %s, got %s", status, reason, r)
	}
	if (status == "denied" || status == "pending_approval") && (!r.IsError || r.Structured != nil || r.Text == "") {
		r.t.Fatalf("want isError, a text and no structuredContent, got %s", r)
	}
	return r
}

// Says fails the test unless the result's text holds each of the parts.
func (r Result) Says(parts ...string) Result {
	r.t.Helper()
	Contains(r.t, r.Text, parts...)
	return r
}

func (r Result) String() string {
	if r.Error != nil {
		return fmt.Sprintf("JSON-RPC error %d: %s", r.Error.Code, r.Error.Message)
	}
	return fmt.Sprintf("%.2000s", r.JSON)
}

// A Client is a session of the official Go SDK's client.
type Client struct {
	*mcp.ClientSession
	t T
}

// Connect opens a session with a token.
func (g *Site) Connect(token string, era Era) *Client {
	g.t.Helper()
	return Dial(g.t, &mcp.StreamableClientTransport{Endpoint: g.MCP, HTTPClient: Bearer(token)}, era, nil)
}

// Bearer returns an HTTP client that sends a token with each request.
func Bearer(token string) *http.Client {
	return &http.Client{Transport: bearer{token, newHTTPClient().Transport}}
}

// Dial opens a session over any transport. Options may be nil.
func Dial(t T, transport mcp.Transport, era Era, options *mcp.ClientOptions) *Client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: ClientName, Version: "1"}, options).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: string(era)})
	Check(t, err)
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != string(era) {
		t.Fatalf("asked for protocol %s, got %s", era, got)
	}
	return &Client{session, t}
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(req)
}

// Call calls a tool with arguments given as JSON.
func (c *Client) Call(tool, args string) Result {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(args)})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return Result{Error: refusal, t: c.t}
	}
	Check(c.t, err)
	text, err := json.Marshal(result)
	Check(c.t, err)
	return ParseResult(c.t, string(text))
}

// Await calls await_approval for a held call.
func (c *Client) Await(held Result) Result {
	c.t.Helper()
	return c.Call("await_approval", `{"execution_id": "`+held.ExecutionID+`"}`)
}

// Listed returns the tools by name.
func (c *Client) Listed() map[string]*mcp.Tool {
	c.t.Helper()
	tools := map[string]*mcp.Tool{}
	for tool, err := range c.Tools(c.t.Context(), nil) {
		Check(c.t, err)
		tools[tool.Name] = tool
	}
	return tools
}
