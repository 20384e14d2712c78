package rules

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NodeConditions doubts a node that is not ready or is under pressure.
// A toleration gets a pod past the scheduler there, but the kubelet may still reject the pod.
type NodeConditions struct{}

// PreFilter applies to every pod.
func (NodeConditions) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	return conditionFilter{pod: pod}
}

type conditionFilter struct{ pod *workload.PodSet }

func (f conditionFilter) Filter(info NodeInfo) Result {
	var result Result
	if info.Node.NotReady {
		result.Doubts = append(result.Doubts, ToleratedNotReady{})
	}
	for _, taint := range info.Node.Taints {
		if f.kubeletMayReject(taint) {
			result.Doubts = append(result.Doubts, UnderPressure{Taint: taint.Key})
		}
	}
	return result
}

// kubeletMayReject reports whether a taint stands for a pressure under which the kubelet may reject the pod.
func (f conditionFilter) kubeletMayReject(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure:
		return true
	case corev1.TaintNodeMemoryPressure:
		return !f.pod.Tolerates(taint)
	}
	return false
}

func (f conditionFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return nodes.With(index.NotReady).Union(nodes.WithTaint(f.kubeletMayReject))
}

// ToleratedNotReady means that the pod may be sent to a node that is not ready.
type ToleratedNotReady struct{}

// DoubtKind implements reason.Doubt.
func (ToleratedNotReady) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// UnderPressure means that the node has a taint under which its kubelet may admit only critical pods.
type UnderPressure struct{ Taint string }

// DoubtKind implements reason.Doubt.
func (UnderPressure) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
