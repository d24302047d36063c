package traces

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"
)

// FromEnvironment returns a provider that exports as the standard OTEL_ variables
// say, or nil where they ask for nothing. It must be shut down.
func FromEnvironment(ctx context.Context, version string, log zerolog.Logger) (*sdk.TracerProvider, error) {
	address, err := endpoint()
	if address == "" {
		return nil, err
	}
	header, err := headers(setting("HEADERS"))
	if err != nil {
		return nil, err
	}
	service, err := resource.New(
		ctx,
		resource.WithAttributes(
			attribute.String("service.name", "gatehouse"),
			attribute.String("service.version", version),
		),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be like key=value,key=value: %w", err)
	}
	e := &exporter{address: address, header: header, log: log, warn: rate.Sometimes{Interval: time.Minute}}
	return sdk.NewTracerProvider(sdk.WithBatcher(e), sdk.WithResource(service)), nil
}

// setting reads an exporter's variable. The one for traces comes before the one for every signal.
func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// endpoint returns where spans go, or "".
func endpoint() (string, error) {
	kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	switch protocol := setting("PROTOCOL"); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && setting("ENDPOINT") == "":
		return "", nil
	case kind != "" && kind != "otlp":
		return "", fmt.Errorf("OTEL_TRACES_EXPORTER is %q, but must be otlp or none", kind)
	case protocol != "" && !strings.EqualFold(protocol, "http/protobuf"):
		return "", fmt.Errorf(
			"traces cannot be sent as %q: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and name the collector's HTTP port (usually 4318)",
			protocol,
		)
	}
	base := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "http://localhost:4318")
	address := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), strings.TrimSuffix(base, "/")+"/v1/traces")
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT (or _TRACES_ENDPOINT) must be a URL, such as http://collector:4318")
	}
	return address, nil
}

func headers(list string) (http.Header, error) {
	header := http.Header{"Content-Type": {"application/x-protobuf"}}
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, encoded, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !paired || err != nil {
			return nil, errors.New(
				"OTEL_EXPORTER_OTLP_HEADERS (or _TRACES_HEADERS) must be like name=value,name=value, with values percent-encoded",
			)
		}
		header.Set(strings.TrimSpace(name), value)
	}
	return header, nil
}

// An exporter posts spans to a collector. OpenTelemetry's own links gRPC, which
// adds 4 MB to resident memory even where it is never used.
type exporter struct {
	address string
	header  http.Header
	log     zerolog.Logger
	warn    rate.Sometimes
}

// ExportSpans drops a batch that the collector does not take, and says so in the log.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.post(ctx, spans); err != nil {
		e.warn.Do(func() { e.log.Warn().Err(err).Msg("spans were dropped, because the collector did not take them") })
	}
	return nil
}

func (*exporter) Shutdown(context.Context) error { return nil }

func (e *exporter) post(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, err := proto.Marshal(encode(spans))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = e.header
	// A bare transport follows no redirect, so the headers' secrets go to this address only.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 1<<16) // so that the connection is used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", resp.StatusCode)
	}
	return nil
}
