package whatif

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// This file finds the nodes or units whose loss a purchase plan must survive.

// reserve is the level of which a plan must survive the loss of one unit. The zero value asks for no reserve.
type reserve struct {
	// topology is nil if the level is that of the nodes. depth counts from 1 at the top.
	topology *network.Topology
	depth    int
	// losses has the largest unit for each instance type, since the loss of a smaller one leaves more room.
	losses []loss
}

// loss is one unit that fails, with the fleet's nodes in it. A unit of new nodes has none of those.
type loss struct {
	unit      string
	nodes     []*model.Node
	displaced []*demandItem
}

func newReserve(fleet placement.Fleet, level string) (reserve, error) {
	var r reserve
	if level == "" {
		return r, nil
	}
	if level != network.NodeLevel {
		topologies := fleet.Topologies.List()
		at := slices.IndexFunc(topologies, func(t *network.Topology) bool { return t.Depth(level) > 0 })
		if at < 0 {
			return r, badInputf("survive: no topology has a level %.60q; give \"node\", or a level that 'headroom topology' shows", level)
		}
		if depth := topologies[at].Depth(level); depth < len(topologies[at].Levels) {
			r.topology = topologies[at]
			r.depth = depth
		}
	}
	r.losses = r.largestUnits(fleet)
	return r, nil
}

// unitOf returns the path of a node's unit, or "" if the node is in none.
func (r reserve) unitOf(node *model.Node) string {
	if r.topology == nil {
		return node.Name
	}
	path, _ := r.topology.Path(memberOf(node))
	if len(path) < r.depth || path[r.depth-1] == "" {
		return ""
	}
	return strings.Join(path[:r.depth], "/")
}

func memberOf(node *model.Node) network.Member {
	return network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches}
}

// largestUnits returns, for each instance type, the unit with the most capacity of that type. Of equal units it takes the busiest.
func (r reserve) largestUnits(fleet placement.Fleet) []loss {
	type share struct{ size, allocated float64 }
	shares := map[workKey]map[string]share{}
	nodes := map[string][]*model.Node{}
	for node := range fleet.From("") {
		unit := r.unitOf(node)
		if unit == "" {
			continue
		}
		nodes[unit] = append(nodes[unit], node)
		resource, size, allocated := mainResourceOf(node)
		if !fleet.TakesPods(node) {
			// No new pod would have gone to the room that is lost with such a node.
			size = allocated
		}
		key := workKey{node.NodeType(), resource}
		if shares[key] == nil {
			shares[key] = map[string]share{}
		}
		sum := shares[key][unit]
		shares[key][unit] = share{size: sum.size + size, allocated: sum.allocated + allocated}
	}
	largest := sets.New[string]()
	for _, byUnit := range shares {
		largest.Insert(slices.MaxFunc(slices.Sorted(maps.Keys(byUnit)), func(a, b string) int {
			return cmp.Or(cmp.Compare(byUnit[a].size, byUnit[b].size), cmp.Compare(byUnit[a].allocated, byUnit[b].allocated))
		}))
	}
	var losses []loss
	for _, unit := range sets.List(largest) {
		losses = append(losses, loss{unit: unit, nodes: nodes[unit], displaced: displacedFrom(fleet, nodes[unit])})
	}
	return losses
}

// displacedFrom returns the pods of some nodes that would have to start elsewhere.
func displacedFrom(fleet placement.Fleet, nodes []*model.Node) []*demandItem {
	replacements := newReplacements()
	var pods []replacement
	for _, pod := range leavingPods(nodes...) {
		pods = append(pods, replacements.of(pod.Pod))
	}
	var items []*demandItem
	for _, spec := range replacements.groupAlike(pods, selectorUseOf(fleet.Snapshot).with(pods, nil)).specs {
		items = append(items, podItem(Displaced, 0, spec, spec.Count))
	}
	return items
}
