package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NodeName refuses every node but the one that a pod's spec.nodeName names.
type NodeName struct{}

// PreFilter applies to a pod that names its node.
func (NodeName) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if !namesNode(pod) {
		return nil
	}
	return nameFilter{name: pod.Spec.NodeName}
}

type nameFilter struct{ name string }

func (f nameFilter) Filter(info NodeInfo) Result {
	if info.Name == f.name {
		return Result{}
	}
	return ineligible(NamesOtherNode{Node: f.name})
}

func (nameFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.All() }

// NamesOtherNode means that the pod's spec.nodeName is another node's.
type NamesOtherNode struct{ Node string }

// RefusalKind implements reason.Cause.
func (NamesOtherNode) RefusalKind() reason.RefusalKind { return reason.RefusedNodeSelector }
