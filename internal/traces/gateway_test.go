package traces_test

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

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

const (
	clientTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan   = "00f067aa0ba902b7"
	clientParent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

// tracedDownstream returns the traceparent of a tool's latest call, which must be the same in the header and in _meta.
func tracedDownstream(t *testing.T, d *gatewaytest.Downstream, tool string) string {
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
	gatewaytest.Equal(t, "the traceparent in _meta", body.Params.Meta.Parent, last.Header.Get("Traceparent"))
	return body.Params.Meta.Parent
}

func TestATraceIsPassedOnWithoutACollector(t *testing.T) {
	t.Parallel()
	manifest := "policy: {default_mode: allow_all}\nconnectors:\n"
	stages := []*gatewaytest.Stage{
		gatewaytest.NewStage(t, "modern", "http", gatewaytest.Modern),
		gatewaytest.NewStage(t, "legacy", "http", gatewaytest.Legacy),
		gatewaytest.NewStage(t, "sse", "sse", gatewaytest.Legacy),
	}
	for _, stage := range stages {
		manifest += stage.Connector()
	}
	g := gatewaytest.Start(t, manifest)
	token := g.Token().Secret
	for _, era := range gatewaytest.Eras() {
		client := g.Raw(token, era)
		for _, stage := range stages {
			for _, c := range [][2]string{{clientParent, clientParent}, {"garbage", ""}} {
				client.Header.Set("Traceparent", c[0])
				client.Call(stage.Tool("echo"), `{}`).Is("ok")
				gatewaytest.Equal(
					t,
					fmt.Sprintf("the traceparent from %s to %s", era, stage.Slug),
					tracedDownstream(t, stage.Downstream, "echo"),
					c[1],
				)
			}
		}
	}
}

func TestEachCallIsASpanInTheClientsTraceWithoutItsArguments(t *testing.T) {
	var mu sync.Mutex
	var posted string
	spans := map[string]*otlp.Span{} // by execution id and status
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		gatewaytest.Equal(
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
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes))
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", sink.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20k")
	t.Setenv("OTEL_SERVICE_NAME", "front-gate")
	s := gatewaytest.Enter(g.Start(), notes)

	client := g.Raw(s.AccessToken, gatewaytest.Legacy)
	client.Header.Set("Traceparent", "00-"+strings.Repeat("1", 32)+"-"+clientSpan+"-01") // _meta comes first
	params := `"name": "` + gatewaytest.GetNote + `", "arguments": {"text": "private words"}, ` +
		`"_meta": {"traceparent": "` + clientParent + `"}`
	reply := client.Send(client.Request("tools/call", gatewaytest.GetNote, params))
	read := gatewaytest.ParseResult(t, string(reply.Result)).Is("ok")
	held := gatewaytest.Hold(s.Client, `{"text": "private words"}`)
	notes.On("send_note", (*gatewaytest.Exchange).HangUp)
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("unknown")
	g.Stop() // This sends the spans that are left.

	mu.Lock()
	defer mu.Unlock()
	span := spans[read.ExecutionID+"ok"]
	run := spans[held.ExecutionID+"unknown"]
	if span == nil || run == nil || spans[held.ExecutionID+"pending_approval"] == nil {
		t.Fatalf("the spans are %v", spans)
	}
	gatewaytest.Equal(t, "the span's name", span.Name, "tools/call notes.get_note")
	gatewaytest.Equal(t, "its kind", span.Kind, otlp.Span_SPAN_KIND_SERVER)
	gatewaytest.Equal(t, "its parent", hex.EncodeToString(span.TraceId)+hex.EncodeToString(span.ParentSpanId), clientTrace+clientSpan)
	gatewaytest.Equal(
		t,
		"the read's traceparent",
		tracedDownstream(t, notes, "get_note"),
		fmt.Sprintf("00-%s-%x-01", clientTrace, span.SpanId),
	)
	gatewaytest.Equal(
		t,
		"the approved call's traceparent",
		tracedDownstream(t, notes, "send_note"),
		fmt.Sprintf("00-%x-%x-01", run.TraceId, run.SpanId),
	)
	gatewaytest.Equal(t, "the status of its span", run.GetStatus().GetCode(), otlp.Status_STATUS_CODE_ERROR)
	gatewaytest.Contains(t, posted, "front-gate")
	gatewaytest.Lacks(t, "the spans", posted, "private words", gatewaytest.OwnerEmail)
}
