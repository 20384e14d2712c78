package placement

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeRules tells whether one pod may go to a node at all, however much room the node has.
type NodeRules struct {
	cluster *rules.Cluster
	filters *rules.Filters
}

// NewNodeRules takes a spec that has passed manifest.Check.
func NewNodeRules(f Fleet, spec *headroomv1.PodSpec) (NodeRules, error) {
	pod, err := workload.New(spec)
	if err != nil {
		return NodeRules{}, err
	}
	cluster := f.cluster()
	return NodeRules{cluster: cluster, filters: rules.PreFilter(cluster, pod)}, nil
}

// WhyIneligible returns why the pod cannot go to a node that the fleet once had, or "" if it can.
func (r NodeRules) WhyIneligible(name string) string {
	node := r.cluster.Get(name)
	if node == nil {
		return "the node has been deleted"
	}
	result := r.filters.Filter(r.cluster.NodeInfo(name, node))
	if !result.Ineligible() {
		return ""
	}
	return result.Refusal.Text
}
