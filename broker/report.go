package broker

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/traces"
)

// A Report tells of a call that has ended. Each of its texts is one of Gatehouse's own
// words or a name in a manifest, and never a caller's. So they are fit to be a metric's labels.
type Report struct {
	// Project and Connector are empty where the call named none that exists.
	Project, Connector string
	Status             callstatus.Status
	Reason             string
	Duration           time.Duration
}

// startSpan returns ctx in the client's trace, if the client named one. If there is a tracer, it also starts the call's span.
func (c *call) startSpan(ctx context.Context) context.Context {
	if c.Peer != nil {
		ctx = traces.FromMeta(ctx, c.Peer.Meta)
	}
	if tracer := c.broker.opts.Tracer; tracer != nil {
		ctx, _ = tracer.Start(ctx, c.Method, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(c.began))
	}
	return ctx
}

// report tells the trace, the observer and the server's log what a call came to. Ctx is the one from startSpan.
func (c *call) report(ctx context.Context, result *Result) {
	report := Report{Status: result.Status, Reason: result.Reason, Duration: time.Since(c.began)}
	id := result.ExecutionID
	if result.Replay { // The result is that of an earlier call, which has been reported.
		report.Status = callstatus.Repeat
		report.Reason = ""
		id = c.id
	}
	if c.project != nil {
		report.Project = c.project.Project
	}
	if c.connector != nil {
		report.Connector = c.connector.Slug
	}

	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		c.endSpan(span, id, report)
	}
	if observe := c.broker.opts.Observe; observe != nil {
		observe(report)
	}
	level := zerolog.DebugLevel
	if report.Status == callstatus.Unknown {
		level = zerolog.WarnLevel
	}
	if event := c.broker.Log.WithLevel(level); event.Enabled() {
		event.Str("execution_id", id).Str("project", report.Project).Str("caller", c.caller.Name()).Str("action", c.actionName()).
			Str("status", string(report.Status)).Str("reason", report.Reason).Dur("duration_ms", report.Duration).Msg("call")
	}
}

// endSpan describes the call only in words that no caller or downstream chose freely: no arguments, results or messages.
func (c *call) endSpan(span trace.Span, id string, report Report) {
	if c.action != nil {
		span.SetName(c.Method + " " + c.action.FullName)
	}
	span.SetAttributes(
		attribute.String("mcp.method.name", c.Method),
		attribute.String("gatehouse.execution_id", id),
		attribute.String("gatehouse.project", report.Project),
		attribute.String("gatehouse.status", string(report.Status)),
		attribute.String("gatehouse.reason", report.Reason),
	)
	if report.Status == callstatus.Error || report.Status == callstatus.Unknown {
		span.SetStatus(codes.Error, report.Reason)
	}
	span.End()
}
