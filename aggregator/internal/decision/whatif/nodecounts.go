package whatif

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file finds how many nodes of each type one demand needs.

const (
	// maxRounds is how often nodes are added for the pods that still have no place.
	maxRounds = 12
	// maxPodsToTrim is the largest demand for which fewer nodes are tried, since each try places all of it again.
	maxPodsToTrim = 2000
	// firstPackingSize is how many new nodes the pods without a place are first tried on.
	firstPackingSize = 8
)

// counter counts the nodes that one demand needs. A list of counts has an entry for each offer.
type counter struct {
	fleet   placement.Fleet
	offers  []*offer
	reserve reserve
	base    placement.Query
	items   []*demandItem
	// hopeless has the items of which some pods have no place in the fleet, and fit on no type of new node.
	hopeless map[*demandItem]bool
	trials   map[string]trial
}

// losses returns the cases that some counts must pass. The first is that nothing is lost.
func (c *counter) losses(counts []int) []loss {
	losses := append([]loss{{}}, c.reserve.losses...)
	if len(c.reserve.losses) == 0 {
		return losses
	}
	for i, o := range c.offers {
		if counts[i] == 0 {
			continue
		}
		// The first new unit of a type is the fullest, and it may be larger than any that the fleet has.
		unit := o.unitOf(0)
		if !slices.ContainsFunc(losses, func(l loss) bool { return l.unit == unit }) {
			losses = append(losses, loss{unit: unit})
		}
	}
	return losses
}

// fleetWith returns the fleet with some new nodes, after a loss.
func (c *counter) fleetWith(counts []int, lost loss) placement.Fleet {
	changed := map[string]*model.Node{}
	for _, node := range lost.nodes {
		changed[node.Name] = nil
	}
	for i, o := range c.offers {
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

// try places the whole demand on the fleet with some new nodes, after a loss.
func (c *counter) try(ctx context.Context, counts []int, lost loss) (trial, error) {
	key := fmt.Sprint(counts, lost.unit)
	if result, isKnown := c.trials[key]; isKnown {
		return result, nil
	}
	result, err := wholeDemand(slices.Concat(lost.displaced, c.items)...).place(ctx, c.fleetWith(counts, lost), c.base)
	if err == nil {
		c.trials[key] = result
	}
	return result, err
}

// missing returns the pods that more nodes could help, in the first case in which there are any.
func (c *counter) missing(ctx context.Context, counts []int) (demand, error) {
	for _, lost := range c.losses(counts) {
		result, err := c.try(ctx, counts, lost)
		if err != nil {
			return nil, err
		}
		if unplaced := c.withoutHopeless(result.unplaced); len(unplaced) > 0 {
			return unplaced, nil
		}
	}
	return nil, nil
}

func (c *counter) withoutHopeless(d demand) demand {
	return slices.DeleteFunc(slices.Clone(d), func(part demandPart) bool { return c.hopeless[part.demandItem] })
}

// count returns counts with which the demand passes every case. It buys only the offer with the index only or, if that is
// negative, any offers. It returns nil if that is not enough. Call it for any offers first, which finds the hopeless items.
func (c *counter) count(ctx context.Context, only int) ([]int, error) {
	counts := make([]int, len(c.offers))
	for range maxRounds * (1 + len(c.reserve.losses)) {
		unplaced, err := c.missing(ctx, counts)
		if err != nil {
			return nil, err
		}
		if len(unplaced) == 0 {
			return counts, c.trim(ctx, counts)
		}
		for i := range c.offers {
			if only >= 0 && i != only {
				continue
			}
			var more int
			more, unplaced, err = c.pack(ctx, i, unplaced)
			if err != nil {
				return nil, err
			}
			counts[i] += more
		}
		if only >= 0 && len(unplaced) > 0 {
			return nil, nil
		}
		for _, part := range unplaced {
			c.hopeless[part.demandItem] = true
		}
	}
	return nil, nil
}

// pack places some pods on only new nodes of one offer. It returns how many nodes they take, and the pods that fit on none.
func (c *counter) pack(ctx context.Context, index int, pods demand) (nodes int, unplaced demand, _ error) {
	o := c.offers[index]
	// Each useful node takes at least one pod, but a gang can use the nodes of only one site.
	mostUseful := min(pods.podCount()*len(o.sites), cache.MaxNodes-c.fleet.Len())
	if mostUseful <= 0 {
		return 0, pods, nil
	}
	counts := make([]int, len(c.offers))
	for size := firstPackingSize; ; size *= 4 {
		counts[index] = min(size, mostUseful)
		query := c.base
		query.Candidates = namesOf(o.nodes(counts[index]))
		result, err := pods.place(ctx, c.fleetWith(counts, loss{}), query)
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
			return used.Len(), result.unplaced, nil
		}
	}
}

// trim lowers each count as far as the demand still passes every case. The largest type is lowered first.
func (c *counter) trim(ctx context.Context, counts []int) error {
	if wholeDemand(c.items...).podCount() > maxPodsToTrim {
		return nil
	}
	for i := range slices.Backward(counts) {
		enough := counts[i]
		tooFew := -1
		// The count is often the smallest already, so the first try is one less.
		for next := enough - 1; next > tooFew; next = (tooFew + enough) / 2 {
			counts[i] = next
			unplaced, err := c.missing(ctx, counts)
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
