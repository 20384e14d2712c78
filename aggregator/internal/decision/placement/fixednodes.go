package placement

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file places a pod's replicas on nodes that a search or an earlier stage has chosen.

// placeOnNodes places a pod's replicas with at most so many on each node. It goes round
// the nodes, since a spread constraint may allow a node's next replica only later.
func (p *planner) placeOnNodes(ctx context.Context, pod *podInfo, limits nodeCounts) error {
	within := p.within
	defer func() { p.within = within }()
	left := maps.Clone(limits)
	placed := 0
	for before := -1; before < placed; {
		before = placed
		for _, node := range slices.Sorted(maps.Keys(left)) {
			if left[node] == 0 {
				continue
			}
			p.within = p.fleet.SetOf(index.Numbers{uint32(node)})
			result, err := p.placeOneByOne(ctx, p.prefilter(pod), replicaRange{first: placed, count: left[node]})
			if err != nil {
				return err
			}
			placed += result.placed
			left[node] -= result.placed
		}
	}
	if placed < pod.Count {
		p.advice.Unplaced += pod.Count - placed
		p.lowerVerdict(reason.MayFail)
	}
	for _, doubt := range choiceDoubts(p.withoutPlaced().prefilter(pod), placed) {
		p.doubtSince(len(p.assignments)-placed, doubt)
	}
	return nil
}

// choiceDoubts returns a doubt for each choice that the cluster makes for some replicas, and that could go another way.
func choiceDoubts(pod *podInfo, replicas int) []reason.Doubt {
	var doubts []reason.Doubt
	for _, choice := range pod.filters.Choices() {
		if choice.ByProvisioner || replicas > 1 && len(choice.Places) > 1 {
			doubts = append(doubts, choice.Doubt)
		}
	}
	return doubts
}
