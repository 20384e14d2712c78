package whatif

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// choose returns the pods to move, by node, or nil if that takes too many moves. It repeatedly picks the node
// on which the fewest moves let one more copy fit, until the whole request can be placed.
func (s *moveSearch) choose(ctx context.Context, names []string) (map[string][]*model.Pod, error) {
	chosen := map[string][]*model.Pod{}
	// options has, for each node, the pods to move so that one more copy fits there.
	options := map[string][]*model.Pod{}
	moves := 0
	// isCurrent has the nodes whose options account for the pods that have been chosen there.
	isCurrent := map[string]bool{}
	mayPassOver := s.useBounds && !s.hasBudgets(names)
	for {
		var best string
		for _, name := range names {
			if !isCurrent[name] || !s.budgetsAllow(chosen, options[name]) {
				mostMoves := s.limit - moves
				if best != "" {
					mostMoves = min(mostMoves, len(options[best])-1)
				}
				if mayPassOver && chosen[name] == nil && s.fewestMovesOn(s.Get(name)) > mostMoves {
					continue
				}
				pods, err := s.podsToFreeOneCopy(ctx, s.Get(name), chosen)
				if err != nil {
					return nil, err
				}
				options[name] = pods
				isCurrent[name] = true
			}
			if options[name] == nil {
				continue
			}
			if best == "" || len(options[name]) < len(options[best]) {
				best = name
			}
		}
		moves += len(options[best])
		if best == "" || moves > s.limit {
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

// copiesThatFit returns how many copies of the pod are sure to fit on a node.
func (s *moveSearch) copiesThatFit(ctx context.Context, node *model.Node) (int, error) {
	fleet := s.Fleet
	fleet.Snapshot = fleet.WithNodes(map[string]*model.Node{node.Name: node})
	query := placement.QueryFor(s.pod)
	query.Claims = s.query.Claims
	query.Candidates = []string{node.Name}
	query.Alignment = s.query.Alignment
	request, err := placement.NewRequest(fleet, query)
	if err != nil {
		return 0, badInputError{err}
	}
	counted, err := placement.CountFits(ctx, request)
	if err != nil {
		return 0, err
	}
	fits := counted.Pods[0]
	isAboutResources := func(doubt reason.Doubt) bool { return !reason.IsUnevaluated(doubt) }
	if fits.Possible == fits.Sure || slices.ContainsFunc(fits.Nodes[0].Doubts, isAboutResources) {
		return fits.Sure, nil
	}
	s.sawUnevaluated = true
	if s.allowUnevaluated {
		return fits.Possible, nil
	}
	return fits.Sure, nil
}

// podsToFreeOneCopy returns a small set of pods, besides the chosen ones, without which a node is sure to take
// one more copy of the pod. It returns nil if there is no such set.
func (s *moveSearch) podsToFreeOneCopy(ctx context.Context, node *model.Node, chosen map[string][]*model.Pod) ([]*model.Pod, error) {
	gone := chosen[node.Name]
	copiesNow, failure := s.copiesThatFit(ctx, node.WithoutPods(gone))
	isEnough := func(pods []*model.Pod) bool {
		copies, err := s.copiesThatFit(ctx, node.WithoutPods(slices.Concat(gone, pods)))
		failure = cmp.Or(failure, err)
		return copies > copiesNow
	}
	pods, err := s.movable(ctx, node)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(p *model.Pod) bool {
		return slices.Contains(gone, p) || !s.budgetsAllow(chosen, []*model.Pod{p})
	})
	if len(pods) == 0 || !isEnough(pods) {
		return nil, failure
	}
	// The best answer is a single pod. The smallest pods come first.
	for _, pod := range pods {
		single := []*model.Pod{pod}
		if isEnough(single) {
			return single, failure
		}
	}
	// Otherwise each pod that need not move is dropped from the set, the smallest first.
	for i := 0; i < len(pods); {
		fewer := slices.Delete(slices.Clone(pods), i, i+1)
		if isEnough(fewer) {
			pods = fewer
		} else {
			i++
		}
	}
	if !s.budgetsAllow(chosen, pods) {
		s.blockedBy[pods[len(pods)-1]] = reason.OverBudget
		return s.podsToFreeOneCopy(ctx, node, chosen)
	}
	return pods, failure
}
