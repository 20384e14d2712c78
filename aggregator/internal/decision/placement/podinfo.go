package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// maxNamedDoubts bounds how many hard rules, and how many skipped workloads, each placement of a pod names.
const maxNamedDoubts = 10

// podInfo is one pod of a request, with the rules that apply to it.
type podInfo struct {
	*workload.PodSet
	// filters is nil except in a copy that prefilter has made.
	filters *rules.Filters
	// unevaluated has the doubts that hold on every node. They are added to an answer
	// after its nodes are chosen, so that nodes still rank by their own doubts.
	unevaluated []reason.Doubt
	// position is the pod's index among the request's pods outside gangs.
	position        int
	priorityUnknown bool
	// running is nil unless the pod's workload has pods already.
	running *runningWorkload
	// queued is nil unless the pod is in a queue.
	queued *queuedSpec
}

// prefilter returns a copy of a pod with the rules prepared, as the fleet stands with the pods that have been placed so far.
func (r *Request) prefilter(pod *podInfo) *podInfo {
	prepared := *pod
	prepared.filters = rules.PreFilter(r.cluster, pod.PodSet)
	if pod.filters == nil {
		prepared.unevaluated = slices.Concat(pod.unevaluated, prepared.filters.Gate().Doubts)
	}
	return &prepared
}

// withoutPlaced returns the request as it would be if none of its pods had been placed yet.
func (r *Request) withoutPlaced() *Request {
	alone := r.clone()
	alone.cluster.Placed = nil
	return alone
}

// withVolumes returns a copy of the pod with other volumes.
func (p podInfo) withVolumes(volumes []model.PodVolume) *podInfo {
	p.PodSet = new(*p.PodSet)
	p.Spec = new(*p.Spec)
	p.Spec.Volumes = volumes
	return &p
}

// withRequest returns the pod with one container's request for a resource changed. No rule about nodes reads amounts, so the filters stay.
func (p podInfo) withRequest(container int, resource string, quantity int64) *podInfo {
	p.PodSet = p.WithRequest(container, resource, quantity)
	return &p
}

// namesNode reports whether the pod has spec.nodeName, so that no scheduler sees it.
func (p *podInfo) namesNode() bool { return p.Spec.NodeName != "" }

// noteUnevaluated sets the doubts that hold on every node for each pod of the request.
func (r *Request) noteUnevaluated(skippedWorkloads []string) {
	for _, pod := range r.allPods {
		if gates := pod.Spec.SchedulingGates; len(gates) > 0 {
			pod.unevaluated = append(pod.unevaluated, reason.SchedulingGated{Gates: reason.ListOf(gates[:min(len(gates), maxNamedDoubts)]...)})
		}
		hardRules := pod.Spec.UnevaluatedHardRules
		for _, rule := range hardRules[:min(len(hardRules), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, reason.NotEvaluated{Rule: rule})
		}
		if pod.Spec.ContainersEstimated {
			pod.unevaluated = append(pod.unevaluated, reason.ContainerRequestsUnknown{})
		}
		for _, name := range skippedWorkloads[:min(len(skippedWorkloads), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, reason.WorkloadNotRead{Workload: name})
		}
	}
}
