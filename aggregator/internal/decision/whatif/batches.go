package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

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
	// waiting names the nodes that are in no batch yet, and drained those of the batches so far, in order.
	waiting, drained []string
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
		more, err := p.planRound(ctx, inspector, found)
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
func (p *batchPlanner) planRound(ctx context.Context, inspector *inspector, found *findings) ([]Batch, error) {
	clear(p.refused)
	var batches []Batch
	for {
		chosen, moved, err := p.nextBatch(ctx)
		if err != nil || chosen == nil {
			return batches, err
		}
		batch := batchOf(chosen)
		batches = append(batches, batch)
		if batch.WaitsFor != nil && !slices.ContainsFunc(found.list(), isBudgetWait) {
			// No node waited for a budget at the start, but earlier batches have sent more of its pods to these nodes.
			for _, node := range chosen {
				inspector.inspectBudgets(node.pods, found)
			}
		}
		p.simulateDrain(chosen, moved)
	}
}

func isBudgetWait(finding reason.DrainFinding) bool { return finding.Kind == reason.BudgetWaits }

// keepsOutOfBatches reports whether a finding makes its node unsafe to drain. Waiting for a budget is slow, but is safe.
func keepsOutOfBatches(finding reason.DrainFinding) bool {
	return finding.Effect != reason.Accepted && !isBudgetWait(finding)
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

// simulateDrain moves a batch's pods, and puts its nodes back in service.
func (p *batchPlanner) simulateDrain(batch []*batchNode, moved *relocation) {
	emptied := map[string]*model.Node{}
	for _, node := range batch {
		emptied[node.Name] = node.WithoutPods(podsOf(node.pods))
		p.drained = append(p.drained, node.Name)
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(name string) bool { return emptied[name] != nil })
	if len(p.waiting) > 0 {
		p.fleet = withArrivals(p.fleet, emptied, moved.arrivals())
	}
}

func evictionsOf(nodes []*batchNode) evictionCounts {
	evictions := evictionCounts{}
	for _, node := range nodes {
		evictions.add(node.evictions)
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
