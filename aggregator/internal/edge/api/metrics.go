package api

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type metrics struct {
	registry *prometheus.Registry
	reports  *prometheus.CounterVec
	calls    *prometheus.HistogramVec
}

func newMetrics(s *ServerServices) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		reports: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_reports_total",
			Help: "Snapshots, changes and heartbeats from exporters, by outcome: current, superseded, snapshot_needed or failed.",
		}, []string{"outcome"}),
		calls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "headroom_api_call_duration_seconds",
			Help:    "Time to answer a call over gRPC or REST, by RPC and gRPC status code.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}, []string{"method", "code"}),
	}
	m.registry.MustRegister(m.reports, m.calls, fleetCollector{s}, classCollector{s}, clusterCollector{s},
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "headroom_config_broken_files", Help: "Files of the config folder that are not applied, for an error that the log has.",
		}, func() float64 { return float64(s.Definitions.BrokenFiles.Load()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "headroom_database_up", Help: "1 if this replica could follow Postgres a moment ago.",
		}, func() float64 { return oneIf(s.Database.StoreFault() == nil) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "headroom_database_writable", Help: "0 while Postgres answers this replica but takes no writes, as when its disk is full or it is read-only.",
		}, func() float64 { return oneIf(s.Database.WriteFault() == nil) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "headroom_leader", Help: "1 on the one replica that rolls up history, expires it and publishes.",
		}, func() float64 { return oneIf(s.Elector.Leading()) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, outcome := range []string{"current", "superseded", "snapshot_needed", "failed"} {
		m.reports.WithLabelValues(outcome)
	}
	return m
}

// countReport takes nil for a report that failed.
func (m *metrics) countReport(response *headroomv1.ReportResponse) {
	outcome := "failed"
	if response != nil {
		outcome = strings.ToLower(strings.TrimPrefix(response.GetOutcome().String(), "REPORT_OUTCOME_"))
	}
	m.reports.WithLabelValues(outcome).Inc()
}

func (m *metrics) observeCall(method string, err error, took time.Duration) {
	m.calls.WithLabelValues(path.Base(method), status.Code(err).String()).Observe(took.Seconds())
}

// gaugeFunc gives one series of a gauge.
type gaugeFunc func(desc *prometheus.Desc, value float64, labels ...string)

func gaugesTo(take func(prometheus.Metric)) gaugeFunc {
	return func(desc *prometheus.Desc, value float64, labels ...string) {
		take(prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
	}
}

// with puts some labels' values before those of each series.
func (g gaugeFunc) with(first ...string) gaugeFunc {
	return func(desc *prometheus.Desc, value float64, labels ...string) {
		g(desc, value, slices.Concat(first, labels)...)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
