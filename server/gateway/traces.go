package gateway

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"gatehouse/internal/egress"
	"gatehouse/internal/traces"
)

// startTracer returns the broker's tracer, which is nil unless the OTEL_ variables ask for one.
func (g *Gateway) startTracer(ctx context.Context, guard *egress.Guard) (trace.Tracer, error) {
	provider, err := traces.FromEnvironment(ctx, guard, g.settings.Version, g.settings.Log)
	if provider == nil {
		return nil, err
	}
	g.closers.addGraceful(func(ctx context.Context) error {
		_ = provider.Shutdown(ctx) // spans that miss the deadline do not fail a shutdown
		return nil
	})
	return provider.Tracer("gatehouse"), nil
}
