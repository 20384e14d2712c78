package placement

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// nodeCapacity is how many copies of a pod one node takes.
type nodeCapacity struct {
	rules.NodeInfo
	// sure counts the copies that fit, and possible also those that may fail.
	sure     int
	possible int
	// doubts is why the first doubtful copy may fail.
	doubts []reason.Doubt
	// limit is why the copy after the last one is refused.
	limit []reason.Refusal
	// clusterResources is what the copies leave of the resources that pods share across nodes.
	clusterResources *nodefit.ClusterResources
}

// countCapacities counts up to enough copies on each node, as if the request had no other pods.
// It leaves out the gates and the rules that count the pods of other nodes.
// Devices that several nodes reach count only once, for the nodes with the most room first.
func (r *Request) countCapacities(ctx context.Context, pod *podInfo, enough int) ([]nodeCapacity, error) {
	clusterResources := nodefit.NewClusterResources(r.fleet.Snapshot)
	var capacities []nodeCapacity
	for row := range r.rows() {
		capacity, err := countCopies(ctx, r.newCandidate(row.Name, row.Node), pod, clusterResources, enough)
		if err != nil {
			return nil, err
		}
		capacities = append(capacities, capacity)
	}
	if !pod.Shares() {
		return capacities, nil
	}
	slices.SortStableFunc(capacities, func(a, b nodeCapacity) int { return cmp.Or(b.sure-a.sure, b.possible-a.possible) })
	for i, alone := range capacities {
		capacity, err := countCopies(ctx, r.newCandidate(alone.Name, alone.Node), pod, clusterResources, enough)
		if err != nil {
			return nil, err
		}
		capacities[i] = capacity
		clusterResources = capacity.clusterResources
	}
	return capacities, nil
}

// countCopies filters and assumes copies of a pod on one node, until one is refused or there are enough.
func countCopies(ctx context.Context, node *candidateNode, pod *podInfo, clusterResources *nodefit.ClusterResources, enough int) (nodeCapacity, error) {
	capacity := nodeCapacity{NodeInfo: node.NodeInfo, clusterResources: clusterResources}
	for capacity.possible < enough {
		if err := ctx.Err(); err != nil {
			return nodeCapacity{}, err
		}
		decision := node.filterLocally(pod, capacity.clusterResources, morePodsFollow)
		if decision.Verdict == reason.NoFit {
			capacity.limit = decision.Refusals
			break
		}
		if capacity.doubts == nil && decision.Verdict == reason.Fits {
			capacity.sure++
		} else if capacity.doubts == nil {
			capacity.doubts = decision.Doubts
		}
		capacity.possible++
		capacity.clusterResources = decision.Cluster
		if node.Kubelet.Totals == nil {
			break // The node's size is unknown, so nothing would ever run out.
		}
		node = node.assume(pod, decision)
	}
	return capacity, nil
}

// atMost returns how many copies the node may take. countCopies counts one copy
// on a node of unknown size, although nothing but a host port rules out more.
func (c nodeCapacity) atMost(pod *podInfo, enough int) int {
	if c.possible > 0 && c.limit == nil && len(pod.HostPorts) == 0 {
		return enough
	}
	return c.possible
}
