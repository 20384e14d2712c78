package capacity

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// verify finds a new node for each chosen pod on the fleet as it is. The new node is never one that is being cleared,
// or one that the request will use. If a pod has no certain place, verify marks that pod as blocked and returns nil.
func (s *moveSearch) verify(ctx context.Context, chosen map[string][]*model.Pod) (*headroomv1.MovePlan, error) {
	requestAdvice, err := advise(ctx, s.withoutPods(chosen), s.request)
	if err != nil {
		return nil, err
	}
	excluded := slices.Collect(maps.Keys(chosen))
	for _, p := range requestAdvice.GetPlacements() {
		excluded = append(excluded, p.GetNode())
	}
	slices.Sort(excluded)
	excluded = slices.Compact(excluded)
	type move struct {
		pod  *model.Pod
		spec *headroomv1.PodSpec
		from string
	}
	var moves []move
	for _, name := range excluded {
		for _, pod := range chosen[name] {
			spec := avoidNodes(replacementSpec(s.Get(name), pod), excluded)
			moves = append(moves, move{pod: pod, spec: spec, from: name})
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return podSizeOf(b.spec).compare(podSizeOf(a.spec)) })
	request := &headroomv1.PlacementRequest{}
	for _, m := range moves {
		request.Pods = append(request.Pods, m.spec)
	}
	moveAdvice, err := advise(ctx, s.Fleet, request)
	if err != nil {
		return nil, err
	}
	plan := &headroomv1.MovePlan{Advice: requestAdvice, Warnings: moveAdvice.GetWarnings()}
	for i, m := range moves {
		at := slices.IndexFunc(moveAdvice.GetPlacements(), func(p *headroomv1.Placement) bool { return int(p.GetRank()) == i })
		if at < 0 || moveAdvice.GetPlacements()[at].GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
			s.blockedBy[m.pod] = noPlace
			return nil, nil
		}
		plan.Moves = append(plan.Moves, &headroomv1.Move{
			Namespace: m.spec.GetNamespace(),
			Pod:       m.spec.GetName(),
			Workload:  m.pod.Workload,
			From:      m.from,
			To:        moveAdvice.GetPlacements()[at].GetNode(),
		})
	}
	return plan, nil
}

// avoidNodes changes a spec's node affinity so that it excludes some nodes, and returns that spec.
func avoidNodes(spec *headroomv1.PodSpec, nodes []string) *headroomv1.PodSpec {
	if len(spec.GetNodeAffinity()) == 0 && len(nodes) > 0 {
		spec.NodeAffinity = []*headroomv1.NodeSelectorTerm{{}}
	}
	for _, term := range spec.GetNodeAffinity() {
		for _, node := range nodes {
			term.MatchFields = append(term.MatchFields, &headroomv1.NodeSelectorRequirement{
				Key:      metav1.ObjectNameField,
				Operator: "NotIn",
				Values:   []string{node},
			})
		}
	}
	return spec
}
