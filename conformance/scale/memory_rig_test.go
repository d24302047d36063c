package scale

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// This file has the downstream and the gateway of BenchmarkMemory.

const (
	requestSize = 7_900_000
	resultSize  = 30_000_000
	storedSize  = 8_000_000
	// memoryCap is the resident memory, in MB, at which the gateway is killed and the benchmark fails.
	memoryCap = 2000
)

// repeated returns about size bytes of elements with commas between them. Each has its own number in place of a #.
func repeated(element string, size int) string {
	before, after, numbered := strings.Cut(element, "#")
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		if n > 0 {
			text.WriteByte(',')
		}
		text.WriteString(before)
		if numbered {
			text.WriteString(strconv.FormatInt(int64(n), 36))
		}
		text.WriteString(after)
	}
	return text.String()
}

func listOf(element string, size int) string  { return "[" + repeated(element, size) + "]" }
func objectOf(member string, size int) string { return "{" + repeated(member, size) + "}" }
func textResult(size int) string {
	return `{"content":[{"type":"text","text":"` + strings.Repeat("some text ", size/10) + `"}]}`
}

// A warehouse is an MCP server at /mcp and an HTTP API elsewhere, which gives large replies and keeps nothing that it is sent.
type warehouse struct {
	sdk http.Handler
	// replies are by the name of a tool, or by the path of a route.
	replies map[string]string
}

var warehouseReplies = sync.OnceValue(func() map[string]string {
	text := textResult(resultSize)
	return map[string]string{
		"text": text, "stream": text, "stored": textResult(storedSize),
		"blocks":  `{"content":` + listOf(`{"type":"text","text":"a_b"}`, resultSize) + `}`,
		"members": `{"content":[],"structuredContent":` + objectOf(`"\u0061#":0`, resultSize) + `}`,
		"/zeros":  listOf("0", resultSize),
		"/keys":   objectOf(`"#":0`, resultSize),
		"/file":   strings.Repeat("\x00\xff", resultSize/2),
	}
})

func newWarehouse(b *testing.B) string {
	w := &warehouse{replies: warehouseReplies()}
	server := mcp.NewServer(&mcp.Implementation{Name: "warehouse", Version: "1"}, nil)
	schemas := map[string]string{
		"names":   `{"items":{"type":"array","items":{"anyOf":[{"type":"string"},{"type":"null"}]}}}`,
		"objects": `{"items":{"type":"array","items":{"type":"object","properties":{"a":{"type":"integer"}}}}}`,
	}
	for _, name := range strings.Fields("small names objects text stream blocks members stored held") {
		schema := `{"type":"object"}`
		if properties, ok := schemas[name]; ok {
			schema = `{"type":"object","properties":` + properties + `}`
		}
		hints := &mcp.ToolAnnotations{ReadOnlyHint: name != "stored" && name != "held"}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: jsontext.Value(schema), Annotations: hints}, nil)
	}
	w.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	listening := httptest.NewServer(w)
	b.Cleanup(listening.Close)
	return listening.URL
}

var requestID = regexp.MustCompile(`"id":(\d+)`)

func (w *warehouse) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/mcp" && r.Header.Get("Mcp-Method") != "tools/call" {
		w.sdk.ServeHTTP(out, r)
		return
	}
	start, _ := io.ReadAll(io.LimitReader(r.Body, 100))
	_, _ = io.Copy(io.Discard, r.Body)
	out.Header().Set("Content-Type", "application/json")
	if r.URL.Path != "/mcp" {
		if r.URL.Path == "/file" {
			out.Header().Set("Content-Type", "application/zip")
		}
		_, _ = io.WriteString(out, w.replies[r.URL.Path])
		return
	}
	tool := r.Header.Get("Mcp-Name")
	result, ok := w.replies[tool]
	if !ok {
		result = textResult(100)
	}
	opening := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":`, requestID.FindSubmatch(start)[1])
	closing := "}"
	if tool == "stream" {
		out.Header().Set("Content-Type", "text/event-stream")
		opening = "data: " + opening
		closing += "\n\n"
	} else {
		out.Header().Set("Content-Length", strconv.Itoa(len(opening)+len(result)+len(closing)))
	}
	for _, part := range []string{opening, result, closing} {
		_, _ = io.WriteString(out, part)
	}
}

const memoryManifest = `
limits: [{per: caller, rate: 1000000/m}]
agents: {a: {connectors: all}, b: {connectors: all}, c: {connectors: all}, d: {connectors: all}, quiet: {connectors: all}}
guardrails:
  - {match: "guarded.*", scan: arguments, detect: [secrets], action: block}
  - {match: "guarded.*", scan: results, detect: ['/t s/'], action: redact}
connectors:
  - {slug: w, provider: mcp, url: "%[1]s/mcp"}
  - {slug: guarded, provider: mcp, url: "%[1]s/mcp"}
  - slug: api
    provider: http
    base_url: "%[1]s"
    routes:
      - {name: zeros, method: GET, path: /zeros}
      - {name: keys, method: GET, path: /keys}
      - {name: file, method: GET, path: /file}
      - {name: post, method: POST, path: /post, risk: read}
`

