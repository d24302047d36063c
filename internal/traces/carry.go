// Package traces carries W3C trace context across Gatehouse, in HTTP headers and in
// MCP's _meta, and exports spans over OTLP/HTTP. It must not know what a call is.
//
// The headers are those of W3C Trace Context, section 3. In _meta they have the same names, in lower case.
package traces

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"gatehouse/internal/rawjson"
)

// Continue returns the request in the trace that its headers name, if they name one.
func Continue(r *http.Request) *http.Request {
	if r.Header["Traceparent"] == nil {
		return r
	}
	return r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}

// FromMeta returns ctx in the trace that a request's _meta names, if it names one.
func FromMeta(ctx context.Context, meta rawjson.Object) context.Context {
	if meta.Get("traceparent") == nil {
		return ctx
	}
	fields := propagation.MapCarrier{"traceparent": meta.Text("traceparent"), "tracestate": meta.Text("tracestate")}
	return propagation.TraceContext{}.Extract(ctx, fields)
}

// Carry returns ctx in the trace of from, for work that has another lifetime.
func Carry(ctx, from context.Context) context.Context {
	span := trace.SpanContextFromContext(from)
	if !span.IsValid() {
		return ctx
	}
	return trace.ContextWithSpanContext(ctx, span)
}

// ToHeader names the trace of ctx, if there is one, in a request's headers.
func ToHeader(ctx context.Context, header http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

// ToMeta returns a request's _meta with the trace of ctx, if there is one.
func ToMeta(ctx context.Context, meta rawjson.Object) rawjson.Object {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return meta
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	for name, value := range fields {
		meta = meta.With(name, rawjson.String(value))
	}
	return meta
}
