package gateway

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gatehouse/broker"
)

// countCalls returns the broker's observer, which is nil without --metrics-listen.
func (g *Gateway) countCalls() func(broker.Report) {
	if g.settings.MetricsListen == "" {
		return nil
	}
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gatehouse_calls_total", Help: "Calls that have ended, refused and held ones too.",
	}, []string{"project", "connector", "status", "reason"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "gatehouse_call_duration_seconds", Help: "How long calls took, the downstream's time included.",
		Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 60, 300},
	}, []string{"project", "connector"})
	g.metrics = prometheus.NewRegistry()
	g.metrics.MustRegister(calls, durations)
	return func(r broker.Report) {
		calls.WithLabelValues(r.Project, r.Connector, string(r.Status), r.Reason).Inc()
		durations.WithLabelValues(r.Project, r.Connector).Observe(r.Duration.Seconds())
	}
}

// serveMetrics answers on a listener of its own, so that the public one never shows them.
func (g *Gateway) serveMetrics(ctx context.Context) error {
	if g.metrics == nil {
		return nil
	}
	listener, err := g.bind(ctx, g.settings.MetricsListen)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w: give a host and a free port, such as 127.0.0.1:9420", err)
	}
	gauge := func(name, help string, labels prometheus.Labels, value func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value()) },
		)
	}
	g.metrics.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		gauge("gatehouse_build_info", "Always 1.", prometheus.Labels{"version": g.settings.Version}, func() int { return 1 }),
		gauge("gatehouse_approvals_pending", "Held calls that wait for a person.", nil, g.Core.Inbox.PendingCount),
		gauge("gatehouse_memory_budget_bytes", "The memory that requests and results may hold together.", nil,
			func() int { return int(g.Core.Memory.Budget.Size()) }),
		gauge("gatehouse_memory_held_bytes", "How much of that they hold now.", nil,
			func() int { return int(g.Core.Memory.Budget.Held()) }),
		gauge("gatehouse_store_up", "1 if the store answers.", nil, g.storeUp),
		spaceMetrics{g.space},
		gauge("gatehouse_processes", "Stdio servers that are running.", nil, g.mcp.Processes),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "gatehouse_processes_evicted_total", Help: "Idle stdio servers that were ended to make room for others.",
		}, func() float64 { return float64(g.mcp.ProcessesEvicted()) }),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(g.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true}))
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	g.connections.Watch(web)
	go func() { _ = web.Serve(listener) }() // it ends only when it is closed
	g.closers.add(func() { _ = web.Close() })
	return nil
}

func (g *Gateway) storeUp() int {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if g.Store.Ping(ctx) != nil {
		return 0
	}
	return 1
}
