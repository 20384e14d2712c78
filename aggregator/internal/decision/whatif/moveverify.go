package whatif

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// verify finds a new node for each chosen pod once the workload has started. The new node is never one that is being
// cleared, or one that the workload will use. If a pod has no certain place, verify marks that pod as blocked and returns nil.
func (s *moveSearch) verify(ctx context.Context, chosen map[string][]*model.Pod) (*MovePlan, error) {
	workloadAdvice, err := advise(ctx, s.withoutPods(chosen), s.query)
	if err != nil {
		return nil, err
	}
	excluded := slices.Collect(maps.Keys(chosen))
	for _, p := range workloadAdvice.Placements {
		excluded = append(excluded, p.Node.Name)
	}
	slices.Sort(excluded)
	excluded = slices.Compact(excluded)

	var moves []Move
	sizes := map[*model.Pod]podSize{}
	for _, name := range excluded {
		for _, pod := range chosen[name] {
			moves = append(moves, Move{Pod: pod, From: name})
			sizes[pod] = s.replacements.sizeOf(s.replacements.of(pod))
		}
	}
	slices.SortStableFunc(moves, func(a, b Move) int { return sizes[b.Pod].compare(sizes[a.Pod]) })
	var specs []*model.PodSpec
	for _, move := range moves {
		spec := s.replacements.of(move.Pod).spec()
		spec.ExcludedNodes = excluded
		specs = append(specs, spec)
	}
	query := placement.QueryFor(specs...)
	query.NoPreemption = true
	moveAdvice, err := advise(ctx, withPlaced(s.withoutPods(chosen), workloadAdvice), query)
	if err != nil {
		return nil, err
	}
	for rank, move := range moves {
		at := slices.IndexFunc(moveAdvice.Placements, func(p *placement.Placement) bool { return p.Rank == rank })
		if at < 0 || moveAdvice.Placements[at].Verdict != reason.Fits {
			s.blockedBy[move.Pod] = reason.NoOtherPlace
			return nil, nil
		}
		moves[rank].To = moveAdvice.Placements[at].Node.Name
	}
	return &MovePlan{
		Advice:      workloadAdvice,
		Moves:       moves,
		AlsoStopped: s.rules.gangs.alsoStopped(s.runningPods(chosen)),
		Warnings:    moveAdvice.Warnings,
	}, nil
}
