package whatif

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file finds how many nodes of each type one demand needs.

const (
	// maxRounds is how often nodes are added for the pods that still have no place.
	maxRounds = 12
	// maxPodsToTrim is the most pods, times the outages, for which fewer nodes are tried. Each try places them all again.
	maxPodsToTrim = 2000
	// firstPackingSize is how many new nodes the pods without a place are first tried on.
	firstPackingSize = 8
)

// nodeCountSearch counts the nodes that one demand needs. A list of counts has an entry for each node type.
type nodeCountSearch struct {
	fleet   placement.Fleet
	types   []*nodeTypeToBuy
	domains *failureDomains
	base    placement.Query
	items   []*demandItem
	// otherUnits has the units whose failure is tried once the counts are enough for the outages of domains.
	otherUnits []string
	unserved   map[unservedItem]bool
	results    map[string]placementResult
	// lastPlaced keeps the result of fleetAfterDemand, which every outage with the same counts needs.
	lastPlaced fleetWithDemand
}

// unservedItem is an item of which some pods have no place in the fleet, and fit on no type of new node.
// failedUnit is empty if that is so without any outage.
type unservedItem struct {
	*demandItem
	failedUnit string
}

// outages returns the outages after which the demand must still fit. The first entry is empty, and stands for no outage.
func (c *nodeCountSearch) outages(counts []int) []outage {
	outages := append([]outage{{}}, c.domains.outages...)
	if len(c.domains.outages) == 0 {
		return outages
	}
	for i, o := range c.types {
		if counts[i] == 0 {
			continue
		}
		// The first new unit of a type is the fullest, and it may be larger than any that the fleet has.
		unit := o.unitOf(0)
		if !slices.ContainsFunc(outages, func(l outage) bool { return l.unit == unit }) {
			outages = append(outages, c.domains.outageOf(unit, c.fleet))
		}
	}
	return outages
}

// fleetWith returns the fleet with some new nodes, after an outage.
func (c *nodeCountSearch) fleetWith(counts []int, lost outage) placement.Fleet {
	changed := map[string]*model.Node{}
	for _, node := range lost.nodes {
		changed[node.Name] = nil
	}
	for i, o := range c.types {
		for j, node := range o.nodes(counts[i]) {
			if lost.unit == "" || o.unitOf(j) != lost.unit {
				changed[node.Name] = node
			}
		}
	}
	fleet := c.fleet
	fleet.Snapshot = fleet.WithNodes(changed)
	return fleet
}

// try places the whole demand on the fleet with some new nodes, after an outage.
func (c *nodeCountSearch) try(ctx context.Context, counts []int, lost outage) (placementResult, error) {
	key := fmt.Sprint(counts, lost.unit)
	if result, isKnown := c.results[key]; isKnown {
		return result, nil
	}
	if lost.unit != "" {
		result, fits, err := c.tryAfterDemand(ctx, counts, lost)
		if err != nil {
			return result, err
		}
		if fits {
			c.results[key] = result
			return result, nil
		}
	}

	result, err := wholeDemand(slices.Concat(lost.displaced, c.items)...).place(ctx, c.fleetWith(counts, lost), c.base)
	if err == nil {
		c.results[key] = result
	}
	return result, err
}

// podsNeedingNodes returns the first of some outages that leaves pods which more nodes could help, and those pods.
func (c *nodeCountSearch) podsNeedingNodes(ctx context.Context, counts []int, outages []outage) (outage, demand, error) {
	for _, lost := range outages {
		result, err := c.try(ctx, counts, lost)
		if err != nil {
			return lost, nil, err
		}
		if unplaced := c.withoutUnserved(result.unplaced, lost); len(unplaced) > 0 {
			return lost, unplaced, nil
		}
	}
	return outage{}, nil, nil
}

func (c *nodeCountSearch) withoutUnserved(d demand, lost outage) demand {
	return slices.DeleteFunc(slices.Clone(d), func(part demandPart) bool {
		return c.unserved[unservedItem{part.demandItem, ""}] || c.unserved[unservedItem{part.demandItem, lost.unit}]
	})
}

// count returns how many nodes of each type the demand needs, with and without each outage. typeIndex limits the purchase
// to one type, or is anyNodeType. The result is nil if those types are not enough. Call count with anyNodeType first,
// because that call finds the unserved items.
func (c *nodeCountSearch) count(ctx context.Context, typeIndex int) ([]int, error) {
	counts := make([]int, len(c.types))
	var others []outage
	for _, unit := range c.otherUnits {
		others = append(others, c.domains.outageOf(unit, c.fleet))
	}
	for {
		isEnough, err := c.addNodes(ctx, counts, typeIndex)
		if err != nil || !isEnough {
			return nil, err
		}
		if err := c.trim(ctx, counts); err != nil {
			return nil, err
		}
		lost, unplaced, err := c.podsNeedingNodes(ctx, counts, others)
		if err != nil || len(unplaced) == 0 {
			return counts, err
		}
		c.domains.outages = append(c.domains.outages, lost)
	}
}

