package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Fits says how many more of each of a workload's pods would be admitted.
type Fits struct {
	// Each pod is counted alone on the fleet as it stands, so the counts cannot be added.
	Pods     []PodFits
	Warnings []reason.Warning
}

// PodFits says how many copies of one pod would be admitted, one after another.
type PodFits struct {
	Pod string
	// Sure counts the copies that fit, and Possible also those that may fail.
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
	answer := &Fits{}
	used := map[string]*model.Node{}
	for _, pod := range r.allPods {
		capacities, err := r.countCapacities(ctx, pod, model.MaxPods)
		if err != nil {
			return nil, err
		}
		fits := r.podFits(pod, capacities)
		answer.Pods = append(answer.Pods, fits)
		for _, onNode := range fits.Nodes {
			used[onNode.Node.Name] = onNode.Node
		}
	}
	byName := func(a, b *model.Node) int { return cmp.Compare(a.Name, b.Name) }
	answer.Warnings = r.warnings(slices.SortedFunc(maps.Values(used), byName))
	return answer, nil
}

func (r *Request) podFits(pod *podInfo, capacities []nodeCapacity) PodFits {
	total := PodFits{Pod: pod.Name}
	var limits refusals
	for _, capacity := range capacities {
		limits.add(capacity.Name, false, capacity.limit...)
		if capacity.possible == 0 {
			continue
		}
		onNode := NodeFits{Node: capacity.Node, Sure: capacity.sure, Possible: capacity.possible, Doubts: capacity.doubts}
		if capacity.limit != nil {
			onNode.Limit = capacity.limit[0]
		}
		if len(pod.unevaluated) > 0 {
			onNode.Sure = 0
			onNode.Doubts = slices.Concat(pod.unevaluated, capacity.doubts)
		}
		total.Sure += onNode.Sure
		total.Possible += onNode.Possible
		total.Nodes = append(total.Nodes, onNode)
	}
	slices.SortFunc(total.Nodes, func(a, b NodeFits) int {
		return cmp.Or(b.Sure-a.Sure, b.Possible-a.Possible, cmp.Compare(a.Node.Name, b.Node.Name))
	})
	total.Limits = r.rejections(pod, &limits)
	return total
}
