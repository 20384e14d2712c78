package whatif

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Purchase is nodes to add, after which every pod has a place.
type Purchase struct {
	Nodes []PurchasedNodes
	// Verdict and Doubts are those of the advice once the nodes are added.
	Verdict reason.Verdict
	Doubts  []reason.Doubt
}

// PurchasedNodes is some copies of the node named Like. Size is what each copy has.
type PurchasedNodes struct {
	Like         string
	Count        int
	Size         amount.Map
	DeviceModels []string
}

// purchasePlanner tries a request on a fleet with added nodes. Each of types is an example node of one type.
type purchasePlanner struct {
	fleet placement.Fleet
	query placement.Query
	types []*model.Node
}

// adviseWith returns the advice on the request once counts[i] nodes of each type i have been added.
func (p *purchasePlanner) adviseWith(ctx context.Context, counts []int) (*placement.Advice, error) {
	f := p.fleet
	for i, count := range counts {
		var err error
		if count > 0 {
			f.Snapshot, err = withNewNodes(ctx, f.Snapshot, p.types[i], count, nil)
			if err != nil {
				return nil, cmp.Or[error](ctx.Err(), badInputError{err})
			}
		}
	}
	return advise(ctx, f, p.query)
}

// unplaced returns how many pods have no place once counts[i] nodes of each type i have been added.
func (p *purchasePlanner) unplaced(ctx context.Context, counts []int) (int, error) {
	advice, err := p.adviseWith(ctx, counts)
	if err != nil || advice.AllPlaced() {
		return 0, err
	}
	return max(1, advice.Unplaced), nil
}

// minimize lowers the count of one node type to the smallest count at which every pod is still placed.
func (p *purchasePlanner) minimize(ctx context.Context, counts []int, nodeType int) error {
	var failure error
	counts[nodeType] = sort.Search(counts[nodeType], func(count int) bool {
		counts[nodeType] = count
		unplaced, err := p.unplaced(ctx, counts)
		failure = cmp.Or(failure, err)
		return unplaced == 0 || failure != nil
	})
	return failure
}

// purchases returns a purchase for each node type that is enough alone. If no type is, it returns one mix of types,
// or nil if no mix helps. The types come from original, which is the fleet before the scenario's changes.
func purchases(
	ctx context.Context, original cache.Snapshot, fleet placement.Fleet, query placement.Query, like []string,
) ([]Purchase, error) {
	types, err := typesOf(original, like)
	if err != nil {
		return nil, err
	}
	p := &purchasePlanner{fleet: fleet, query: query, types: types}
	unplaced, err := p.unplaced(ctx, make([]int, len(types)))
	if err != nil {
		return nil, err
	}
	// Each useful node takes at least one pod, so more nodes of a type than unplaced pods cannot help.
	maxCount := min(unplaced, (cache.MaxNodes-fleet.Len())/max(1, len(types)))
	found, err := p.singleTypePurchases(ctx, maxCount)
	if err != nil || found != nil {
		return found, err
	}
	return p.mixedPurchase(ctx, maxCount)
}

// singleTypePurchases returns a purchase for each node type that is enough alone. The one with the fewest nodes comes first.
func (p *purchasePlanner) singleTypePurchases(ctx context.Context, maxCount int) ([]Purchase, error) {
	var found []Purchase
	for nodeType := range p.types {
		counts := make([]int, len(p.types))
		counts[nodeType] = maxCount
		unplaced, err := p.unplaced(ctx, counts)
		if err != nil {
			return nil, err
		}
		if unplaced > 0 {
			continue
		}
		if err := p.minimize(ctx, counts, nodeType); err != nil {
			return nil, err
		}
		purchase, err := p.purchase(ctx, counts)
		if err != nil {
			return nil, err
		}
		found = append(found, purchase)
	}
	slices.SortStableFunc(found, func(a, b Purchase) int {
		return cmp.Compare(a.Nodes[0].Count, b.Nodes[0].Count)
	})
	return found, nil
}

// mixedPurchase starts with maxCount nodes of every type, and lowers each count in turn.
// It returns a list of one purchase, or nil if all of those nodes are not enough.
func (p *purchasePlanner) mixedPurchase(ctx context.Context, maxCount int) ([]Purchase, error) {
	counts := slices.Repeat([]int{maxCount}, len(p.types))
	unplaced, err := p.unplaced(ctx, counts)
	if err != nil || unplaced > 0 {
		return nil, err
	}
	// The types with the most devices are lowered first.
	order := make([]int, len(counts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(p.types[b].Devices) - len(p.types[a].Devices) })
	for _, nodeType := range order {
		if err := p.minimize(ctx, counts, nodeType); err != nil {
			return nil, err
		}
	}
	purchase, err := p.purchase(ctx, counts)
	return []Purchase{purchase}, err
}

// purchase describes counts[i] nodes of each type i, and the advice once those nodes are added.
func (p *purchasePlanner) purchase(ctx context.Context, counts []int) (Purchase, error) {
	advice, err := p.adviseWith(ctx, counts)
	if err != nil {
		return Purchase{}, err
	}
	purchase := Purchase{Verdict: advice.Verdict}
	seen := map[reason.Doubt]bool{}
	for _, placed := range advice.Placements {
		for _, doubt := range placed.Doubts {
			if !seen[doubt] {
				seen[doubt] = true
				purchase.Doubts = append(purchase.Doubts, doubt)
			}
		}
	}
	for i, node := range p.types {
		if counts[i] > 0 {
			nodes := PurchasedNodes{Like: node.Name, Count: counts[i], Size: sizeOf(node), DeviceModels: deviceModelsOf(node)}
			purchase.Nodes = append(purchase.Nodes, nodes)
		}
	}
	return purchase, nil
}
