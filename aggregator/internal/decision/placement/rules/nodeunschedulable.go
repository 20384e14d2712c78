package rules

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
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

// AvoidsCordons reports whether NodeUnschedulable refuses a pod on every cordoned node.
func AvoidsCordons(pod *workload.PodSet) bool {
	return !namesNode(pod) && !unschedulableFilter{pod: pod}.tolerates(corev1.TaintNodeUnschedulable)
}

type unschedulableFilter struct{ pod *workload.PodSet }

func (f unschedulableFilter) Filter(info NodeInfo) Result {
	if info.Node.NotReady && !f.tolerates(corev1.TaintNodeNotReady) {
		return ineligible(NotReady{})
	}
	if info.Node.Cordoned && !f.tolerates(corev1.TaintNodeUnschedulable) {
		return ineligible(Cordoned{})
	}
	return Result{}
}

func (f unschedulableFilter) tolerates(key string) bool {
	return f.pod.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
}

func (unschedulableFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return nodes.With(index.NotReady).Union(nodes.With(index.Cordoned))
}

// NotReady means that the node is not ready.
type NotReady struct{}

// RefusalKind implements reason.Cause.
func (NotReady) RefusalKind() reason.RefusalKind { return reason.RefusedNotReady }

// Cordoned means that the node is cordoned.
type Cordoned struct{}

// RefusalKind implements reason.Cause.
func (Cordoned) RefusalKind() reason.RefusalKind { return reason.RefusedCordoned }
