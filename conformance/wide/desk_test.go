package wide

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"

	"gatehouse/conformance/sample"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// stdioVariable makes the test binary a desk on standard input and output.
const stdioVariable = "WIDE_STDIO"

// A desk is a downstream that costs as little as it can, over each transport and as an HTTP API.
// Its read `get` returns a result of a size. Its write `put` takes records and returns their receipt.
type desk struct {
	// records and result give the same text for the same size.
	records, result func(size int) string
	// streams holds a channel for each SSE session.
	streams sync.Map
}

func newDesk() *desk {
	d := &desk{records: remembered(func(size int) string { return sample.New().Records(size) })}
	d.result = remembered(func(size int) string {
		records := d.records(size / 2) // servers give them twice
		return `"content":[{"type":"text","text":` + string(rawjson.String(records)) + `}],"structuredContent":` + records
	})
	return d
}

func remembered(produce func(int) string) func(int) string {
	var made sync.Map
	return func(size int) string {
		text, _ := made.LoadOrStore(size, sync.OnceValue(func() string { return produce(size) }))
		return text.(func() string)()
	}
}

func receipt(records []byte) string { return fmt.Sprintf("took %08x", crc32.ChecksumIEEE(records)) }

const deskTools = `{"tools":[{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"size":{"type":"integer"}}}},` +
	`{"name":"put","annotations":{"destructiveHint":false},"inputSchema":` + sample.RecordsSchema + `}]}`

// answer returns the pieces of the response to a message, or none for a notification.
func (d *desk) answer(message []byte) []string {
	request := rawjson.Fields(message)
	if request.Get("id") == nil {
		return nil
	}
	head := `{"jsonrpc":"2.0","id":` + string(request.Get("id"))
	params := request.Object("params")
	switch method := request.Text("method"); {
	case method == "initialize":
		return []string{
			head,
			`,"result":{"protocolVersion":"` + string(
				gatewaytest.Legacy,
			) + `","capabilities":{"tools":{}},"serverInfo":{"name":"desk","version":"1"}}}`,
		}
	case method == "tools/list":
		return []string{head, `,"result":`, deskTools, `}`}
	case params.Text("name") == "get":
		size, _ := strconv.Atoi(string(params.Object("arguments").Get("size")))
		return []string{head, `,"result":{`, d.result(size), `}}`}
	case params.Text("name") == "put":
		return []string{head, `,"result":{"content":[{"type":"text","text":"`, receipt(params.Get("arguments")), `"}]}}`}
	}
	return []string{head, `,"error":{"code":-32601,"message":"no such method"}}`}
}

func write(w io.Writer, before string, pieces []string, after string) {
	for _, piece := range append(append([]string{before}, pieces...), after) {
		_, _ = io.WriteString(w, piece) // the reader finds out
	}
}

func (d *desk) serveStdio() {
	for input := bufio.NewReader(os.Stdin); ; {
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		if pieces := d.answer(line); pieces != nil {
			write(os.Stdout, "", pieces, "\n")
		}
	}
}

func (d *desk) handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, media, before, after string, answer func(r *http.Request, body []byte) []string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // a cut one gets the wrong answer
			pieces := answer(r, body)
			if pieces == nil {
				w.WriteHeader(http.StatusAccepted)
				return
			}
			w.Header().Set("Content-Type", media)
			write(w, before, pieces, after)
		})
	}
	mcp := func(_ *http.Request, body []byte) []string { return d.answer(body) }
	route("POST /json", "application/json", "", "", mcp)
	route("POST /events", "text/event-stream", "event: message\ndata: ", "\n\n", mcp)
	mux.HandleFunc("GET /sse", d.serveSession)
	route("POST /sse/{session}", "", "", "", func(r *http.Request, body []byte) []string {
		if stream, open := d.streams.Load(r.PathValue("session")); open {
			stream.(chan []string) <- d.answer(body)
		}
		return nil
	})
	route("GET /records", "application/json", "", "", func(r *http.Request, _ []byte) []string {
		size, _ := strconv.Atoi(r.FormValue("size"))
		return []string{d.records(size)}
	})
	route(
		"POST /records",
		"application/json",
		`{"receipt":"`,
		`"}`,
		func(_ *http.Request, body []byte) []string { return []string{receipt(body)} },
	)
	route("POST /graphql", "application/json", `{"data":{"get":`, "}}", func(_ *http.Request, body []byte) []string {
		size, _ := strconv.Atoi(string(rawjson.Fields(body).Object("variables").Get("size")))
		return []string{d.records(size)}
	})
	return mux
}

func (d *desk) serveSession(w http.ResponseWriter, r *http.Request) {
	stream := make(chan []string, 16)
	d.streams.Store(r.RemoteAddr, stream)
	defer d.streams.Delete(r.RemoteAddr)
	w.Header().Set("Content-Type", "text/event-stream")
	write(w, "event: endpoint\ndata: /sse/", []string{r.RemoteAddr}, "\n\n")
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case pieces := <-stream:
			if pieces != nil {
				write(w, "event: message\ndata: ", pieces, "\n\n")
			}
		}
	}
}
