package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NodeName refuses every node but the one that a pod's spec.nodeName names. It also refuses the nodes that a pod must leave.
type NodeName struct{}

// PreFilter applies to a pod that names its node, or names nodes to avoid.
func (NodeName) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	switch {
	case namesNode(pod):
		return nameFilter{name: pod.Spec.NodeName}
	case len(pod.Spec.ExcludedNodes) > 0:
		return exclusionFilter{names: pod.Spec.ExcludedNodes}
	}
	return nil
}

type exclusionFilter struct{ names []string }

func (f exclusionFilter) Filter(info NodeInfo) Result {
	if slices.Contains(f.names, info.Name) {
		return ineligible(NodeIsExcluded{})
	}
	return Result{}
}

func (f exclusionFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return nodes.Named(slices.Values(f.names))
}

// NodeIsExcluded means that the pod must not go to the node.
type NodeIsExcluded struct{}

// RefusalKind implements reason.Cause.
func (NodeIsExcluded) RefusalKind() reason.RefusalKind { return reason.RefusedNodeSelector }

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
