package whatif

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// choose returns the pods to move, by node, or nil if that stops too many pods. It repeatedly picks the node
// on which stopping the fewest pods lets one more copy fit, until the whole request can be placed.
func (s *moveSearch) choose(ctx context.Context, names []string) (map[string][]*model.Pod, error) {
	chosen := map[string][]*model.Pod{}
	// options has, for each node, the pods to move so that one more copy fits there.
	options := map[string][]*model.Pod{}
	// isCurrent has the nodes whose options account for the pods that have been chosen there.
	isCurrent := map[string]bool{}
	useBounds := s.useBounds && !s.hasBudgets(names)
	for {
		evicted := s.runningPods(chosen)
		stopped := len(s.rules.gangs.stoppedWith(evicted))
		// Moving one more pod of a gang that stops already costs nothing, so the moves on a node no longer bound its cost.
		mayPassOver := useBounds && stopped == len(evicted)
		var best string
		// mostCost is how many more pods a node may stop to be within the limit, and better than the best node so far.
		mostCost := s.limit - stopped
		for _, name := range names {
			node := s.Get(name)
			if !isCurrent[name] || !s.rules.budgetsAllow(withPodsOn(node, options[name], evicted)) {
				if mayPassOver && chosen[name] == nil && s.fewestMovesOn(node) > mostCost {
					continue
				}
				pods, err := s.podsToFreeOneCopy(ctx, node, chosen)
				if err != nil {
					return nil, err
				}
				options[name] = pods
				isCurrent[name] = true
			}
			if options[name] == nil {
				continue
			}
			cost := s.countStopped(node, options[name], evicted) - stopped
			if cost <= mostCost {
				best = name
				mostCost = cost - 1
			}
		}
		if best == "" {
			return nil, nil
		}
		chosen[best] = append(chosen[best], options[best]...)
		isCurrent[best] = false
		advice, err := advise(ctx, s.withoutPods(chosen), s.query)
		if err != nil || advice.AllPlaced() {
			return chosen, err
		}
	}
}

// runningPods returns the chosen pods with their nodes, in order of node.
func (s *moveSearch) runningPods(chosen map[string][]*model.Pod) []runningPod {
	var pods []runningPod
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		pods = withPodsOn(s.Get(name), chosen[name], pods)
	}
	return pods
}

// withPodsOn returns a new list of some running pods and of more pods of one node.
func withPodsOn(node *model.Node, more []*model.Pod, pods []runningPod) []runningPod {
	pods = slices.Clip(pods)
	for _, pod := range more {
		pods = append(pods, runningPod{Pod: pod, node: node})
	}
	return pods
}

// countStopped returns how many pods stop if more pods of a node are evicted, beside those that are evicted already.
func (s *moveSearch) countStopped(node *model.Node, more []*model.Pod, evicted []runningPod) int {
	return len(s.rules.gangs.stoppedWith(withPodsOn(node, more, evicted)))
}

// withoutPods returns the fleet as it would be once the chosen pods had left their nodes.
func (s *moveSearch) withoutPods(chosen map[string][]*model.Pod) placement.Fleet {
	f := s.Fleet
	nodes := map[string]*model.Node{}
	for name, pods := range chosen {
		nodes[name] = s.Get(name).WithoutPods(pods)
	}
	f.Snapshot = f.WithNodes(nodes)
	return f
}
