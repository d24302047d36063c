package broker

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/traces"
)

// A Report tells of a call that has ended. Each of its texts is one of Gatehouse's
// own words or a name in a manifest, never a caller's, so there are only so many.
type Report struct {
	// Project and Connector are empty where the call named none that exists.
	Project, Connector string
	Status             callstatus.Status
	Reason             string
	Duration           time.Duration
}

// traced returns ctx in the call's trace, which is the client's if it named one, and in a span of its own if there is a tracer.
func (c *call) traced(ctx context.Context) context.Context {
	if c.Peer != nil {
		ctx = traces.FromMeta(ctx, c.Peer.Meta)
	}
	if tracer := c.broker.opts.Tracer; tracer != nil {
		ctx, _ = tracer.Start(ctx, c.Method, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(c.began))
	}
	return ctx
}

// endSpan describes the call in words that no caller or downstream chose freely: no arguments, results or messages.
func (c *call) endSpan(span trace.Span, r *Result, project string) {
	if c.item != nil {
		span.SetName(c.Method + " " + c.item.full)
	}
	span.SetAttributes(
		attribute.String(
			"mcp.method.name",
			c.Method,
		),
		attribute.String("gatehouse.execution_id", r.ExecutionID),
		attribute.String("gatehouse.project", project),
		attribute.String("gatehouse.status", string(r.Status)),
		attribute.String("gatehouse.reason", r.Reason),
	)
	if r.Status == callstatus.Error || r.Status == callstatus.Unknown {
		span.SetStatus(codes.Error, r.Reason)
	}
	span.End()
}

// report tells the trace, the observer and the log what a call came to. Ctx is from traced.
func (c *call) report(ctx context.Context, r *Result) {
	if r == nil { // a panic is on its way up
		return
	}
	if r.Replay { // the status is that of an earlier call, which has been reported
		r = &Result{Outcome: Outcome{Status: callstatus.Repeat, ExecutionID: c.id}}
	}
	report := Report{Status: r.Status, Reason: r.Reason, Duration: time.Since(c.began)}
	if c.project != nil {
		report.Project = c.project.Project
	}
	if c.connector != nil {
		report.Connector = c.connector.Slug
	}
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		c.endSpan(span, r, report.Project)
	}
	if observe := c.broker.opts.Observe; observe != nil {
		observe(report)
	}
	line := c.broker.opts.Log.Debug()
	if r.Status == callstatus.Unknown {
		line = c.broker.opts.Log.Warn()
	}
	if line.Enabled() {
		line.Str("execution_id", r.ExecutionID).Str("project", report.Project).Str("caller", c.caller.Name()).Str("action", c.actionName()).
			Str("status", string(r.Status)).Str("reason", r.Reason).Dur("duration_ms", report.Duration).Msg("call")
	}
}

// PendingApprovals counts the requests that wait for a person, in every project.
func (b *Broker) PendingApprovals() int { return len(b.approvals.Pending()) }
