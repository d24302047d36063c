package traces

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"gatehouse/internal/egress"
)

// A post is what a collector saw of one request.
type post struct {
	URL, ContentType, Authorization string
	Service, Span                   string
}

// startCollector answers with each of the statuses in turn, and from then on with 200.
func startCollector(t *testing.T, statuses ...int) (url string, posts func() []post) {
	var mu sync.Mutex
	var seen []post
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, readPost(t, r))
		if len(seen) <= len(statuses) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(statuses[len(seen)-1])
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []post {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

func readPost(t *testing.T, r *http.Request) post {
	p := post{URL: r.URL.String(), ContentType: r.Header.Get("Content-Type"), Authorization: r.Header.Get("Authorization")}
	body, _ := io.ReadAll(r.Body)
	var export otlp.ExportTraceServiceRequest
	if err := proto.Unmarshal(body, &export); err != nil || len(export.ResourceSpans) == 0 {
		t.Errorf("the collector got %q: %v", body, err)
		return p
	}
	for _, a := range export.ResourceSpans[0].Resource.Attributes {
		if a.Key == "service.name" {
			p.Service = a.Value.GetStringValue()
		}
	}
	p.Span = export.ResourceSpans[0].ScopeSpans[0].Spans[0].Name
	return p
}

// setVariables makes these, written as NAME=value with spaces between, the only OTEL_ variables.
func setVariables(t *testing.T, variables string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// exportSpan sends one span named "call", and returns what was logged.
func exportSpan(t *testing.T, variables string) (logged string) {
	t.Helper()
	setVariables(t, variables)
	var log strings.Builder
	provider, err := FromEnvironment(t.Context(), egress.New(egress.Options{}), "v1", zerolog.New(&log))
	if err != nil {
		t.Fatal(err)
	}
	_, span := provider.Tracer("test").Start(t.Context(), "call")
	span.End()
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func plainPost() post {
	return post{URL: "/v1/traces", ContentType: "application/x-protobuf", Service: "gatehouse", Span: "call"}
}

func TestABatchSurvivesA503(t *testing.T) {
	url, posts := startCollector(t, http.StatusServiceUnavailable)
	if logged := exportSpan(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+url); logged != "" {
		t.Errorf("the log has %s", logged)
	}
	if diff := cmp.Diff([]post{plainPost(), plainPost()}, posts()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestABatchThatIsRefusedOrRedirectedIsDroppedWithAWarning(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusTemporaryRedirect} {
		url, posts := startCollector(t, status)
		logged := exportSpan(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+url)
		if len(posts()) != 1 || !strings.Contains(logged, "spans were dropped") {
			t.Errorf("after HTTP %d the posts are %v, and the log has %q", status, posts(), logged)
		}
	}
}

func TestVariablesShapeTheRequest(t *testing.T) {
	const othersAsJSON = "OTEL_EXPORTER_OTLP_PROTOCOL=http/json"
	for variables, change := range map[string]func(*post){
		"OTEL_EXPORTER_OTLP_ENDPOINT=@/base/":                              func(p *post) { p.URL = "/base/v1/traces" },
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=@/whole?tenant=7":              func(p *post) { p.URL = "/whole?tenant=7" },
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20k":              func(p *post) { p.Authorization = "Bearer k" },
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=traces":           func(p *post) { p.Authorization = "traces" },
		"OTEL_SERVICE_NAME=front-gate":                                     func(p *post) { p.Service = "front-gate" },
		"OTEL_RESOURCE_ATTRIBUTES=region=not-utf8-%ff":                     func(*post) {},
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip":                              func(*post) {},
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=HTTP/protobuf " + othersAsJSON: func(*post) {},
	} {
		t.Run(variables, func(t *testing.T) {
			url, posts := startCollector(t)
			exportSpan(t, strings.ReplaceAll("OTEL_EXPORTER_OTLP_ENDPOINT=@ "+variables, "@", url))
			want := plainPost()
			change(&want)
			if diff := cmp.Diff([]post{want}, posts()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestVariablesThatTurnExportingOffOrAreMistaken(t *testing.T) {
	const on = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, wantError := range map[string]string{
		"":                                           "",
		on + "OTEL_TRACES_EXPORTER=none":             "",
		on + "OTEL_SDK_DISABLED=true":                "",
		on + "OTEL_TRACES_EXPORTER=zipkin":           "must be otlp or none",
		on + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":      `cannot be sent as "grpc"`,
		on + "OTEL_EXPORTER_OTLP_HEADERS=key":        "must be like name=value",
		on + "OTEL_RESOURCE_ATTRIBUTES=key":          "must be like key=value",
		"OTEL_EXPORTER_OTLP_ENDPOINT=localhost:4318": "must be a URL",
	} {
		setVariables(t, variables)
		provider, err := FromEnvironment(t.Context(), egress.New(egress.Options{}), "v1", zerolog.Nop())
		if provider != nil || (err == nil) != (wantError == "") || err != nil && !strings.Contains(err.Error(), wantError) {
			t.Errorf("%s: the provider is %v and the error %v, want none and %q", variables, provider, err, wantError)
		}
	}
}
