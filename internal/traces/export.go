package traces

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"gatehouse/internal/egress"
)

const (
	// batchTimeout is how long one batch is tried, with all its retries, before it is dropped.
	batchTimeout = 10 * time.Second
	// firstRetry and longestRetry bound the pause between tries, unless the collector sends Retry-After.
	firstRetry   = 500 * time.Millisecond
	longestRetry = 3 * time.Second
)

// FromEnvironment returns a provider that exports as the standard OTEL_ variables
// say, or nil where they ask for nothing. It must be shut down.
func FromEnvironment(ctx context.Context, guard *egress.Guard, version string, log zerolog.Logger) (*sdk.TracerProvider, error) {
	collector, err := collectorURL()
	if collector == nil {
		return nil, err
	}
	headers, err := collectorHeaders()
	if err != nil {
		return nil, err
	}
	defaults := resource.WithAttributes(attribute.String("service.name", "gatehouse"), attribute.String("service.version", version))
	service, err := resource.New(ctx, defaults, resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be like key=value,key=value: %w", err)
	}
	otlp, err := newOTLPExporter(ctx, guard, collector, headers)
	if err != nil {
		return nil, fmt.Errorf("start the exporter of traces: %w", err)
	}
	exporter := &loggingExporter{SpanExporter: otlp, log: log, warn: rate.Sometimes{Interval: time.Minute}}
	return sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service)), nil
}

// newOTLPExporter returns OpenTelemetry's exporter. It tries a batch again after a lost connection, and after
// the answers 429, 502, 503 and 504 (OTLP specification, "Retryable Response Codes").
func newOTLPExporter(ctx context.Context, guard *egress.Guard, collector *url.URL, headers map[string]string) (sdk.SpanExporter, error) {
	// The client follows no redirect, so the secrets in the headers go to this address only.
	client := guard.Client(egress.Scope{Declared: []string{collector.String()}})
	client.Transport = withQuery{query: collector.RawQuery, next: client.Transport}
	retry := otlptracehttp.RetryConfig{Enabled: true, InitialInterval: firstRetry, MaxInterval: longestRetry, MaxElapsedTime: batchTimeout}
	return otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL(collector.String()),
		otlptracehttp.WithHeaders(headers),
		otlptracehttp.WithHTTPClient(client),
		otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf),
		otlptracehttp.WithRetry(retry),
		// The manual says that the variables for these have no effect, and the exporter would read them.
		otlptracehttp.WithCompression(otlptracehttp.NoCompression),
		otlptracehttp.WithTLSClientConfig(nil),
	)
}

// withQuery is a transport that gives each request this query. The exporter leaves out the query of the collector's URL.
type withQuery struct {
	query string
	next  http.RoundTripper
}

func (q withQuery) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.RawQuery = q.query
	return q.next.RoundTrip(r)
}

// A loggingExporter reports lost batches in Gatehouse's own log, at most once a minute. Left to itself,
// the SDK would print each of them to standard error.
type loggingExporter struct {
	sdk.SpanExporter
	log  zerolog.Logger
	warn rate.Sometimes
}

// ExportSpans drops a batch that the collector has not taken within batchTimeout.
func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.warn.Do(func() { e.log.Warn().Err(err).Msg("spans were dropped, because the collector did not take them") })
	}
	return nil
}
