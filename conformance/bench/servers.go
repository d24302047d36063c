package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"gatehouse/internal/testenv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// credential starts the one that the echo server asks of every request.
const credential = "sk4bench9Qz7LmV2xR8tYw5NcJ3hKd6F"

// spawnSelf starts this program as a server, and returns its URL.
func spawnSelf(t *run, role string) (string, *testenv.Process) {
	self, err := os.Executable()
	if err != nil {
		t.Fatalf("%v", err)
	}
	p := testenv.Spawn(t, exec.Command(self, "-serve", role))
	return p.Expect(`serving (\S+)\n`), p
}

func serve(role string) error {
	var handler http.Handler = http.HandlerFunc(echo)
	if role != "echo" {
		target, err := url.Parse(role)
		if err != nil {
			return err
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Otherwise a quick reply closes the request's body before the transport has seen its end.
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("serving http://%s/\n", listener.Addr())
	return http.Serve(listener, handler)
}

const (
	schema   = `{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"}},"required":["text"]}`
	greeting = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`
	toolList = `{"tools":[{"name":"read","inputSchema":` + schema + `,"annotations":{"readOnlyHint":true}},{"name":"write","inputSchema":` + schema + `}]}`
)

// echo is the least that an MCP server can be, so that it takes little of the time that is measured.
func echo(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Arguments struct {
				Text jsontext.Value `json:"text"`
			} `json:"arguments"`
		} `json:"params"`
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	switch {
	case !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+credential):
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case err != nil || json.Unmarshal(body.Bytes(), &m) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == apiPath:
		writeJSON(w, body.Bytes())
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "tools/call" && r.URL.Path == structuredPath:
		text := m.Params.Arguments.Text // a string with no escapes
		reply(w, m.ID, `"result":{"content":[{"type":"text","text":"{\"to\":\"ann@example.com\",\"text\":\"`,
			slices.Concat(text[1:len(text)-1], []byte(`\"}"}],"structuredContent":{"to":"ann@example.com","text":`), text), `}}`)
	case m.Method == "tools/call":
		reply(w, m.ID, `"result":{"content":[{"type":"text","text":`, m.Params.Arguments.Text, `}]}`)
	case m.Method == "initialize":
		reply(w, m.ID, `"result":`+greeting, nil, "")
	case m.Method == "tools/list":
		reply(w, m.ID, `"result":`+toolList, nil, "")
	default:
		reply(w, m.ID, `"error":{"code":-32601,"message":"method not found"}`, nil, "")
	}
}

func reply(w http.ResponseWriter, id []byte, before string, value []byte, after string) {
	writeJSON(w, slices.Concat([]byte(requestStart), id, []byte(","+before), value, []byte(after+"}")))
}

func writeJSON(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // the caller reports a reply that it does not get
}
