package advisor

import (
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeRules tells whether one pod may go to a node at all, however much room the node has.
type NodeRules struct{ pod *workload.Pod }

// NewNodeRules returns the node rules of a pod. The spec must have passed manifest.Check.
func NewNodeRules(spec *headroomv1.PodSpec) (NodeRules, error) {
	pod, err := workload.New(spec)
	return NodeRules{pod: pod}, err
}

// WhyIneligible returns why the pod cannot go to a node that the fleet once had, or "" if it can.
func (r NodeRules) WhyIneligible(f Fleet, name string) string {
	node := f.Get(name)
	if node == nil {
		return "the node has been deleted"
	}
	refusal, _ := f.site(name, node).eligibility(r.pod)
	if refusal == nil {
		return ""
	}
	return refusal.Text
}
