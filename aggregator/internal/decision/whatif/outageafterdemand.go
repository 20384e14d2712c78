package whatif

import (
	"context"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the quick way to try an outage: the demand stays where it was placed, and only the lost pods are placed again.

// fleetWithDemand is the fleet with some new nodes, and with the demand placed on it.
type fleetWithDemand struct {
	// counts is the numbers of new nodes, as text.
	counts string
	fleet  placement.Fleet
}

// tryAfterDemand reports whether every pod of a failed unit is sure to find a place beside the demand.
// If it reports false, another arrangement of the demand may still leave room for those pods.
func (c *nodeCountSearch) tryAfterDemand(ctx context.Context, counts []int, lost outage) (_ placementResult, fits bool, _ error) {
	whole, err := c.try(ctx, counts, outage{})
	if err != nil || len(c.withoutUnserved(whole.unplaced, outage{})) > 0 {
		return placementResult{}, false, err
	}

	gone := c.lostNodes(counts, lost)
	result := placementResult{unplaced: whole.unplaced}
	lostPods := map[string]int{}
	for _, p := range whole.placements {
		_, isGone := gone[p.Node.Name]
		switch {
		case !isGone:
			result.placements = append(result.placements, p)
		case p.Gang != "":
			return placementResult{}, false, nil
		case !p.Pod.Spec.EveryNode:
			lostPods[p.Pod.Spec.Name]++
		}
	}
	again := wholeDemand(lost.displaced...)
	for i, item := range c.items {
		if count := lostPods[partName(i)]; count > 0 {
			again = append(again, demandPart{demandItem: item, count: count})
		}
	}

	fleet := c.fleetAfterDemand(counts, whole)
	fleet.Snapshot = fleet.WithNodes(gone)
	moved, err := again.place(ctx, fleet, c.base)
	isUnsure := func(p *placement.Placement) bool { return p.Verdict != reason.Fits }
	if err != nil || len(moved.unplaced) > 0 || slices.ContainsFunc(moved.placements, isUnsure) {
		return placementResult{}, false, err
	}
	return result, true, nil
}

// fleetAfterDemand returns the fleet with some new nodes, on which the demand has the places that whole gives it.
func (c *nodeCountSearch) fleetAfterDemand(counts []int, whole placementResult) placement.Fleet {
	key := fmt.Sprint(counts)
	if c.lastPlaced.counts != key {
		fleet := withPlaced(c.fleetWith(counts, outage{}), &placement.Advice{Placements: whole.placements})
		c.lastPlaced = fleetWithDemand{counts: key, fleet: fleet}
	}
	return c.lastPlaced.fleet
}

// lostNodes returns a nil entry for each old and new node of a failed unit.
func (c *nodeCountSearch) lostNodes(counts []int, lost outage) map[string]*model.Node {
	gone := map[string]*model.Node{}
	for _, node := range lost.nodes {
		gone[node.Name] = nil
	}
	for i, o := range c.types {
		for j, node := range o.nodes(counts[i]) {
			if o.unitOf(j) == lost.unit {
				gone[node.Name] = nil
			}
		}
	}
	return gone
}
