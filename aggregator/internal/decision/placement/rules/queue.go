package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Queue refuses a pod that Kueue keeps waiting, and doubts one that Kueue may keep waiting.
// Package queueing has made that decision, for whole workloads, before any pod is placed.
type Queue struct{}

// PreFilter applies to a pod that is in a queue.
func (Queue) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	result, isQueued := cluster.Queued[pod.Spec.Queue]
	if !isQueued {
		return nil
	}
	return fixedGate{result: result}
}

// HeldPodsInQueues returns the pods that holds keep room for, and that will need a queue's quota once they are created.
func (c *Cluster) HeldPodsInQueues() []PlacedPod {
	return c.heldPods(func(spec *model.PodSpec) bool { return spec.Queue != nil })
}
