package capacity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxTypes is how many of the fleet's most common node types are tried.
const maxTypes = 16

// purchasePlanner tries a request on a fleet with added nodes. Each of types is an example node of one type.
type purchasePlanner struct {
	fleet   placement.Fleet
	request *headroomv1.PlacementRequest
	types   []*model.Node
}

// adviseWith returns the advice on the request once counts[i] nodes of each type i have been added.
func (p *purchasePlanner) adviseWith(ctx context.Context, counts []int) (*headroomv1.Advice, error) {
	f := p.fleet
	for i, count := range counts {
		var err error
		if count > 0 {
			f.Snapshot, err = withCopies(f.Snapshot, p.types[i], count, nil)
			if err != nil {
				return nil, badInputError{err}
			}
		}
	}
	return advise(ctx, f, p.request)
}

// unplaced returns how many pods have no place once counts[i] nodes of each type i have been added.
func (p *purchasePlanner) unplaced(ctx context.Context, counts []int) (int, error) {
	advice, err := p.adviseWith(ctx, counts)
	if allPlaced(advice) {
		return 0, err
	}
	return max(1, int(advice.GetUnplaced())), err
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
	ctx context.Context, original cache.Snapshot, fleet placement.Fleet, request *headroomv1.PlacementRequest, like []string,
) ([]*headroomv1.Purchase, error) {
	types, err := typesOf(original, like)
	if err != nil {
		return nil, err
	}
	p := &purchasePlanner{fleet: fleet, request: request, types: types}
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
func (p *purchasePlanner) singleTypePurchases(ctx context.Context, maxCount int) ([]*headroomv1.Purchase, error) {
	var found []*headroomv1.Purchase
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
	slices.SortStableFunc(found, func(a, b *headroomv1.Purchase) int {
		return cmp.Compare(a.GetNodes()[0].GetCount(), b.GetNodes()[0].GetCount())
	})
	return found, nil
}

// mixedPurchase starts with maxCount nodes of every type, and lowers each count in turn.
// It returns a list of one purchase, or nil if all of those nodes are not enough.
func (p *purchasePlanner) mixedPurchase(ctx context.Context, maxCount int) ([]*headroomv1.Purchase, error) {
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
	return []*headroomv1.Purchase{purchase}, err
}

// purchase describes counts[i] nodes of each type i, and the advice once those nodes are added.
func (p *purchasePlanner) purchase(ctx context.Context, counts []int) (*headroomv1.Purchase, error) {
	advice, err := p.adviseWith(ctx, counts)
	if err != nil {
		return nil, err
	}
	purchase := &headroomv1.Purchase{Verdict: advice.GetVerdict()}
	seen := map[string]bool{}
	for _, placement := range advice.GetPlacements() {
		for _, doubt := range placement.GetDoubts() {
			if !seen[doubt.GetMessage()] {
				seen[doubt.GetMessage()] = true
				purchase.Doubts = append(purchase.Doubts, doubt)
			}
		}
	}
	for i, count := range counts {
		if count <= 0 {
			continue
		}
		_, description := typeOf(p.types[i])
		purchase.Nodes = append(purchase.Nodes, &headroomv1.PurchasedNodes{
			Like:        p.types[i].Name,
			Description: description,
			Count:       int32(count),
		})
	}
	return purchase, nil
}

// typesOf returns the named nodes. If none is named, it returns one node of each of the fleet's most common types.
func typesOf(fleet cache.Snapshot, like []string) (types []*model.Node, _ error) {
	for i, name := range like {
		types = append(types, fleet.Get(name))
		if types[i] == nil || i == maxTypes {
			return nil, badInputf("buyLike[%d]: %.253q must be a node of the fleet, and one of at most %d", i, name, maxTypes)
		}
	}
	if types != nil {
		return types, nil
	}
	first := map[string]*model.Node{}
	counts := map[*model.Node]int{}
	for node := range fleet.From("") {
		if node.Cordoned || node.NotReady || node.MayHaveMorePods {
			continue
		}
		key, _ := typeOf(node)
		if first[key] == nil {
			first[key] = node
			types = append(types, node)
		}
		counts[first[key]]++
	}
	slices.SortStableFunc(types, func(a, b *model.Node) int { return counts[b] - counts[a] })
	return types[:min(len(types), maxTypes)], nil
}

// typeOf returns a key that is equal for nodes of one type, and a description of that type.
func typeOf(node *model.Node) (key, description string) {
	sizes := amount.Map{}
	maps.Copy(sizes, node.Allocatable)
	maps.DeleteFunc(sizes, func(resource string, _ int64) bool { return !isNativeResource(resource) })
	models := map[string]bool{}
	for i := range node.Devices {
		item := &node.Devices[i]
		sizes[item.Resource] += item.Size() / 1000
		models[item.Attributes["model"]] = true
	}
	delete(models, "")
	description = amount.Describe(sizes)
	if len(models) > 0 {
		description += " (" + strings.Join(slices.Sorted(maps.Keys(models)), ", ") + ")"
	}
	instanceType := cmp.Or(node.Labels["node.kubernetes.io/instance-type"], "-")
	key = fmt.Sprint(description, instanceType, node.Summary().GetTopologyPolicy(), node.Taints)
	return key, description
}
