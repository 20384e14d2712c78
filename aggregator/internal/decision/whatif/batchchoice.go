package whatif

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file chooses the nodes of one batch.

// Each try to add nodes to a safe batch places all of the batch's pods again. These bound the tries, and the pods of all tries.
const (
	maxEnlargeTries = 16
	maxEnlargePods  = 20_000
)

// nextBatch returns as many of the waiting nodes as it finds safe together, and where their pods go.
// It returns no nodes if each node that it tried has been refused alone.
func (p *batchPlanner) nextBatch(ctx context.Context) ([]*batchNode, *relocation, error) {
	candidates := p.waitingNodes()
	for len(candidates) > 0 {
		chosen := p.fillByTotals(candidates)
		safe, moved, err := p.shrinkUntilSafe(ctx, chosen)
		if err != nil {
			return nil, nil, err
		}
		if len(safe) == len(chosen) {
			return safe, moved, nil
		}
		if safe != nil {
			return p.grow(ctx, safe, moved, candidates)
		}
		// Where one node is refused, many may be. Trying each alone finds them sooner than shrinking a batch for each.
		for _, node := range candidates {
			if _, _, err := p.shrinkUntilSafe(ctx, []*batchNode{node}); err != nil {
				return nil, nil, err
			}
		}
		candidates = slices.DeleteFunc(candidates, func(node *batchNode) bool { return p.refused[node.Name] != nil })
	}
	return nil, nil, nil
}

// fillByTotals returns the first candidate, and as many others as the budgets and the fleet's free totals allow.
func (p *batchPlanner) fillByTotals(candidates []*batchNode) []*batchNode {
	spare := freeAmounts(p.fleet)
	evictions := evictionCounts{}
	var chosen []*batchNode
	for _, node := range candidates {
		if len(chosen) == p.maxSize {
			break
		}
		needed := p.roomTakenBy(node)
		if chosen != nil && (!covers(spare, needed) || !budgetsAllowNode(evictions, node)) {
			continue
		}
		chosen = append(chosen, node)
		evictions.add(node.evictions)
		for resource := range spare {
			spare[resource] -= needed[resource]
		}
	}
	return chosen
}

// roomTakenBy returns how much less the fleet has free while a node is drained: the node's own room, and what its pods request.
func (p *batchPlanner) roomTakenBy(node *batchNode) map[string]int64 {
	taken := requestsOf(podsThatRestart(node.pods))
	if p.fleet.TakesPods(node.Node) {
		addFreeAmounts(taken, node.Node)
	}
	return taken
}

// covers reports whether the spare amounts are enough. It ignores the resources that spare does not count.
func covers(spare, needed map[string]int64) bool {
	for resource, amount := range needed {
		available, isCounted := spare[resource]
		if isCounted && available < amount {
			return false
		}
	}
	return true
}

// budgetsAllowNode reports whether a node can join a batch that has some evictions already.
// A node that needs more evictions than a budget allows must be the batch's only node with pods of that budget.
func budgetsAllowNode(evictions evictionCounts, node *batchNode) bool {
	for budget, count := range node.evictions {
		if evictions[budget] > 0 && evictions[budget]+count > budget.Allowed {
			return false
		}
	}
	return true
}

// shrinkUntilSafe takes nodes out of a batch until every pod is sure to start. It returns no nodes if the last one is refused.
func (p *batchPlanner) shrinkUntilSafe(ctx context.Context, nodes []*batchNode) ([]*batchNode, *relocation, error) {
	for {
		moved, err := p.try(ctx, nodes)
		if err != nil {
			return nil, nil, err
		}
		unsure := sets.New[string]()
		for _, pod := range moved.unsurePods() {
			unsure.Insert(pod.node.Name)
		}
		if len(unsure) == 0 {
			return nodes, moved, nil
		}
		if len(nodes) == 1 {
			p.refused[nodes[0].Name] = moved
			return nil, nil, nil
		}
		// A node that stays in service both keeps its pods and offers its room, so it is often enough to drop half of the nodes whose pods have no sure place.
		names := sets.List(unsure)
		dropped := sets.New(names[len(names)/2:]...)
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *batchNode) bool { return dropped.Has(node.Name) })
	}
}

// grow tries to add more of the candidates to a safe batch. It adds several at a time, and fewer after each failure.
func (p *batchPlanner) grow(ctx context.Context, safe []*batchNode, moved *relocation, candidates []*batchNode) ([]*batchNode, *relocation, error) {
	step := max(1, len(safe)/2)
	for range min(maxEnlargeTries, maxEnlargePods/max(1, len(moved.pods))) {
		larger := p.withMoreNodes(safe, candidates, step)
		if len(larger) == len(safe) {
			break
		}
		tried, err := p.try(ctx, larger)
		switch {
		case err != nil:
			return nil, nil, err
		case len(tried.unsurePods()) == 0:
			safe = larger
			moved = tried
		case step > 1:
			step /= 2
		default:
			failed := larger[len(safe)]
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(node *batchNode) bool { return node == failed })
		}
	}
	return safe, moved, nil
}

// withMoreNodes returns a batch with up to count more of the candidates, as far as the budgets and the largest size allow.
func (p *batchPlanner) withMoreNodes(batch, candidates []*batchNode, count int) []*batchNode {
	size := min(p.maxSize, len(batch)+count)
	inBatch := sets.New(batch...)
	evictions := evictionsOf(batch)
	larger := slices.Clip(batch)
	for _, node := range candidates {
		if len(larger) < size && !inBatch.Has(node) && budgetsAllowNode(evictions, node) {
			larger = append(larger, node)
			evictions.add(node.evictions)
		}
	}
	return larger
}

// try places the pods of a batch. It spreads them, as the default scheduler does. It first tries only the nodes that were
// emptied last, which that scheduler would prefer, and which cost far less to try than the whole fleet.
func (p *batchPlanner) try(ctx context.Context, batch []*batchNode) (*relocation, error) {
	var nodes []*model.Node
	var pods []runningPod
	for _, node := range batch {
		nodes = append(nodes, node.Node)
		pods = append(pods, podsThatRestart(node.pods)...)
	}
	fleet := withDrainedNodes(p.fleet, nodes)
	options := placement.Options{Strategy: placement.Spread, NoPreemption: true}
	recent := p.drained[max(0, len(p.drained)-2*len(batch)):]
	if p.haveTotalsFor(recent, pods) {
		onRecent := options
		onRecent.Candidates = recent
		moved, err := p.relocator.place(ctx, fleet, pods, namesOf(nodes), onRecent)
		if err != nil || len(moved.unsurePods()) == 0 {
			return moved, err
		}
	}
	return p.relocator.place(ctx, fleet, pods, namesOf(nodes), options)
}

// haveTotalsFor reports whether the free totals of some nodes together cover what some pods request.
func (p *batchPlanner) haveTotalsFor(names []string, pods []runningPod) bool {
	free := map[string]int64{}
	for _, name := range names {
		addFreeAmounts(free, p.fleet.Get(name))
	}
	return len(names) > 0 && covers(free, requestsOf(pods))
}

func requestsOf(pods []runningPod) map[string]int64 {
	sums := map[string]int64{}
	for _, pod := range pods {
		for _, request := range pod.Requests {
			sums[request.Resource] += request.Amount
		}
	}
	return sums
}
