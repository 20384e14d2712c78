package placement

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// NodeRules tells whether one pod may go to a node at all, however much room the node has.
type NodeRules struct {
	cluster *rules.Cluster
	filters *rules.Filters
}

// NewNodeRules prepares the rules for a pod.
func NewNodeRules(f Fleet, spec *model.PodSpec) (NodeRules, error) {
	pod, err := workload.New(spec)
	if err != nil {
		return NodeRules{}, err
	}
	cluster := f.cluster()
	return NodeRules{cluster: cluster, filters: rules.PreFilter(cluster, pod)}, nil
}

// WhyIneligible returns why the pod cannot go to a node, or nil if it can.
func (r NodeRules) WhyIneligible(name string) reason.Cause {
	node := r.cluster.NodeInfo(name, r.cluster.Get(name))
	result := r.filters.Filter(node)
	if result.Refusal == nil {
		result = r.filters.FilterCounted(node)
	}
	if !result.Ineligible() {
		return nil
	}
	return result.Refusal.Cause
}
