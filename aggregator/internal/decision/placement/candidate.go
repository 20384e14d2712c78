package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// morePodsFollow asks the kubelet model for a state that further pods can be admitted to.
var morePodsFollow = kubelet.Options{MorePodsFollow: true}

// candidateNode is a node with the pods that a request has placed on it so far. It is immutable.
type candidateNode struct {
	rules.NodeInfo
	nodefit.State
	// emptied is set on a stale node that has been given pods. It has those pods and none of the node's own.
	emptied *nodefit.State
	// grantedNUMANodes has the NUMA nodes that each assumed pod was granted.
	grantedNUMANodes []numa.Mask
	// grantsUnknown is set when other pods have stopped since, and the assumed pods' grants could not be carried over.
	grantsUnknown bool
}

// newCandidate returns a node, which may be nil, with none of the request's pods on it.
func (r *Request) newCandidate(name string, node *model.Node) *candidateNode {
	c := &candidateNode{NodeInfo: r.cluster.NodeInfo(name, node)}
	if node != nil {
		c.State = nodefit.New(node, r.Alignment)
	}
	return c
}

// filter decides whether the node takes a pod, by every rule.
func (c *candidateNode) filter(pod *podInfo, clusterResources *nodefit.ClusterResources, opts kubelet.Options) nodefit.Decision {
	if refusal := pod.filters.Gate().Refusal; refusal != nil {
		return nodefit.Refused(*refusal)
	}
	return c.withCounted(pod, c.filterLocally(pod, clusterResources, opts))
}

// withCounted adds to a decision what the rules that count the pods of other nodes have against the node.
func (c *candidateNode) withCounted(pod *podInfo, decision nodefit.Decision) nodefit.Decision {
	if decision.Verdict == reason.NoFit {
		return decision
	}
	result := pod.filters.FilterCounted(c.NodeInfo)
	if result.Refusal != nil {
		return nodefit.Refused(*result.Refusal)
	}
	decision.Doubt(result.Doubts...)
	return decision
}

// filterLocally decides by what the node itself has. The scheduler's rules come first, and then the devices and the kubelet.
func (c *candidateNode) filterLocally(pod *podInfo, clusterResources *nodefit.ClusterResources, opts kubelet.Options) nodefit.Decision {
	result := pod.filters.Filter(c.NodeInfo)
	if result.Refusal != nil {
		return nodefit.Refused(*result.Refusal)
	}
	opts.Bound = pod.namesNode()
	decision := c.Admit(pod.PodSet, clusterResources, opts)
	if c.grantsUnknown && c.Node.Kubelet.Grants(pod.Shape) {
		decision.Unproven = true
		decision.Doubt(reason.GrantsUnknownAfterStop{})
	}
	if c.Stale {
		return c.decideStale(pod.PodSet, clusterResources, decision, result.Doubts)
	}
	decision.Doubt(result.Doubts...)
	return decision
}

// assume returns the node with one more pod on it. The decision must have been made with morePodsFollow, unless no pod follows.
func (c candidateNode) assume(pod *podInfo, decision nodefit.Decision) *candidateNode {
	if c.Stale {
		c.emptied = c.emptiedWith(pod.PodSet, decision.Cluster)
	}
	c.State = c.After(decision)
	c.grantedNUMANodes = append(slices.Clip(c.grantedNUMANodes), numaNodesOf(decision))
	c.Assumed = append(slices.Clip(c.Assumed), pod.PodSet)
	return &c
}

// orderMatters reports whether the node's resource managers serve both a pod and a different pod before it.
func (c *candidateNode) orderMatters(pod *podInfo) bool {
	if len(c.Assumed) == 0 || c.Node.Kubelet == nil || !c.Node.Kubelet.Grants(pod.Shape) {
		return false
	}
	return slices.ContainsFunc(c.Assumed, func(earlier *workload.PodSet) bool {
		return c.Node.Kubelet.Grants(earlier.Shape) && !earlier.Shape.Like(pod.Shape)
	})
}

func numaNodesOf(decision nodefit.Decision) numa.Mask {
	var granted numa.Mask
	for _, grant := range decision.Grants {
		granted |= grant.Nodes
	}
	return granted
}
