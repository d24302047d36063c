package conformance

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"gatehouse/conformance/harness"
)

const (
	clientTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan   = "00f067aa0ba902b7"
	clientParent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

func TestMetricsAndLogLines(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	address := harness.Address(t)
	s := enter(harness.Start(t, notesManifest(notes), "--metrics-listen", address, "--log-level", "debug"), notes)
	scrape := func() string {
		return harness.Do(t, harness.NewRequest(t, "GET", "http://"+address+"/metrics", "")).Body
	}

	read := s.client.Call(getNote, `{"text": "private words"}`).Is("ok")
	held := hold(s.client, `{}`)
	harness.Contains(t, scrape(),
		`gatehouse_calls_total{connector="notes",project="default",reason="",status="ok"} 1`,
		`gatehouse_calls_total{connector="notes",project="default",reason="policy_require_approval",status="pending_approval"} 1`,
		`gatehouse_call_duration_seconds_count{connector="notes",project="default"} 2`,
		"gatehouse_approvals_pending 1", "gatehouse_store_up 1", "go_goroutines ", "go_memstats_heap_inuse_bytes ")
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	harness.Contains(t, scrape(), `reason="",status="ok"} 2`, "gatehouse_approvals_pending 0")

	for i := range 3 {
		s.client.Call("call_connector", fmt.Sprintf(`{"tool": "invented%d.x"}`, i))
		s.client.Call("call_connector", fmt.Sprintf(`{"tool": "notes.invented%d"}`, i))
		s.client.Call("call_connector", fmt.Sprintf(`{"tool": "notes.get_note", "project": "invented%d"}`, i))
	}
	lacks(t, "the metrics", scrape(), "invented", harness.OwnerEmail)
	equal(
		t,
		"/metrics on the public listener",
		harness.Do(t, harness.NewRequest(t, "GET", s.URL+"/metrics", "")).Status,
		http.StatusNotFound,
	)

	s.Expect(`"execution_id":"` + read.ExecutionID + `".*"action":"notes.get_note","status":"ok"`)
	s.Expect(`"execution_id":"` + held.ExecutionID + `".*"status":"ok"`)
	notes.On("send_note", (*harness.Exchange).HangUp)
	lost := hold(s.client, `{"id": 2}`)
	s.owner.Approve(lost.ApprovalURL)
	s.Expect(`"level":"warn","execution_id":"` + lost.ExecutionID + `".*"status":"unknown"`)
	lacks(t, "the log", s.Output(), "private words")
}

// tracedDownstream returns the traceparent of a tool's latest call, which must be the same in the header and in _meta.
func tracedDownstream(t *testing.T, d *harness.Downstream, tool string) string {
	t.Helper()
	calls := d.Calls(tool)
	last := calls[len(calls)-1]
	var body struct {
		Params struct {
			Meta struct {
				Parent string `json:"traceparent"`
			} `json:"_meta"`
		} `json:"params"`
	}
	if err := json.Unmarshal([]byte(last.Body), &body); err != nil {
		t.Fatal(err)
	}
	equal(t, "the traceparent in _meta", body.Params.Meta.Parent, last.Header.Get("Traceparent"))
	return body.Params.Meta.Parent
}

func TestATraceIsPassedOnWithoutACollector(t *testing.T) {
	t.Parallel()
	manifest := "policy: {default_mode: allow_all}\nconnectors:\n"
	stages := []*harness.Stage{
		harness.NewStage(
			t,
			"modern",
			"http",
			harness.Modern,
		),
		harness.NewStage(t, "legacy", "http", harness.Legacy),
		harness.NewStage(t, "sse", "sse", harness.Legacy),
	}
	for _, stage := range stages {
		manifest += stage.Connector()
	}
	g := harness.Start(t, manifest)
	token := g.Token().Secret
	for _, era := range harness.Eras() {
		client := g.Raw(token, era)
		for _, stage := range stages {
			for _, c := range [][2]string{{clientParent, clientParent}, {"garbage", ""}} {
				client.Header.Set("Traceparent", c[0])
				client.Call(stage.Tool("echo"), `{}`).Is("ok")
				equal(t, fmt.Sprintf("the traceparent from %s to %s", era, stage.Slug), tracedDownstream(t, stage.Downstream, "echo"), c[1])
			}
		}
	}
}

func TestSpansAreExported(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posted string
	spans := map[string]*otlp.Span{} // by execution id and status
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		equal(
			t,
			"the export",
			r.URL.Path+" "+r.Header.Get("Content-Type")+" "+r.Header.Get("Authorization"),
			"/v1/traces application/x-protobuf Bearer k",
		)
		body, _ := io.ReadAll(r.Body)
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
			return
		}
		posted += string(body)
		for _, span := range export.ResourceSpans[0].ScopeSpans[0].Spans {
			values := map[string]string{}
			for _, a := range span.Attributes {
				values[a.Key] = a.Value.GetStringValue()
			}
			spans[values["gatehouse.execution_id"]+values["gatehouse.status"]] = span
		}
	}))
	t.Cleanup(sink.Close)
	notes := harness.Notes(t, harness.Modern)
	g := harness.New(t, notesManifest(notes))
	g.Env = append(
		g.Env,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+sink.URL,
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20k",
		"OTEL_SERVICE_NAME=front-gate",
	)
	s := enter(g.Start(), notes)

	client := g.Raw(s.token, harness.Legacy)
	client.Header.Set("Traceparent", "00-"+strings.Repeat("1", 32)+"-"+clientSpan+"-01") // _meta comes first
	reply := client.Send(
		client.Request(
			"tools/call",
			getNote,
			`"name": "`+getNote+`", "arguments": {"text": "private words"}, "_meta": {"traceparent": "`+clientParent+`"}`,
		),
	)
	read := harness.ParseResult(t, string(reply.Result)).Is("ok")
	held := hold(s.client, `{"text": "private words"}`)
	notes.On("send_note", (*harness.Exchange).HangUp)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("unknown")
	equal(t, "the exit code", g.Stop(), 0) // which sends what is left

	mu.Lock()
	defer mu.Unlock()
	span := spans[read.ExecutionID+"ok"]
	run := spans[held.ExecutionID+"unknown"]
	if span == nil || run == nil || spans[held.ExecutionID+"pending_approval"] == nil {
		t.Fatalf("the spans are %v", spans)
	}
	equal(t, "the span's name", span.Name, "tools/call notes.get_note")
	equal(t, "its kind", span.Kind, otlp.Span_SPAN_KIND_SERVER)
	equal(t, "its parent", hex.EncodeToString(span.TraceId)+hex.EncodeToString(span.ParentSpanId), clientTrace+clientSpan)
	equal(t, "the read's traceparent", tracedDownstream(t, notes, "get_note"), fmt.Sprintf("00-%s-%x-01", clientTrace, span.SpanId))
	equal(
		t,
		"the approved call's traceparent",
		tracedDownstream(t, notes, "send_note"),
		fmt.Sprintf("00-%x-%x-01", run.TraceId, run.SpanId),
	)
	equal(t, "the status of its span", run.GetStatus().GetCode(), otlp.Status_STATUS_CODE_ERROR)
	harness.Contains(t, posted, "front-gate")
	lacks(t, "the spans", posted, "private words", harness.OwnerEmail)
}
