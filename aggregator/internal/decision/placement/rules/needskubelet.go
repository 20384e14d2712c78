package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NeedsKubelet keeps the pods of a Kubernetes manifest off Linux hosts that run no kubelet.
type NeedsKubelet struct{}

// PreFilter applies to a pod that comes from a manifest.
func (NeedsKubelet) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if !pod.Spec.GetNeedsKubelet() {
		return nil
	}
	return kubeletFilter{}
}

type kubeletFilter struct{}

func (kubeletFilter) Filter(info NodeInfo) Result {
	if info.Node.Setting.NoKubelet {
		return ineligible(headroomv1.RejectionCause_REJECTION_CAUSE_NO_KUBELET, "", "the host runs no kubelet")
	}
	return Result{}
}

func (kubeletFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.With(index.NoKubelet) }