// addNodes raises some counts until every pod that can have a place has one. It reports whether that was reached.
func (c *nodeCountSearch) addNodes(ctx context.Context, counts []int, typeIndex int) (isEnough bool, _ error) {
	var lastFailed string
	for range maxRounds * (1 + len(c.domains.outages)) {
		// The outages that have passed come last, since they most likely pass again with more nodes.
		outages := c.outages(counts)
		next := max(0, slices.IndexFunc(outages, func(o outage) bool { return o.unit == lastFailed }))
		lost, unplaced, err := c.podsNeedingNodes(ctx, counts, slices.Concat(outages[next:], outages[:next]))
		if err != nil || len(unplaced) == 0 {
			return err == nil, err
		}
		lastFailed = lost.unit
		for i, o := range c.types {
			isOtherType := typeIndex != anyNodeType && i != typeIndex
			if isOtherType || o.cannotHelpAfter(lost) {
				continue
			}
			var more int
			more, unplaced, err = c.pack(ctx, i, unplaced)
			if err != nil {
				return false, err
			}
			counts[i] += more
		}
		if typeIndex != anyNodeType && len(unplaced) > 0 {
			return false, nil
		}
		for _, part := range unplaced {
			c.unserved[unservedItem{part.demandItem, lost.unit}] = true
		}
	}
	return false, nil
}

// pack places some pods on only new nodes of one type. It returns how many nodes they take, and the pods that fit on none.
func (c *nodeCountSearch) pack(ctx context.Context, index int, pods demand) (nodes int, unplaced demand, _ error) {
	o := c.types[index]
	var ofOneZone demand
	if o.zone == "" && c.hasTypeForOneZone(o) {
		// Pods that select a zone could use only some of the nodes that are spread over the zones.
		ofOneZone = slices.DeleteFunc(slices.Clone(pods), func(part demandPart) bool {
			return !part.selectedNodeLabels().Has(corev1.LabelTopologyZone)
		})
		pods = pods.without(ofOneZone)
	}
	// Each useful node takes at least one pod, but a gang can use the nodes of only one zone.
	mostUseful := min(pods.podCount()*len(o.zoneExamples), cache.MaxNodes-c.fleet.Len())
	if mostUseful <= 0 {
		return 0, slices.Concat(pods, ofOneZone), nil
	}
	counts := make([]int, len(c.types))
	for size := firstPackingSize; ; size *= 4 {
		counts[index] = min(size, mostUseful)
		query := c.base
		query.Candidates = namesOf(o.nodes(counts[index]))
		result, err := pods.place(ctx, c.fleetWith(counts, outage{}), query)
		if err != nil {
			return 0, nil, err
		}
		used := sets.New[string]()
		for _, p := range result.placements {
			if !p.Pod.Spec.EveryNode {
				used.Insert(p.Node.Name)
			}
		}
		hasEmptyNode := used.Len() < counts[index]
		moreCouldHelp := len(result.unplaced) > 0 && (!hasEmptyNode || result.unplaced.hasGang())
		if !moreCouldHelp || counts[index] == mostUseful {
			return used.Len(), slices.Concat(result.unplaced, ofOneZone), nil
		}
	}
}

// hasTypeForOneZone reports whether nodes like those of a type can also be bought for one zone.
func (c *nodeCountSearch) hasTypeForOneZone(o *nodeTypeToBuy) bool {
	return slices.ContainsFunc(c.types, func(other *nodeTypeToBuy) bool { return other.example == o.example && other.zone != "" })
}

// trim lowers each count as far as the demand still fits after every outage. The largest type is lowered first.
func (c *nodeCountSearch) trim(ctx context.Context, counts []int) error {
	if wholeDemand(c.items...).podCount()*len(c.outages(counts)) > maxPodsToTrim {
		return nil
	}
	for i := range slices.Backward(counts) {
		enough := counts[i]
		tooFew := -1
		// The count is often the smallest already, so the first try is one less.
		for next := enough - 1; next > tooFew; next = (tooFew + enough) / 2 {
			counts[i] = next
			_, unplaced, err := c.podsNeedingNodes(ctx, counts, c.outages(counts))
			if err != nil {
				return err
			}
			if len(unplaced) == 0 {
				enough = next
			} else {
				tooFew = next
			}
			if enough-tooFew == 1 {
				break
			}
		}
		counts[i] = enough
	}
	return nil
}
