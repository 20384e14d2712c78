package whatif

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// verify finds a new node for each chosen pod on the fleet as it is. The new node is never one that is being cleared,
// or one that the workload will use. If a pod has no certain place, verify marks that pod as blocked and returns nil.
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
			sizes[pod] = podSizeOf(replacementSpec(pod))
		}
	}
	slices.SortStableFunc(moves, func(a, b Move) int { return sizes[b.Pod].compare(sizes[a.Pod]) })
	var replacements []*model.PodSpec
	for _, move := range moves {
		replacements = append(replacements, avoidNodes(replacementSpec(move.Pod), excluded))
	}
	moveAdvice, err := advise(ctx, s.Fleet, placement.QueryFor(replacements...))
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
	return &MovePlan{Advice: workloadAdvice, Moves: moves, Warnings: moveAdvice.Warnings}, nil
}

// avoidNodes changes a spec's node affinity so that it excludes some nodes, and returns that spec.
func avoidNodes(spec *model.PodSpec, nodes []string) *model.PodSpec {
	if len(spec.NodeAffinity) == 0 {
		spec.NodeAffinity = []corev1.NodeSelectorTerm{{}}
	}
	for i := range spec.NodeAffinity {
		term := &spec.NodeAffinity[i]
		for _, node := range nodes {
			term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
				Key:      metav1.ObjectNameField,
				Operator: corev1.NodeSelectorOpNotIn,
				Values:   []string{node},
			})
		}
	}
	return spec
}
