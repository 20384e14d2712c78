package whatif

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// evictionChecker decides which pods can be moved to another node, and caches its answers.
type evictionChecker struct {
	fleet        placement.Fleet
	rules        *moveRules
	replacements *replacements
	// blockedBy has the reason why each checked pod cannot be moved. The reason is 0 for a pod that can.
	blockedBy map[*model.Pod]reason.Immovable
	// destinations has, for each kind of pod, up to two nodes that are sure to admit it.
	destinations map[adviceKey][]string
	// selectedLabels has the keys of the pod labels that some affinity term looks at.
	selectedLabels []string
}

func newEvictionChecker(f placement.Fleet, rules *moveRules) *evictionChecker {
	return &evictionChecker{
		fleet:          f,
		rules:          rules,
		replacements:   newReplacements(),
		blockedBy:      map[*model.Pod]reason.Immovable{},
		destinations:   map[adviceKey][]string{},
		selectedLabels: f.SelectedLabels(),
	}
}

// movable returns the pods of a node that can be moved. Those that stop the fewest pods come first, then those of
// the lowest priority, and then the smallest.
func (e *evictionChecker) movable(ctx context.Context, node *model.Node) (pods []*model.Pod, _ error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sizes := map[*model.Pod]podSize{}
	for _, pod := range node.Pods {
		if pod.Held || pod.Fate != model.Active {
			continue
		}
		if _, known := e.blockedBy[pod]; !known {
			because, err := e.whyBlocked(ctx, node, pod)
			if err != nil {
				return nil, err
			}
			e.blockedBy[pod] = because
		}
		if e.blockedBy[pod] == 0 {
			pods = append(pods, pod)
			sizes[pod] = e.replacements.sizeOf(e.replacements.of(pod))
		}
	}
	slices.SortStableFunc(pods, func(a, b *model.Pod) int {
		return cmp.Or(
			cmp.Compare(len(e.rules.gangs.membersWith(a)), len(e.rules.gangs.membersWith(b))),
			cmp.Compare(a.Priority, b.Priority),
			sizes[a].compare(sizes[b]),
		)
	})
	return pods, nil
}

// whyBlocked returns the reason why a pod cannot be moved, or 0 if it can.
func (e *evictionChecker) whyBlocked(ctx context.Context, node *model.Node, pod *model.Pod) (reason.Immovable, error) {
	if because := e.rules.whyStays(runningPod{Pod: pod, node: node}); because != 0 {
		return because, nil
	}
	moved := e.replacements.of(pod)
	if len(moved.shared.UnevaluatedHardRules) > 0 {
		return reason.HasUnevaluatedRules, nil
	}
	nodes, err := e.destinationsOf(ctx, node, pod, moved)
	if err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(nodes, func(other string) bool { return other != node.Name }) {
		return reason.NoOtherPlace, nil
	}
	return 0, nil
}

// destinationsOf returns up to two nodes that are sure to admit a pod. One of them may be the pod's own node.
func (e *evictionChecker) destinationsOf(ctx context.Context, node *model.Node, pod *model.Pod, moved replacement) ([]string, error) {
	key := adviceKeyOf(moved, e.selectedLabels)
	fleet := e.fleet
	// The pod itself could be in the way of its replacement's rules, so the answer then holds for this pod only.
	hasOwnRules := len(pod.AffinityTerms)+len(moved.shared.Spread)+len(pod.VolumeClaims) > 0
	if hasOwnRules {
		fleet.Snapshot = fleet.WithNodes(map[string]*model.Node{node.Name: node.WithoutPods([]*model.Pod{pod})})
	} else if nodes, known := e.destinations[key]; known {
		return nodes, nil
	}
	query := placement.QueryFor(moved.spec())
	query.NoPreemption = true
	query.Alternatives = 1
	advice, err := advise(ctx, fleet, query)
	if errors.Is(err, ErrBadInput) {
		return nil, nil // The pod names a class that the fleet no longer has.
	}
	if err != nil {
		return nil, err
	}
	var nodes []string
	for _, p := range slices.Concat(advice.Placements, advice.Alternatives) {
		if p.Verdict == reason.Fits {
			nodes = append(nodes, p.Node.Name)
		}
	}
	e.destinations[key] = nodes
	return nodes, nil
}
