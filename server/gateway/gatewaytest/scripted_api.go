package gatewaytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
)

// A ScriptedAPI is an HTTP API that notes each request. It answers with the handlers that a test gives it, or else with {}.
type ScriptedAPI struct {
	*http.ServeMux
	URL string

	t    T
	mu   sync.Mutex
	seen []SeenRequest
}

// A SeenRequest is a request that reached a [ScriptedAPI]. Line is its method and target, as in "GET /items?page=2".
type SeenRequest struct {
	Line, Body string
	Header     http.Header
}

// NewScriptedAPI starts one.
func NewScriptedAPI(t T) *ScriptedAPI {
	api := &ScriptedAPI{ServeMux: http.NewServeMux(), t: t}
	server := httptest.NewServer(http.HandlerFunc(api.serve))
	t.Cleanup(server.Close)
	api.URL = server.URL
	return api
}

func (api *ScriptedAPI) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	api.mu.Lock()
	api.seen = append(api.seen, SeenRequest{Line: r.Method + " " + r.RequestURI, Body: string(body), Header: r.Header})
	api.mu.Unlock()
	handler, pattern := api.Handler(r)
	if pattern == "" {
		handler = Answering(http.StatusOK, "application/json", "{}")
	}
	handler.ServeHTTP(w, r)
}

// Take returns the requests since it was last called, and ends the test unless there are n.
func (api *ScriptedAPI) Take(n int) []SeenRequest {
	api.t.Helper()
	api.mu.Lock()
	defer api.mu.Unlock()
	seen := api.seen
	api.seen = nil
	if len(seen) != n {
		api.t.Fatalf("the API saw %d requests, want %d: %v", len(seen), n, seen)
	}
	return seen
}

// Answering returns a handler with a fixed reply. It takes further headers as names and values in turn.
func Answering(status int, contentType, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}
