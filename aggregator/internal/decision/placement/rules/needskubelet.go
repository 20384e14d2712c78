package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NeedsKubelet keeps the pods of a Kubernetes manifest off Linux hosts that run no kubelet.
type NeedsKubelet struct{}

// PreFilter applies to a pod that comes from a manifest.
func (NeedsKubelet) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if !pod.Spec.NeedsKubelet {
		return nil
	}
	return kubeletFilter{}
}

type kubeletFilter struct{}

func (kubeletFilter) Filter(info NodeInfo) Result {
	if info.Node.Setting.NoKubelet {
		return ineligible(NotKubernetesNode{})
	}
	return Result{}
}

func (kubeletFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.With(index.NoKubelet) }

// NotKubernetesNode means that the host runs no kubelet.
type NotKubernetesNode struct{}

// RefusalKind implements reason.Cause.
func (NotKubernetesNode) RefusalKind() reason.RefusalKind { return reason.RefusedNoKubelet }
