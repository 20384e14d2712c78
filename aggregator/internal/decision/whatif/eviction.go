package whatif

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	Selector labels.Selector
	// Allowed is how many more of the budget's pods may be evicted.
	Allowed int
}

// evictionChecker decides which pods can be moved to another node, and caches its answers.
type evictionChecker struct {
	fleet     placement.Fleet
	budgetsOf func(pod string) []*Budget
	// blockedBy has the reason why each checked pod cannot be moved. The reason is 0 for a pod that can.
	blockedBy map[*model.Pod]reason.Immovable
	// destinations has, for each kind of pod, up to two nodes that are sure to admit it.
	destinations map[adviceKey][]string
	// selectedLabels has the keys of the pod labels that some anti-affinity looks at.
	selectedLabels []string
}

func newEvictionChecker(f placement.Fleet, budgetsOf func(pod string) []*Budget) *evictionChecker {
	return &evictionChecker{
		fleet:          f,
		budgetsOf:      budgetsOf,
		blockedBy:      map[*model.Pod]reason.Immovable{},
		destinations:   map[adviceKey][]string{},
		selectedLabels: selectedLabelsIn(f.Snapshot),
	}
}

// movable returns the pods of a node that can be moved, the smallest first.
func (e *evictionChecker) movable(ctx context.Context, node *model.Node) (pods []*model.Pod, _ error) {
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
			sizes[pod] = podSizeOf(replacementSpec(pod))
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
	case len(e.budgetsOf(pod.Name)) > 1:
		// The API server refuses to evict a pod that has two budgets.
		return reason.OverBudget, nil
	case !e.budgetsAllow(nil, []*model.Pod{pod}):
		return reason.OverBudget, nil
	}
	spec := replacementSpec(pod)
	if len(spec.UnevaluatedHardRules)+len(spec.AntiAffinity) > 0 {
		return reason.HasUnevaluatedRules, nil
	}
	nodes, err := e.destinationsOf(ctx, spec)
	if err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(nodes, func(other string) bool { return other != node.Name }) {
		return reason.NoOtherPlace, nil
	}
	return 0, nil
}

// destinationsOf returns up to two nodes that are sure to admit a pod. One of them may be the pod's own node.
func (e *evictionChecker) destinationsOf(ctx context.Context, spec *model.PodSpec) ([]string, error) {
	key := adviceKeyOf(spec, e.selectedLabels)
	if nodes, known := e.destinations[key]; known {
		return nodes, nil
	}
	query := placement.QueryFor(spec)
	query.Alternatives = 1
	advice, err := advise(ctx, e.fleet, query)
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
	evictions := map[*Budget]int{}
	lists := append(slices.Collect(maps.Values(chosen)), more)
	for _, pod := range slices.Concat(lists...) {
		for _, budget := range e.budgetsOf(pod.Name) {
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
