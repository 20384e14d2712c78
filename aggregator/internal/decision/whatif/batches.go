package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// maxSingleTries bounds how many nodes one batch tries to add one at a time, since each try places all of the batch's pods.
const maxSingleTries = 16

// Batch is nodes that can be drained at the same time.
type Batch struct {
	Nodes []string
	// Pods counts the pods that leave the nodes, including those that earlier batches have sent there.
	Pods int
	// WaitsFor names the budgets that let one of the nodes lose its pods only a few at a time.
	WaitsFor []string
}

// batchPlanner divides nodes into batches. It carries each batch out on a copy of the fleet before it chooses the next:
// the batch's pods start elsewhere, and its nodes come back empty.
type batchPlanner struct {
	fleet     placement.Fleet
	relocator *relocator
	maxSize   int
	// waiting names the nodes that are in no batch yet.
	waiting []string
	// refused has the failed try of each node whose pods had no sure place when that node was tried alone.
	refused map[string]*relocation
}

// batchNode is a node as it is after the earlier batches.
type batchNode struct {
	*model.Node
	pods      []runningPod
	evictions evictionCounts
	// budgetShare is the sum, over the node's budgets, of the part of each that the node's pods would use.
	budgetShare float64
}

// planBatches returns batches that are each safe, and the nodes that it had to leave out. It adds the reasons to found.
func planBatches(
	ctx context.Context, fleet placement.Fleet, nodes []*model.Node, query DrainQuery, found *findings,
) (batches []Batch, leftOut []string, _ error) {
	p := &batchPlanner{
		fleet:     fleet,
		relocator: newRelocator(fleet),
		maxSize:   cmp.Or(query.MaxBatchSize, len(nodes)),
		refused:   map[string]*relocation{},
	}
	inspector := newInspector(fleet, query.Permissions)
	for _, node := range nodes {
		own := newFindings()
		inspector.inspectDrain([]*model.Node{node}, own)
		found.merge(own)
		if slices.ContainsFunc(own.list(), keepsOutOfBatches) {
			leftOut = append(leftOut, node.Name)
		} else {
			p.waiting = append(p.waiting, node.Name)
		}
	}
	// The batches of one round may leave room for the pods of a node that the round refused, so another round follows it.
	for len(p.waiting) > 0 {
		more, err := p.planRound(ctx)
		if err != nil {
			return nil, nil, err
		}
		if more == nil {
			break
		}
		batches = append(batches, more...)
	}
	for _, name := range p.waiting {
		p.refused[name].addFindings(found)
	}
	leftOut = append(leftOut, p.waiting...)
	slices.Sort(leftOut)
	return batches, leftOut, nil
}

// planRound carries out batches until each node that still waits has been refused.
func (p *batchPlanner) planRound(ctx context.Context) ([]Batch, error) {
	clear(p.refused)
	var batches []Batch
	for {
		chosen, moved, err := p.nextBatch(ctx)
		if err != nil || chosen == nil {
			return batches, err
		}
		batches = append(batches, batchOf(chosen))
		p.carryOut(chosen, moved)
	}
}

// keepsOutOfBatches reports whether a finding makes its node unsafe to drain. Waiting for a budget is slow, but is safe.
func keepsOutOfBatches(finding reason.DrainFinding) bool {
	return finding.Effect != reason.Accepted && finding.Kind != reason.BudgetWaits
}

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
			return p.addSingleNodes(ctx, safe, moved, candidates)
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

// waitingNodes returns the waiting nodes, with those that use most of their budgets first, since few batches have room for them.
// It leaves out the nodes that have been refused.
func (p *batchPlanner) waitingNodes() []*batchNode {
	var nodes []*batchNode
	for _, name := range p.waiting {
		if p.refused[name] != nil {
			continue
		}
		node := &batchNode{Node: p.fleet.Get(name)}
		node.pods = leavingPods(node.Node)
		node.evictions = countEvictions(node.pods, p.fleet.Objects)
		for _, budget := range slices.SortedFunc(maps.Keys(node.evictions), compareBudgets) {
			node.budgetShare += float64(node.evictions[budget]) / float64(max(1, budget.Allowed))
		}
		nodes = append(nodes, node)
	}
	slices.SortStableFunc(nodes, func(a, b *batchNode) int { return cmp.Compare(b.budgetShare, a.budgetShare) })
	return nodes
}

