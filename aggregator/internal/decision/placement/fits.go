package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CountFits admits copies of each pod to each node until one is refused. It fails only when ctx ends.
func CountFits(ctx context.Context, r *Request) (*headroomv1.Fits, error) {
	answer := &headroomv1.Fits{}
	withRoom := map[string]*model.Node{}
	for _, pod := range r.allPods {
		capacities, err := r.countCapacities(ctx, pod, model.MaxPods)
		if err != nil {
			return nil, err
		}
		answer.Pods = append(answer.Pods, r.podFits(pod, capacities))
		for _, capacity := range capacities {
			if capacity.possible > 0 {
				withRoom[capacity.Name] = capacity.Node
			}
		}
	}
	byName := func(a, b *model.Node) int { return cmp.Compare(a.Name, b.Name) }
	answer.Warnings = r.warnings(slices.SortedFunc(maps.Values(withRoom), byName))
	return answer, nil
}

func (r *Request) podFits(pod *podInfo, capacities []nodeCapacity) *headroomv1.PodFits {
	total := &headroomv1.PodFits{Pod: pod.Name}
	var limits refusals
	for _, capacity := range capacities {
		limits.add(capacity.Name, capacity.limit...)
		if capacity.possible == 0 {
			continue
		}
		if len(pod.unevaluated) > 0 {
			capacity.sure = 0
			capacity.doubts = slices.Concat(pod.unevaluated, capacity.doubts)
		}
		total.Count += int32(capacity.sure)
		total.Possible += int32(capacity.possible)
		total.Nodes = append(total.Nodes, capacity.message())
	}
	slices.SortFunc(total.Nodes, func(a, b *headroomv1.NodeFits) int {
		return cmp.Or(
			cmp.Compare(b.GetCount(), a.GetCount()),
			cmp.Compare(b.GetPossible(), a.GetPossible()),
			cmp.Compare(a.GetNode(), b.GetNode()),
		)
	})
	total.Limits = r.rejections(pod, &limits)
	return total
}

// nodeCapacity is how many copies of a pod one node takes.
type nodeCapacity struct {
	rules.NodeInfo
	// sure counts the copies that fit, and possible also those that may fail.
	sure     int
	possible int
	// doubts is why the first doubtful copy may fail.
	doubts []kubelet.Doubt
	// limit is why the copy after the last one is refused.
	limit []kubelet.Refusal
	// clusterResources is what the copies leave of the resources that pods share across nodes.
	clusterResources *nodefit.ClusterResources
}

// countCapacities counts up to enough copies on each node, as if the request had no other pods.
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
		decision := node.filter(pod, capacity.clusterResources, morePodsFollow)
		if decision.Verdict == noFit {
			capacity.limit = decision.Refusals
			break
		}
		if capacity.doubts == nil && decision.Verdict == fits {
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

func (c nodeCapacity) message() *headroomv1.NodeFits {
	message := &headroomv1.NodeFits{
		Node:     c.Name,
		Count:    int32(c.sure),
		Possible: int32(c.possible),
		Basis:    BasisOf(c.Node),
		Doubts:   doubts(c.doubts),
		Sample:   c.Node.Sample,
	}
	if c.limit != nil {
		var limit refusals
		limit.add(c.Name, c.limit[0])
		message.Limit = limit.messages("it then")[0]
	}
	return message
}
