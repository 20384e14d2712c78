package placement

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Fits says how many more of each of a workload's pods would be admitted.
type Fits struct {
	// Each pod is counted alone on the fleet as it stands, so the counts cannot be added.
	Pods     []PodFits
	Warnings []reason.Warning
	// GivenKinds is as in Advice.
	GivenKinds []string
}

// PodFits says how many copies of one pod would be admitted, one after another.
type PodFits struct {
	Pod string
	// Sure counts the copies that fit, and Possible also those that may fail.
	// A node's own counts hold if the copies go only there, so the totals can be less than their sums.
	Sure, Possible int
	// Nodes has the nodes that take any copy, with the one that takes the most first.
	Nodes []NodeFits
	// Limits says what runs out first on each node, with the commonest first.
	Limits []Rejection
}

// NodeFits says how many copies of one pod one node would admit.
type NodeFits struct {
	Node           *model.Node
	Sure, Possible int
	// Doubts says why Possible is more than Sure.
	Doubts []reason.Doubt
	// Limit refuses the copy after the last possible one. It is zero if no copy was refused.
	Limit reason.Refusal
}

// CountFits admits copies of each pod to each node until one is refused. It fails only when ctx ends.
func CountFits(ctx context.Context, r *Request) (*Fits, error) {
	return r.countFits(ctx, r.countCapacities)
}

// CountFitsWithoutReasons is like CountFits, but the answer's limits and doubts are incomplete.
// It is much quicker, and a repeated question decides again only on the nodes that have changed.
func CountFitsWithoutReasons(ctx context.Context, r *Request) (*Fits, error) {
	return r.countFits(ctx, newPlanner(r).countCapacitiesWithoutReasons)
}

// capacityCounter counts up to enough copies of a pod on each node.
type capacityCounter func(ctx context.Context, pod *podInfo, enough int) ([]nodeCapacity, error)

func (r *Request) countFits(ctx context.Context, count capacityCounter) (*Fits, error) {
	answer := &Fits{}
	used := map[string]*model.Node{}
	answer.GivenKinds = r.fleet.Objects.Kinds()
	for _, pod := range r.allPods {
		var fits PodFits
		var err error
		switch {
		case pod.queued == nil:
			fits, err = r.countPodFits(ctx, r.prefilter(pod), count)
		case pod.queued.firstReplica == 0:
			fits, err = r.countQueuedFits(ctx, pod, pod.queued.member)
		default:
			// These are later replicas of a pod that has been counted.
			continue
		}
		if err != nil {
			return nil, err
		}
		answer.Pods = append(answer.Pods, fits)
		for _, onNode := range fits.Nodes {
			used[onNode.Node.Name] = onNode.Node
		}
	}
	byName := func(a, b *model.Node) int { return cmp.Compare(a.Name, b.Name) }
	answer.Warnings = r.warnings(slices.SortedFunc(maps.Values(used), byName))
	return answer, nil
}

// countPodFits counts the copies of a pod that has been prefiltered.
func (r *Request) countPodFits(ctx context.Context, pod *podInfo, count capacityCounter) (PodFits, error) {
	capacities, err := count(ctx, pod, model.MaxPods)
	if err != nil {
		return PodFits{}, err
	}
	return r.podFits(pod, capacities), nil
}

func byMostCopies(a, b NodeFits) int {
	return cmp.Or(b.Sure-a.Sure, b.Possible-a.Possible, cmp.Compare(a.Node.Name, b.Node.Name))
}

func (r *Request) podFits(pod *podInfo, capacities []nodeCapacity) PodFits {
	total := PodFits{Pod: pod.Name}
	var limits refusals
	hasCountingRules := pod.filters.Counts() || pod.filters.HasGates()
	doubtsOnEachNode := slices.Concat(pod.unevaluated, pod.provisionerDoubts())
	for _, capacity := range capacities {
		if hasCountingRules {
			capacity = capacity.underCountingRules(pod.filters)
		}
		limits.add(capacity.Name, false, capacity.limit...)
		if capacity.possible == 0 {
			continue
		}
		onNode := NodeFits{Node: capacity.Node, Sure: capacity.sure, Possible: capacity.possible, Doubts: capacity.doubts}
		if capacity.limit != nil {
			onNode.Limit = capacity.limit[0]
		}
		if len(doubtsOnEachNode) > 0 {
			onNode.Sure = 0
			onNode.Doubts = nil
			for _, doubt := range slices.Concat(doubtsOnEachNode, capacity.doubts) {
				if !slices.Contains(onNode.Doubts, doubt) {
					onNode.Doubts = append(onNode.Doubts, doubt)
				}
			}
		}
		total.Sure += onNode.Sure
		total.Possible += onNode.Possible
		total.Nodes = append(total.Nodes, onNode)
	}
	if hasCountingRules {
		total.Possible = maxTotalCopies(pod.filters, capacities, math.MaxInt)
		total.Sure = 0
	}
	if hasCountingRules && len(pod.unevaluated) == 0 {
		total.Sure, _ = countUnderChoice(pod.filters, nodesWithRoom(capacities, sure), sure, total.Possible)
	}
	slices.SortFunc(total.Nodes, byMostCopies)
	total.Limits = r.rejections(pod, &limits)
	if refusal := refusalOfAllNodes(pod.filters, capacities, total.Possible); refusal != nil && total.Possible > 0 {
		everywhere := r.refuseEverywhere(*refusal)
		others := slices.DeleteFunc(total.Limits, func(limit Rejection) bool { return limit.Cause.RefusalKind() == refusal.Cause.RefusalKind() })
		total.Limits = append(everywhere.rejections(), others...)
	}
	return total
}
