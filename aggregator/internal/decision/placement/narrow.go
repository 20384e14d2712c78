package placement

import (
	"maps"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// minSharedFraction is the part of the fleet below which asking each node is quicker than keeping a column for all nodes.
const minSharedFraction = 32

// narrowed is the nodes that the rules have not refused.
type narrowed struct {
	// alike is the nodes that no rule has anything against, and that may share their decisions.
	alike *index.NodeSet
	// alone is the nodes that must each be asked, rules included.
	alone *index.NodeSet
}

// narrow applies the rules to a set of nodes, and calls refused for each node that they refuse.
// It asks the rules only about the nodes that the index does not show to pass.
func (p *planner) narrow(pod *podInfo, wanted *index.NodeSet, refused func(node string, refusal reason.Refusal)) narrowed {
	if p.askEveryNode || !pod.filters.AllIndexed() {
		return narrowed{alike: p.fleet.None(), alone: wanted.Clone()}
	}
	alone := p.fleet.Stale(p.fleet.StaleBefore)
	alone.InPlaceUnion(p.fleet.Named(maps.Keys(p.assumed)))
	alone.InPlaceIntersection(wanted)
	alike := wanted.Difference(alone)
	for row := range p.fleet.RowsIn(alike.Intersection(pod.filters.Suspects())) {
		result := pod.filters.Filter(p.cluster.NodeInfo(row.Name, row.Node))
		if result.Passed() {
			continue
		}
		alike.Clear(uint(row.Number))
		if result.Refusal != nil {
			refused(row.Name, *result.Refusal)
		} else {
			alone.Set(uint(row.Number))
		}
	}
	if !p.canShareDecisions(pod) || isSmallPartOf(p.fleet, int(alike.Count())) {
		return narrowed{alike: p.fleet.None(), alone: alone.Union(alike)}
	}
	return narrowed{alike: alike, alone: alone}
}

func isSmallPartOf(fleet *Fleet, nodes int) bool { return nodes*minSharedFraction < fleet.Len() }

// canShareDecisions reports whether nodes with one signature decide alike on a pod.
func (p *planner) canShareDecisions(pod *podInfo) bool {
	if p.askEveryNode || !pod.filters.AllIndexed() {
		return false
	}
	if !pod.ByClass || pod.namesNode() || p.Alignment.PCIeRoot {
		return false
	}
	devicesDependOnMore := p.Alignment.SingleNUMA || p.clusterResources.HasAllocatedClaims()
	return len(pod.Requests) == 0 || !devicesDependOnMore
}
