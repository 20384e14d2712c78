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

// maxUnitsToTryAll is the most units that a level may have for the failure of each one to be tried.
const maxUnitsToTryAll = 6

// failureDomains is the topology level that a query's Survive names, such as racks. The demand must still fit when one unit
// of that level fails. The zero value asks for no such check.
type failureDomains struct {
	// topology is nil if the level is that of the nodes. depth counts from 1 at the top.
	topology *network.Topology
	depth    int
	// nodes has the fleet's nodes of each unit.
	nodes map[string][]*model.Node
	// byUnit keeps each outage once it is made, so that its items stay the same.
	byUnit map[string]outage
	// outages has the units of the fleet whose failure is always tried. A search adds each other unit that turns out to matter.
	outages []outage
	// otherUnits has the rest of the units, with the one that has the largest pod first.
	otherUnits []string
}

// outage is one unit that fails, with the fleet's nodes in it. A unit of new nodes has none of those.
type outage struct {
	unit      string
	nodes     []*model.Node
	displaced []*demandItem
}

func newFailureDomains(fleet placement.Fleet, level string) (*failureDomains, error) {
	r := &failureDomains{byUnit: map[string]outage{}}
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
	r.nodes = map[string][]*model.Node{}
	for node := range fleet.From("") {
		if unit := r.unitOf(node); unit != "" {
			r.nodes[unit] = append(r.nodes[unit], node)
		}
	}
	if len(r.nodes) == 0 {
		return r, badInputf("survive: no node is in a unit of the level %.60q", level)
	}
	units := slices.Sorted(maps.Keys(r.nodes))
	if len(units) > maxUnitsToTryAll {
		units = r.largestUnits(fleet)
		r.otherUnits = r.unitsByLargestPod(units)
	}
	for _, unit := range units {
		r.outages = append(r.outages, r.outageOf(unit, fleet))
	}
	return r, nil
}

func (r *failureDomains) outageOf(unit string, fleet placement.Fleet) outage {
	if _, isKnown := r.byUnit[unit]; !isKnown {
		r.byUnit[unit] = outage{unit: unit, nodes: r.nodes[unit], displaced: displacedFrom(fleet, r.nodes[unit])}
	}
	return r.byUnit[unit]
}

// unitsByLargestPod returns the units that have pods to displace, except some. A large pod is the hardest to place again.
func (r *failureDomains) unitsByLargestPod(except []string) []string {
	replacements := newReplacements()
	largest := map[string]podSize{}
	for unit, nodes := range r.nodes {
		for _, pod := range leavingPods(nodes...) {
			size := replacements.sizeOf(replacements.of(pod.Pod))
			if size.compare(largest[unit]) >= 0 && !slices.Contains(except, unit) {
				largest[unit] = size
			}
		}
	}
	return slices.SortedFunc(maps.Keys(largest), func(a, b string) int { return cmp.Or(largest[b].compare(largest[a]), cmp.Compare(a, b)) })
}

// displaced returns the pods of all outages that are always tried.
func (r *failureDomains) displaced() (items []*demandItem) {
	for _, lost := range r.outages {
		items = append(items, lost.displaced...)
	}
	return items
}

// unitOf returns the path of a node's unit, or "" if the node is in none.
func (r *failureDomains) unitOf(node *model.Node) string {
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

// largestUnits returns, for each instance type, the unit with the most capacity of that type. Of equal units it takes
// the busiest. The failure of a smaller unit leaves more room.
func (r *failureDomains) largestUnits(fleet placement.Fleet) []string {
	type share struct{ size, allocated float64 }
	shares := map[workKey]map[string]share{}
	for node := range fleet.From("") {
		unit := r.unitOf(node)
		if unit == "" {
			continue
		}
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
	return sets.List(largest)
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
