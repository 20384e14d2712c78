package whatif

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// evictionChecker decides which pods can be moved to another node, and caches its answers.
type evictionChecker struct {
	fleet        placement.Fleet
	replacements *replacements
	// blockedBy has the reason why each checked pod cannot be moved. The reason is 0 for a pod that can.
	blockedBy map[*model.Pod]reason.Immovable
	// destinations has, for each kind of pod, up to two nodes that are sure to admit it.
	destinations map[adviceKey][]string
	// selectedLabels has the keys of the pod labels that some affinity term looks at.
	selectedLabels []string
}

func newEvictionChecker(f placement.Fleet) *evictionChecker {
	return &evictionChecker{
		fleet:          f,
		replacements:   newReplacements(),
		blockedBy:      map[*model.Pod]reason.Immovable{},
		destinations:   map[adviceKey][]string{},
		selectedLabels: f.SelectedLabels(),
	}
}

// movable returns the pods of a node that can be moved, the smallest first.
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
	slices.SortStableFunc(pods, func(a, b *model.Pod) int { return sizes[a].compare(sizes[b]) })
	return pods, nil
}

// whyBlocked returns the reason why a pod cannot be moved, or 0 if it can.
func (e *evictionChecker) whyBlocked(ctx context.Context, node *model.Node, pod *model.Pod) (reason.Immovable, error) {
	switch {
	case pod.Shape == nil:
		return reason.NoPodObject, nil
	case pod.BelongsToNode():
		return reason.DaemonOrStatic, nil
	case pod.Workload == "":
		return reason.NoController, nil
	case len(pod.Budgets(e.fleet.Objects)) > 1:
		// The API server refuses to evict a pod that has two budgets.
		return reason.OverBudget, nil
	case !e.budgetsAllow(nil, []*model.Pod{pod}):
		return reason.OverBudget, nil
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

// budgetsAllow reports whether the disruption budgets allow evicting the chosen pods and some more.
func (e *evictionChecker) budgetsAllow(chosen map[string][]*model.Pod, more []*model.Pod) bool {
	evictions := map[*kubeobject.DisruptionBudget]int{}
	lists := append(slices.Collect(maps.Values(chosen)), more)
	for _, pod := range slices.Concat(lists...) {
		for _, budget := range pod.Budgets(e.fleet.Objects) {
			evictions[budget]++
			if evictions[budget] > budget.Allowed {
				return false
			}
		}
	}
	return true
}

// warnings counts the pods that cannot be moved, by reason.
func (e *evictionChecker) warnings() (warnings []reason.Warning) {
	counts := map[reason.Immovable]int{}
	for _, because := range e.blockedBy {
		counts[because]++
	}
	delete(counts, 0)
	for _, because := range slices.Sorted(maps.Keys(counts)) {
		warnings = append(warnings, reason.PodsStay{Pods: counts[because], Because: because})
	}
	return warnings
}
