package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// countCapacitiesWithoutReasons is countCapacities for a caller that needs only the numbers. It leaves out the nodes that take no copy,
// and may leave out a node's limit and doubts. The planner must not have placed any pod.
func (p *planner) countCapacitiesWithoutReasons(ctx context.Context, pod *podInfo, enough int) ([]nodeCapacity, error) {
	if pod.Shares() || p.askEveryNode {
		return p.countCapacities(ctx, pod, enough)
	}
	clusterResources := nodefit.NewClusterResources(p.fleet.Snapshot)
	nodes := p.narrow(pod, p.candidateSet(), func(string, reason.Refusal) {})
	var counts []copyCount
	if nodes.sharing.Any() {
		table := p.fleet.Shapes.borrow(pod.PodSet, p.Alignment, p.clusterResources)
		defer p.fleet.Shapes.giveBack(table)
		err := table.copyCounts.Fill(p.fleet.Index, nodes.sharing, func(row *index.Row) (copyCount, error) {
			return table.countCopies(ctx, row)
		})
		if err != nil {
			return nil, err
		}
		counts = table.copyCounts.Values()
	}
	var capacities []nodeCapacity
	for row := range p.fleet.RowsIn(nodes.sharing.Union(nodes.individual)) {
		isShared := nodes.sharing.Test(uint(row.Number)) && !counts[row.Number].individual
		if isShared && counts[row.Number].possible == 0 {
			continue
		}
		if isShared {
			capacities = append(capacities, nodeCapacity{
				NodeInfo: p.cluster.NodeInfo(row.Name, row.Node),
				sure:     min(enough, int(counts[row.Number].sure)),
				possible: min(enough, int(counts[row.Number].possible)),
			})
			continue
		}
		capacity, err := countCopies(ctx, p.newCandidate(row.Name, row.Node), pod, clusterResources, enough)
		if err != nil {
			return nil, err
		}
		if capacity.possible > 0 {
			capacities = append(capacities, capacity)
		}
	}
	return capacities, ctx.Err()
}
