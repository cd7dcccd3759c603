// Package metrics counts what a broker does, for Prometheus. No label names a user or a tool's arguments.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// Metrics are one broker's.
type Metrics struct {
	runs, calls, refusals *prometheus.CounterVec
	runSeconds            prometheus.Histogram
	callSeconds           *prometheus.HistogramVec
	cpuSeconds            prometheus.Counter
}

// New starts every count at zero.
func New() *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := prometheus.ExponentialBuckets(0.001, 4, 10)
	return &Metrics{
		runs:        counter("mcpx_runs_total", "Finished runs, by outcome: ok or the kind of failure.", "outcome", "limit"),
		calls:       counter("mcpx_calls_total", "Calls of finished runs.", "server", "status"),
		refusals:    counter("mcpx_refusals_total", "Requests that were refused before anything ran.", "kind", "limit"),
		cpuSeconds:  prometheus.NewCounter(prometheus.CounterOpts{Name: "mcpx_script_cpu_seconds_total", Help: "CPU time that scripts used."}),
		runSeconds:  prometheus.NewHistogram(prometheus.HistogramOpts{Name: "mcpx_run_seconds", Help: "How long runs took.", Buckets: seconds}),
		callSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "mcpx_call_seconds", Help: "How long calls took.", Buckets: seconds}, []string{"server"}),
	}
}

// Run counts a finished run and its calls.
func (m *Metrics) Run(servers *config.Config, result *api.Result, took time.Duration) {
	outcome, limit := "ok", ""
	if result.Failure != nil {
		outcome, limit = string(result.Failure.Kind), result.Failure.Limit
	}
	m.runs.WithLabelValues(outcome, limit).Inc()
	m.runSeconds.Observe(took.Seconds())
	m.cpuSeconds.Add(float64(result.Usage.CPUMs) / 1000)
	for _, receipt := range result.Calls {
		server := receipt.Server
		if server != "http" && servers.Server(server) == nil {
			server = "" // a script made the name up, and could make any number of series
		}
		m.calls.WithLabelValues(server, string(receipt.Status)).Inc()
		m.callSeconds.WithLabelValues(server).Observe(float64(receipt.DurationMs) / 1000)
	}
}

// Refusal counts a request that was turned away.
func (m *Metrics) Refusal(failure *api.Failure) {
	m.refusals.WithLabelValues(string(failure.Kind), failure.Limit).Inc()
}

// Handler serves the counts, beside gauges of a broker's status as it is now.
func (m *Metrics) Handler(now api.StatusReply, approvals int) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.runs, m.calls, m.refusals, m.runSeconds, m.callSeconds, m.cpuSeconds,
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	gauge := func(name, help string, value int) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value) }))
	}
	gauge("mcpx_runs_active", "Runs under way.", len(now.Runs))
	gauge("mcpx_runs_queued", "Runs waiting for their turn.", now.Queued)
	gauge("mcpx_containers_warm", "Containers waiting for a script.", now.Warm)
	gauge("mcpx_approvals_waiting", "Calls waiting for an approval.", approvals)
	instances := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "mcpx_instances", Help: "Server instances."}, []string{"server", "state"})
	for _, instance := range now.Instances {
		instances.WithLabelValues(instance.Server, instance.State).Inc()
	}
	registry.MustRegister(instances)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
