package traces

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
)

// encode takes at least one span, all from one tracer. On the wire, TracesData is an ExportTraceServiceRequest.
func encode(spans []sdk.ReadOnlySpan) *otlp.TracesData {
	scope := &otlp.ScopeSpans{Scope: &common.InstrumentationScope{Name: spans[0].InstrumentationScope().Name}}
	for _, s := range spans {
		traceID := s.SpanContext().TraceID()
		id := s.SpanContext().SpanID()
		parent := s.Parent().SpanID()
		span := &otlp.Span{
			TraceId: traceID[:], SpanId: id[:], TraceState: s.SpanContext().TraceState().String(),
			Name: s.Name(), Kind: otlp.Span_SpanKind(s.SpanKind()), Attributes: texts(s.Attributes()),
			StartTimeUnixNano: uint64(s.StartTime().UnixNano()), EndTimeUnixNano: uint64(s.EndTime().UnixNano()),
		}
		if parent.IsValid() {
			span.ParentSpanId = parent[:]
		}
		if s.Status().Code == codes.Error {
			span.Status = &otlp.Status{Code: otlp.Status_STATUS_CODE_ERROR, Message: s.Status().Description}
		}
		scope.Spans = append(scope.Spans, span)
	}
	return &otlp.TracesData{ResourceSpans: []*otlp.ResourceSpans{{
		Resource: &resource.Resource{Attributes: texts(spans[0].Resource().Attributes())}, ScopeSpans: []*otlp.ScopeSpans{scope},
	}}}
}

// texts encodes attributes, all of which are strings here. Protobuf would refuse a whole batch for one that is not UTF-8.
func texts(attributes []attribute.KeyValue) (encoded []*common.KeyValue) {
	for _, a := range attributes {
		value := &common.AnyValue_StringValue{StringValue: strings.ToValidUTF8(a.Value.AsString(), "?")}
		encoded = append(encoded, &common.KeyValue{Key: string(a.Key), Value: &common.AnyValue{Value: value}})
	}
	return encoded
}
