package rules

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeUnschedulable refuses a node that is not ready or is cordoned, unless the pod tolerates the taint that stands for that.
type NodeUnschedulable struct{}

// PreFilter applies to a pod that the scheduler places.
func (NodeUnschedulable) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if namesNode(pod) {
		return nil
	}
	return unschedulableFilter{pod: pod}
}

type unschedulableFilter struct{ pod *workload.PodSet }

func (f unschedulableFilter) Filter(info NodeInfo) Result {
	if info.Node.NotReady && !f.tolerates(corev1.TaintNodeNotReady) {
		return ineligible(headroomv1.RejectionCause_REJECTION_CAUSE_NOT_READY, "", "the node is not ready")
	}
	if info.Node.Cordoned && !f.tolerates(corev1.TaintNodeUnschedulable) {
		return ineligible(headroomv1.RejectionCause_REJECTION_CAUSE_CORDONED, "", "the node is cordoned")
	}
	return Result{}
}

func (f unschedulableFilter) tolerates(key string) bool {
	return f.pod.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
}

func (unschedulableFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return nodes.With(index.NotReady).Union(nodes.With(index.Cordoned))
}
