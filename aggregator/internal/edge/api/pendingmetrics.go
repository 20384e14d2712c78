package api

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
)

var (
	pendingWorkloadsDesc = prometheus.NewDesc("headroom_pending_workloads",
		"Workloads that wait to start, by cause.", []string{"cause"}, nil)
	pendingAgeDesc = prometheus.NewDesc("headroom_pending_oldest_age_seconds",
		"How long the oldest workload of a cause has waited.", []string{"cause"}, nil)
	pendingDemandDesc = prometheus.NewDesc("headroom_pending_demand",
		"What the waiting workloads of a namespace request of a resource or class. Past 500 namespaces, the rest are summed as (other).", []string{"namespace", "resource", "unit"}, nil)
	pendingOmittedDesc = prometheus.NewDesc("headroom_pending_resources_omitted",
		"Resources that waiting workloads request, and that headroom_pending_demand leaves out. It has the 50 that most workloads request.", nil, nil)
)

// computePending sets no gauge while some waiting work may be unknown.
func (s *Server) computePending(ctx context.Context, gauge gaugeFunc) error {
	list, err := s.services.Pending.List(ctx, "")
	if err != nil || !list.Complete() {
		return err
	}
	summary := list.Summarize()
	for cause, name := range pending.CauseNames {
		gauge(pendingWorkloadsDesc, float64(summary.Workloads[cause]), name)
	}
	for cause, since := range summary.Oldest {
		gauge(pendingAgeDesc, max(0, time.Since(since).Seconds()), pending.CauseNames[cause])
	}
	for key, n := range summary.Demand {
		if key.Scope == capacity.ScopeNamespace {
			gauge(pendingDemandDesc, n, key.Name, key.Resource, unitOf(key.Resource))
		}
	}
	gauge(pendingOmittedDesc, float64(summary.OmittedResources))
	return nil
}