// A rig is a gateway with default settings in front of a warehouse.
type rig struct {
	*harness.Gateway
	b     *testing.B
	owner *gatewaytest.Person
	// idle is the resident memory in MB after a small call. The peak is counted from then.
	idle float64
}

func newRig(b *testing.B, warehouse string) *rig {
	r := &rig{b: b, Gateway: harness.Start(b, fmt.Sprintf(memoryManifest, warehouse))}
	r.owner = r.Owner()
	r.caller("quiet").modern.Call("w__small", `{}`).Is("ok")
	r.idle = memory(b, r.Gateway, "VmRSS")
	const resetPeak = "5"
	gatewaytest.Check(b, os.WriteFile(fmt.Sprint("/proc/", r.PID(), "/clear_refs"), []byte(resetPeak), 0))
	go r.enforceCap()
	return r
}

func (r *rig) host() string { return strings.TrimPrefix(r.URL, "http://") }

// enforceCap kills the gateway if it passes memoryCap, and returns once it is gone.
func (r *rig) enforceCap() {
	for {
		time.Sleep(20 * time.Millisecond)
		sizes, err := os.ReadFile(fmt.Sprint("/proc/", r.PID(), "/statm"))
		if err != nil {
			return
		}
		pages, _ := strconv.Atoi(strings.Fields(string(sizes))[1])
		if pages*os.Getpagesize() > memoryCap*1e6 {
			r.b.Errorf("the gateway passed the cap of %d MB, and was killed", memoryCap)
			r.Kill()
			return
		}
	}
}

// A caller is one agent's ways in.
type caller struct {
	*rig
	modern, older *gatewaytest.Raw
	apiToken      string
}

func (r *rig) caller(agent string) *caller {
	token := r.Token("--agent", agent).Secret
	c := &caller{rig: r, modern: r.Raw(token, gatewaytest.Modern), older: r.Raw(token, gatewaytest.Legacy)}
	c.older.Header.Set("Mcp-Protocol-Version", "2025-03-26") // which has batches
	c.apiToken = r.Token("--agent", agent, "--audience", "api").Secret
	return c
}

func (c *caller) rest(method, path, body string) *http.Request {
	req := gatewaytest.NewRequest(c.b, method, c.URL+path, body)
	req.Header.Set("Authorization", "Bearer "+c.apiToken)
	return req
}

func (c *caller) post(route, body string) *http.Request {
	return c.rest(http.MethodPost, "/v1/projects/default/"+route, body)
}

// A tally counts how requests were answered.
type tally struct {
	mu sync.Mutex
	// answered counts calls, and askedToRetry those of them that there was no room for.
	answered, askedToRetry int
}

var outcomeFields = regexp.MustCompile(`"status":"(\w+)","execution_id":"[^{}]*(?:\{[^{}]*\})?(?:,"reason":"(\w+)")?`)

// send makes a request and checks that each outcome in its reply has the status, or says that there was no room.
// A status that is a number is the HTTP status of a reply with no outcome.
func (c *caller) send(t *tally, req *http.Request, status string) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	reply, err := client.Do(req)
	gatewaytest.Check(c.b, err)
	defer reply.Body.Close()
	start, outcomes := c.skim(reply.Body)
	t.mu.Lock()
	defer t.mu.Unlock()
	if reply.Header.Get("Retry-After") != "" {
		t.answered++
		t.askedToRetry++
		return
	}
	if len(outcomes) == 0 {
		outcomes = [][]string{{"", strconv.Itoa(reply.StatusCode), ""}}
	}
	for _, outcome := range outcomes {
		t.answered++
		switch {
		case outcome[2] == "too_many_calls" || outcome[2] == "overloaded":
			t.askedToRetry++
		case outcome[1] != status:
			c.b.Errorf("want the status %s: %d %s", status, reply.StatusCode, start)
		}
	}
}

// skim returns the start of a reply, and the status and the reason, as matches, of each call in it.
// It keeps no more, since collecting large replies would hold up the small reads that this process times.
func (c *caller) skim(reply io.Reader) (start string, outcomes [][]string) {
	const enough = 500
	text := bufio.NewReaderSize(reply, 64<<10)
	ahead, _ := text.Peek(enough)
	start = string(ahead)
	for {
		_, err := text.ReadSlice('g') // which the large results lack
		if errors.Is(err, io.EOF) {
			break
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			gatewaytest.Check(c.b, err)
		}
		ahead, _ = text.Peek(enough)
		if bytes.HasPrefix(ahead, []byte(`atehouse/call":`)) {
			outcomes = append(outcomes, outcomeFields.FindAllStringSubmatch(string(ahead), 1)...)
		}
	}
	if outcomes == nil {
		outcomes = outcomeFields.FindAllStringSubmatch(start, 1)
	}
	return start, outcomes
}

// batchOf returns a batch that calls a tool so many times.
func batchOf(calls int, tool, args string) string {
	var batch bytes.Buffer
	for id := range calls {
		fmt.Fprintf(&batch, `,{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, args)
	}
	return "[" + batch.String()[1:] + "]"
}
