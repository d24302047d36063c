package endpoint_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/internal/store/storetest"
	"gatehouse/server/endpoint"
	"gatehouse/server/gateway/core"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/servertest"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// A served is a running endpoint, with a token of its owner's.
type served struct {
	url, token  string
	sdkRequests *atomic.Int64
}

// serve runs the endpoint by itself in this process, where its goroutines, heap and use of the SDK can be counted.
func serve(t *testing.T, manifest string) served {
	parts := servertest.Start(t, core.Options{Store: storetest.Open(t), PublicURL: "http://127.0.0.1"},
		"limits: [{match: '*', per: caller, rate: 1000000/m}]\n"+manifest)
	ctx := t.Context()
	a := parts.Auth
	_, token, err := a.Tokens.Create(ctx, must(authtest.AddUser(ctx, a, gatewaytest.OwnerEmail, gatewaytest.Password)), auth.TokenRequest{})
	must(0, err)
	e := endpoint.New(parts.Core, parts.OAuth, endpoint.Options{Key: parts.Key, MaxRequest: endpoint.DefaultMaxRequest})
	sdkRequests := e.CountSDKRequests()
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	t.Cleanup(e.Close)
	return served{url: server.URL, token: token, sdkRequests: sdkRequests}
}

// stalling is a 2026-07-28 server whose one tool reports progress and never answers.
func stalling(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, id, _ := strings.Cut(string(body), `"id":`)
	id, _, _ = strings.Cut(id, ",")
	switch r.Header.Get("Mcp-Method") {
	case "server/discover":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"]}}`, id)
	case "tools/list":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"stall","annotations":{"readOnlyHint":true}}]}}`, id)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}`+"\n\n", id)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// abandonable returns requests that the endpoint starts to answer and does not finish.
func abandonable(t *testing.T, url, token string) (requests []string) {
	older := gatewaytest.NewRaw(t, url, token, gatewaytest.Legacy)
	newer := gatewaytest.NewRaw(t, url, token, gatewaytest.Modern)
	standing := older.Post("")
	unsent := older.Post("{}")
	standing.Method = http.MethodGet
	unsent.Header.Set("Expect", "100-continue")
	newCall := newer.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"s__stall","_meta":{"progressToken":1,` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	newCall.Header.Set("Mcp-Method", "tools/call")
	newCall.Header.Set("Mcp-Name", "s__stall")
	for _, req := range []*http.Request{
		standing, unsent, newCall,
		older.Request("tools/call", "", `"name":"s__stall","_meta":{"progressToken":1}`),
		newer.Request("subscriptions/listen", "", `"notifications":{"toolsListChanged":true}`),
	} {
		req.Header.Set("Content-Length", fmt.Sprint(req.ContentLength))
		requests = append(requests, string(must(httputil.DumpRequest(req, req != unsent))))
	}
	return requests
}

// abandon sends a request, waits until it is being served, and resets the connection.
func abandon(address, request string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.(*net.TCPConn).SetLinger(0)
	_, _ = io.WriteString(conn, request)
	head := make([]byte, 512)
	n, err := conn.Read(head)
	if reply := string(head[:n]); err != nil || !strings.Contains(reply, "text/event-stream") && !strings.Contains(reply, "100 Continue") {
		return fmt.Errorf("the reply %q (%w) is not one that stays open", reply, err)
	}
	return nil
}

func footprint() (goroutines int, heap uint64) {
	runtime.GC()
	runtime.GC() // pools empty in two steps
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return runtime.NumGoroutine(), stats.HeapAlloc
}

func TestAbandonedConnectionsLeaveNothingBehind(t *testing.T) {
	downstream := httptest.NewServer(http.HandlerFunc(stalling))
	t.Cleanup(downstream.Close)
	s := serve(t, "connectors: [{slug: s, provider: mcp, url: "+downstream.URL+"}]")
	const clients = 4
	var requests [clients][]string
	for i := range requests {
		requests[i] = abandonable(t, s.url, s.token)
	}
	abandonAll := func(connections int) {
		var running sync.WaitGroup
		for _, own := range requests {
			running.Go(func() {
				for i := range connections / clients {
					if err := abandon(strings.TrimPrefix(s.url, "http://"), own[i%len(own)]); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		running.Wait()
	}
	idle, _ := footprint()
	abandonAll(100)
	const spareGoroutines, spareHeap = 20, 512 << 10 // sessions and idle connections; under 64 bytes a connection
	gatewaytest.Eventually(t, "the first connections to end", func() bool { return runtime.NumGoroutine() <= idle+spareGoroutines })
	goroutines, heap := footprint()

	abandonAll(10_000)
	gatewaytest.Eventually(t, "goroutines and heap to come back down", func() bool {
		goroutinesNow, heapNow := footprint()
		t.Logf("goroutines %d to %d, heap %d to %d", goroutines, goroutinesNow, heap, heapNow)
		return goroutinesNow <= idle+spareGoroutines && heapNow <= heap+spareHeap
	})
}
