package api

import (
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type metrics struct {
	registry *prometheus.Registry
	reports  *prometheus.CounterVec
	calls    *prometheus.HistogramVec
}

func newMetrics(s *service.Service) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		reports: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_reports_total",
			Help: "Snapshots and heartbeats from exporters, by outcome: current, superseded, snapshot_needed or failed.",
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
		}, func() float64 { return float64(s.BrokenFiles.Load()) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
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

var nodesDesc = prometheus.NewDesc("headroom_fleet_nodes",
	"Nodes by the state of their report: current, stale, capture (from a file, or a sample) or none (known only from the Kubernetes API).",
	[]string{"report"}, nil)

// fleetCollector counts the fleet at each scrape.
type fleetCollector struct{ service *service.Service }

func (fleetCollector) Describe(descs chan<- *prometheus.Desc) { descs <- nodesDesc }

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	now, counts := c.service.Now(), map[string]float64{"current": 0, "stale": 0, "capture": 0, "none": 0}
	for node := range now.From("") {
		switch {
		case node.Report == nil:
			counts["none"]++
		case node.LastSeen.IsZero():
			counts["capture"]++
		case node.StaleAt(now.StaleBefore):
			counts["stale"]++
		default:
			counts["current"]++
		}
	}
	for report, count := range counts {
		out <- prometheus.MustNewConstMetric(nodesDesc, prometheus.GaugeValue, count, report)
	}
}
