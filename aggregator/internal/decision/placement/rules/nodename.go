package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeName refuses every node but the one that a pod's spec.nodeName names.
type NodeName struct{}

// PreFilter applies to a pod that names its node.
func (NodeName) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if !namesNode(pod) {
		return nil
	}
	return nameFilter{name: pod.Spec.GetNodeName()}
}

type nameFilter struct{ name string }

func (f nameFilter) Filter(info NodeInfo) Result {
	if info.Name == f.name {
		return Result{}
	}
	return ineligible(headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR, "", "the pod names another node, "+f.name)
}

func (nameFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.All() }
