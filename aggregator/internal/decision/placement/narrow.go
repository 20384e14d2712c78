package placement

import (
	"maps"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// smallPartDivisor sets a bound: below 1/32 of the fleet, asking each node is quicker than keeping a column for all nodes.
const smallPartDivisor = 32

// narrowed is the nodes that the rules have not refused.
type narrowed struct {
	// sharing is the nodes that no rule has anything against, and that may share their decisions.
	sharing *index.NodeSet
	// individual is the nodes that must each be asked, rules included.
	individual *index.NodeSet
}

// narrow applies the rules to a set of nodes, and calls refused for each node that they refuse.
// It asks the rules only about the nodes that the index does not show to pass.
func (p *planner) narrow(pod *podInfo, wanted *index.NodeSet, refused func(node string, refusal reason.Refusal)) narrowed {
	if p.askEveryNode || !pod.filters.AllIndexed() {
		return narrowed{sharing: p.fleet.EmptySet(), individual: wanted.Clone()}
	}
	individual := p.fleet.Stale(p.fleet.StaleBefore)
	individual.InPlaceUnion(p.fleet.Named(maps.Keys(p.assumed)))
	individual.InPlaceIntersection(wanted)
	sharing := wanted.Difference(individual)
	for row := range p.fleet.RowsIn(sharing.Intersection(pod.filters.Suspects())) {
		result := pod.filters.Filter(p.cluster.NodeInfo(row.Name, row.Node))
		if result.Passed() {
			continue
		}
		sharing.Clear(uint(row.Number))
		if result.Refusal != nil {
			refused(row.Name, *result.Refusal)
		} else {
			individual.Set(uint(row.Number))
		}
	}
	if !p.canUseShapeTable(pod) || isSmallPartOf(p.fleet, int(sharing.Count())) {
		return narrowed{sharing: p.fleet.EmptySet(), individual: individual.Union(sharing)}
	}
	return narrowed{sharing: sharing, individual: individual}
}

func isSmallPartOf(fleet *Fleet, nodes int) bool { return nodes*smallPartDivisor < fleet.Len() }

// canShareDecisions reports whether nodes with one signature decide alike on a pod.
func (p *planner) canShareDecisions(pod *podInfo) bool { return pod.ByClass && p.canUseShapeTable(pod) }

// canUseShapeTable is like canShareDecisions, but also allows a pod with selectors, which a shapeTable adds to each signature.
func (p *planner) canUseShapeTable(pod *podInfo) bool {
	if p.askEveryNode || !pod.filters.AllIndexed() {
		return false
	}
	matchingDecides := pod.ByClass || pod.BySelectors != nil
	if !matchingDecides || pod.namesNode() || p.Alignment.PCIeRoot {
		return false
	}
	devicesDependOnMore := p.Alignment.SingleNUMA || p.clusterResources.HasAllocatedClaims()
	return len(pod.Requests) == 0 || !devicesDependOnMore
}
