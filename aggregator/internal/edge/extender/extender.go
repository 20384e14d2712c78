// Package extender answers kube-scheduler in its extender protocol.
package extender

import (
	"sync/atomic"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// Extender answers the verbs filter, prioritize, preempt and bind. It is safe for concurrent use.
type Extender struct {
	Config
	cluster    *cluster.Cluster
	scheduling *scheduling.Service
	recorder   *incidents.Recorder
	metrics    metrics

	// lastFiltered is the latest pod that passed filter on several nodes. The scheduler may still be binding that pod.
	lastFiltered atomic.Pointer[filteredPod]
	// There are two budgets, so that waits for the watch cannot use up the time for waits for reports.
	watchBudget  waitBudget
	reportBudget waitBudget
	refused      refusedPods
}

// New returns an extender that has yet to be registered.
func New(c *cluster.Cluster, s *scheduling.Service, recorder *incidents.Recorder, config Config) *Extender {
	return &Extender{
		Config:     config,
		cluster:    c,
		scheduling: s,
		recorder:   recorder,
		metrics:    newMetrics(),
	}
}

// newScreening fails with service.ErrInvalid for a pod that Headroom would refuse as input.
func (e *Extender) newScreening(pod *cluster.Pod) (*scheduling.Screening, error) {
	if err := manifest.CheckPod(podspec.Message(pod.PendingSpec)); err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	return e.scheduling.NewScreening(pod)
}