func compareBudgets(a, b *kubeobject.DisruptionBudget) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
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
		if chosen != nil && !(covers(spare, needed) && budgetsAllowNode(evictions, node)) {
			continue
		}
		chosen = append(chosen, node)
		for budget, count := range node.evictions {
			evictions[budget] += count
		}
		for resource, amount := range needed {
			spare[resource] -= amount
		}
	}
	return chosen
}

// roomTakenBy returns how much less the fleet has free while a node is drained: the node's own room, and what its pods request.
func (p *batchPlanner) roomTakenBy(node *batchNode) map[string]int64 {
	taken := map[string]int64{}
	if p.fleet.TakesPods(node.Node) {
		addFreeAmounts(taken, node.Node)
	}
	for _, pod := range replacedPods(node.pods) {
		for _, request := range pod.Requests {
			taken[request.Resource] += request.Amount
		}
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
		// A node that stays in service both keeps its pods and offers its room, so dropping half of these is often enough.
		names := sets.List(unsure)
		dropped := sets.New(names[len(names)/2:]...)
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *batchNode) bool { return dropped.Has(node.Name) })
	}
}

// addSingleNodes tries to add some of the other candidates to a safe batch, one at a time.
func (p *batchPlanner) addSingleNodes(
	ctx context.Context, safe []*batchNode, moved *relocation, candidates []*batchNode,
) ([]*batchNode, *relocation, error) {
	// A large batch gains little from one more node, and costs most to try.
	tries := min(maxSingleTries, maxMoves/max(1, len(moved.pods)))
	for _, node := range candidates {
		if tries == 0 || len(safe) == p.maxSize {
			break
		}
		if slices.Contains(safe, node) || !budgetsAllowNode(evictionsOf(safe), node) {
			continue
		}
		tries--
		larger := append(slices.Clip(safe), node)
		tried, err := p.try(ctx, larger)
		if err != nil {
			return nil, nil, err
		}
		if len(tried.unsurePods()) == 0 {
			safe = larger
			moved = tried
		}
	}
	return safe, moved, nil
}

// try places the pods of a batch. It spreads them, as the default scheduler does, so that they prefer the nodes of earlier batches.
func (p *batchPlanner) try(ctx context.Context, batch []*batchNode) (*relocation, error) {
	var nodes []*model.Node
	var pods []runningPod
	for _, node := range batch {
		nodes = append(nodes, node.Node)
		pods = append(pods, node.pods...)
	}
	options := placement.Options{Strategy: placement.Spread, NoPreemption: true}
	return p.relocator.place(ctx, withClosedNodes(p.fleet, nodes), replacedPods(pods), namesOf(nodes), options)
}

// carryOut moves a batch's pods, and puts its nodes back in service.
func (p *batchPlanner) carryOut(batch []*batchNode, moved *relocation) {
	emptied := map[string]*model.Node{}
	for _, node := range batch {
		emptied[node.Name] = node.WithoutPods(podsOf(node.pods))
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(name string) bool { return emptied[name] != nil })
	if len(p.waiting) > 0 {
		p.fleet = withArrivals(p.fleet, emptied, moved.arrivals())
	}
}

func evictionsOf(nodes []*batchNode) evictionCounts {
	evictions := evictionCounts{}
	for _, node := range nodes {
		for budget, count := range node.evictions {
			evictions[budget] += count
		}
	}
	return evictions
}

func batchOf(nodes []*batchNode) Batch {
	var batch Batch
	for _, node := range nodes {
		batch.Nodes = append(batch.Nodes, node.Name)
		batch.Pods += len(node.pods)
	}
	for budget, count := range evictionsOf(nodes) {
		if count > budget.Allowed {
			batch.WaitsFor = append(batch.WaitsFor, nameOfBudget(budget))
		}
	}
	slices.Sort(batch.Nodes)
	slices.Sort(batch.WaitsFor)
	return batch
}
