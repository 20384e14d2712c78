package whatif

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// fleetUnit is one node, or the nodes of one unit of a topology.
type fleetUnit struct {
	// name is the node's name, or the unit's path.
	name  string
	nodes []*model.Node
	// pods has the pods that keep the unit from being empty.
	pods []runningPod
	// isUsable is set when the unit would surely be free for new pods once those pods had left.
	isUsable bool
}

func newFleetUnit(fleet placement.Fleet, name string, nodes []*model.Node) *fleetUnit {
	mayBeOccupied := func(node *model.Node) bool {
		isHeld := slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return pod.Held })
		return isHeld || node.MayHaveMorePods || node.StaleAt(fleet.StaleBefore)
	}
	return &fleetUnit{
		name:     name,
		nodes:    nodes,
		pods:     leavingPods(nodes...),
		isUsable: slices.ContainsFunc(nodes, fleet.TakesPods) && !slices.ContainsFunc(nodes, mayBeOccupied),
	}
}

// unitsToEmpty returns the selected nodes, or the units of a level whose nodes are all selected.
func unitsToEmpty(fleet placement.Fleet, query ConsolidationQuery) ([]*fleetUnit, error) {
	selected, err := selectNodes(fleet.Snapshot, query.Nodes)
	if err != nil {
		return nil, badInputf("nodes: %w", err)
	}
	var units []*fleetUnit
	if query.Level == "" {
		for _, node := range selected {
			units = append(units, newFleetUnit(fleet, node.Name, []*model.Node{node}))
		}
		return units, nil
	}

	topologies := fleet.Topologies.List()
	at := slices.IndexFunc(topologies, func(t *network.Topology) bool {
		isWanted := query.Nodes.Topology == "" || query.Nodes.Topology == t.Name
		return isWanted && t.Depth(query.Level) > 0
	})
	if at < 0 {
		return nil, badInputf("level: no topology has a level %.60q; 'headroom topology' draws them", query.Level)
	}
	tree := fleet.Topologies.Tree(topologies[at])
	depth := topologies[at].Depth(query.Level)
	isSelected := sets.New(namesOf(selected)...)
	for i, unit := range tree.Units[depth] {
		var nodes []*model.Node
		for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
			nodes = append(nodes, fleet.Get(leaf.Name))
		}
		if !unit.Unknown && isSelected.HasAll(namesOf(nodes)...) {
			units = append(units, newFleetUnit(fleet, tree.PathOf(depth, int32(i)), nodes))
		}
	}
	if units == nil {
		return nil, badInputf("level: no unit of %.60q lies wholly within the selected nodes", query.Level)
	}
	return units, nil
}
