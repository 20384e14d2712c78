package capacity

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxTypes is how many of the fleet's commonest types are tried.
const maxTypes = 16

// shop tries a request on a fleet with more nodes.
type shop struct {
	fleet   placement.Fleet
	request *headroomv1.PlacementRequest
	types   []*model.Node
}

// adviseWith returns the advice on the request once counts[i] nodes of each type i have been added.
func (s *shop) adviseWith(ctx context.Context, counts []int) (*headroomv1.Advice, error) {
	f := s.fleet
	for i, count := range counts {
		var err error
		if count > 0 {
			f.Snapshot, err = withCopies(f.Snapshot, s.types[i], count, nil)
			if err != nil {
				return nil, badInput{err}
			}
		}
	}
	return advise(ctx, f, s.request)
}

// unplaced returns how many pods have no place once counts[i] nodes of each type i have been added.
func (s *shop) unplaced(ctx context.Context, counts []int) (int, error) {
	advice, err := s.adviseWith(ctx, counts)
	if placed(advice) {
		return 0, err
	}
	return max(1, int(advice.GetUnplaced())), err
}

// least lowers one type's count as far as leaves no more unplaced.
func (s *shop) least(ctx context.Context, counts []int, at, unplaced int) (failure error) {
	most := counts[at]
	counts[at] = sort.Search(most, func(count int) bool {
		counts[at] = count
		left, err := s.unplaced(ctx, counts)
		failure = cmp.Or(failure, err)
		return left <= unplaced || failure != nil
	})
	return failure
}

// purchases returns each type that is enough alone or, if none is, one mix of them.
func purchases(ctx context.Context, known cache.Snapshot, f placement.Fleet, request *headroomv1.PlacementRequest, like []string) (found []*headroomv1.Purchase, err error) {
	s := &shop{fleet: f, request: request}
	s.types, err = typesOf(known, like)
	if err != nil {
		return nil, err
	}
	mix := make([]int, len(s.types))
	short, err := s.unplaced(ctx, mix)
	// Each node that helps takes a pod.
	plenty := min(short, (cache.MaxNodes-f.Len())/max(1, len(s.types)))
	for i := 0; i < len(s.types) && err == nil; i++ {
		counts := make([]int, len(s.types))
		counts[i] = plenty
		var left int
		left, err = s.unplaced(ctx, counts)
		if err == nil && left == 0 {
			if err := s.least(ctx, counts, i, 0); err != nil {
				return nil, err
			}
			var purchase *headroomv1.Purchase
			purchase, err = s.purchase(ctx, counts)
			found = append(found, purchase)
		}
		mix[i] = plenty
	}
	if err != nil {
		return nil, err
	}
	if found != nil {
		slices.SortStableFunc(found, func(a, b *headroomv1.Purchase) int {
			return int(a.GetNodes()[0].GetCount() - b.GetNodes()[0].GetCount())
		})
		return found, nil
	}
	if left, err := s.unplaced(ctx, mix); err != nil || left > 0 {
		return nil, err
	}
	// The largest types are given up first.
	order := make([]int, len(mix))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(s.types[b].Devices) - len(s.types[a].Devices) })
	for _, i := range order {
		if err := s.least(ctx, mix, i, 0); err != nil {
			return nil, err
		}
	}
	purchase, err := s.purchase(ctx, mix)
	return []*headroomv1.Purchase{purchase}, err
}

// purchase describes some nodes, and the advice once they are bought.
func (s *shop) purchase(ctx context.Context, counts []int) (*headroomv1.Purchase, error) {
	advice, err := s.adviseWith(ctx, counts)
	if err != nil {
		return nil, err
	}
	p := &headroomv1.Purchase{Verdict: advice.GetVerdict()}
	seen := map[string]bool{}
	for _, placement := range advice.GetPlacements() {
		for _, doubt := range placement.GetDoubts() {
			if !seen[doubt.GetMessage()] {
				seen[doubt.GetMessage()] = true
				p.Doubts = append(p.Doubts, doubt)
			}
		}
	}
	for i, count := range counts {
		if _, description := typeOf(s.types[i]); count > 0 {
			p.Nodes = append(p.Nodes, &headroomv1.PurchasedNodes{Like: s.types[i].Name, Description: description, Count: int32(count)})
		}
	}
	return p, nil
}

// typesOf returns the nodes named, or else one of each type.
func typesOf(v cache.Snapshot, like []string) (types []*model.Node, _ error) {
	for i, name := range like {
		types = append(types, v.Get(name))
		if types[i] == nil || i == maxTypes {
			return nil, badf("buyLike[%d]: %.253q must be a node of the fleet, and one of at most %d", i, name, maxTypes)
		}
	}
	if types != nil {
		return types, nil
	}
	first := map[string]*model.Node{}
	counts := map[*model.Node]int{}
	for node := range v.From("") {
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
