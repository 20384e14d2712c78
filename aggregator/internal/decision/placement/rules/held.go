package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// heldPods returns the pods that holds keep room for, that have yet to be created, and whose specs pass a test.
// Quotas and free volumes do not show those pods yet.
func (c *Cluster) heldPods(wanted func(*model.PodSpec) bool) []PlacedPod {
	var held []PlacedPod
	sets := map[*model.PodSpec]*workload.PodSet{}
	for _, hold := range c.Holds() {
		for _, member := range hold.Members {
			if member.Rules == nil || member.Rules.Created || member.Pod.UID != "" || !wanted(member.Rules) {
				continue
			}
			node := c.Get(member.Node)
			if node == nil || !slices.Contains(node.Pods, member.Pod) {
				continue
			}
			if sets[member.Rules] == nil {
				sets[member.Rules], _ = workload.New(member.Rules) // A spec that cannot be read is left out below.
			}
			if set := sets[member.Rules]; set != nil {
				held = append(held, PlacedPod{PodOnNode: index.PodOnNode{Pod: member.Pod, Node: c.Number(member.Node)}, Set: set})
			}
		}
	}
	return held
}
