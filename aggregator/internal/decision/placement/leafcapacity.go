package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// leafCapacity is how many copies of a pod each node of a topology takes, one after another. Its slices are by leaf.
type leafCapacity struct {
	pod *podInfo
	// sure counts the copies that fit, and possible also those that may fail.
	sure     []int32
	possible []int32
	// sharing is the nodes that share their decisions. table is borrowed from the ShapeCache, and is nil if no node does.
	sharing *index.NodeSet
	table   *shapeTable
	// limitedByRules is set when affinity or volumes have lowered some node's capacity.
	limitedByRules bool
}

func (c *leafCapacity) total() int {
	sum := 0
	for _, copies := range c.possible {
		sum += int(copies)
	}
	return sum
}

// copyCount is how many copies of a pod one node takes, apart from the rules.
type copyCount struct {
	sure, possible int32
	// individual is set if the node must be asked on its own. The counts then mean nothing.
	individual bool
}

// countLeaves returns each node's capacity. Devices that several nodes reach count for each of them, so the
// capacities may not all hold at once. The caller must give the capacity's table back to the ShapeCache.
func (p *planner) countLeaves(ctx context.Context, tree *network.Tree, pod *podInfo) (*leafCapacity, error) {
	capacity, err := p.countLeavesLocally(ctx, tree, pod)
	if err != nil {
		return nil, err
	}
	return capacity.underLastingRules(tree), nil
}

// countLeavesLocally is countLeaves without the rules that count the pods of other nodes.
func (p *planner) countLeavesLocally(ctx context.Context, tree *network.Tree, pod *podInfo) (*leafCapacity, error) {
	nodes := p.narrow(pod, p.candidateSet(), func(string, reason.Refusal) {})
	if pod.Shares() {
		nodes = narrowed{sharing: p.fleet.EmptySet(), individual: nodes.individual.Union(nodes.sharing)}
	}
	capacity := &leafCapacity{
		pod:      pod,
		sure:     make([]int32, len(tree.Nodes())),
		possible: make([]int32, len(tree.Nodes())),
		sharing:  nodes.sharing,
	}
	if err := p.countSharing(ctx, tree, capacity, nodes); err != nil {
		return nil, err
	}
	return capacity, p.countEach(ctx, tree, capacity, nodes.individual)
}

// countEach sets the capacities of some nodes by asking each of them.
func (p *planner) countEach(ctx context.Context, tree *network.Tree, capacity *leafCapacity, nodes *index.NodeSet) error {
	pod := capacity.pod
	for row := range p.fleet.RowsIn(nodes) {
		leaf := tree.Leaves[row.Number]
		if leaf < 0 {
			continue
		}
		own, err := countCopies(ctx, p.candidate(row.Name, row.Node), pod, p.clusterResources, model.MaxPods)
		if err != nil {
			return err
		}
		capacity.sure[leaf] = int32(own.sure)
		capacity.possible[leaf] = int32(own.atMost(pod, model.MaxPods))
	}
	return ctx.Err()
}

// underLastingRules returns each node's capacity lowered to what the counting rules would allow if all copies went to that node.
// It leaves out the rules that copies on other nodes could satisfy.
func (c leafCapacity) underLastingRules(tree *network.Tree) *leafCapacity {
	lasting := c.pod.filters.WithoutLiftable()
	if !lasting.Counts() {
		return &c
	}
	c.sure = slices.Clone(c.sure)
	c.possible = slices.Clone(c.possible)
	for node, leaf := range tree.Leaves {
		if leaf < 0 || c.possible[leaf] == 0 {
			continue
		}
		room := int(c.possible[leaf])
		c.sure[leaf] = int32(countCopiesIn(lasting, []nodeRoom{{node: node, copies: int(c.sure[leaf])}}, sure, room))
		c.possible[leaf] = int32(countCopiesIn(lasting, []nodeRoom{{node: node, copies: room}}, possible, room))
		c.limitedByRules = c.limitedByRules || int(c.possible[leaf]) < room
	}
	return &c
}

// countSharing sets the capacities of the nodes that share their decisions. It moves the nodes that need their own decision into nodes.individual.
func (p *planner) countSharing(ctx context.Context, tree *network.Tree, capacity *leafCapacity, nodes narrowed) error {
	if nodes.sharing.None() {
		return nil
	}
	table := p.fleet.Shapes.borrow(capacity.pod.PodSet, p.Alignment, p.clusterResources)
	capacity.table = table
	err := table.copyCounts.Fill(p.fleet.Index, nodes.sharing, func(row *index.Row) (copyCount, error) {
		return table.countCopies(ctx, row)
	})
	if err != nil {
		return err
	}
	counts := table.copyCounts.Values()
	for number := range nodes.sharing.EachSet() {
		leaf := tree.Leaves[number]
		switch {
		case counts[number].individual:
			nodes.individual.Set(number)
		case leaf >= 0:
			capacity.sure[leaf] = counts[number].sure
			capacity.possible[leaf] = counts[number].possible
		}
	}
	return nil
}
