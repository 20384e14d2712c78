package capacity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	Selector labels.Selector
	// Allowed is how many more of the budget's pods may be evicted.
	Allowed int
}

// These are the reasons why pods cannot be moved. Each follows the word "they" in a warning.
const (
	noPodObject      = "have no Pod object, so it is unknown what they need; watch the cluster, or add the pods with --from"
	daemonOrStatic   = "belong to a DaemonSet or are static"
	noController     = "have no controller to start them again"
	unevaluatedRules = "have rules that advice does not evaluate, such as volumes or pod affinity"
	overBudget       = "are protected by a disruption budget"
	noPlace          = "are not sure to be admitted anywhere else"
)

// evictionChecker decides which pods can be moved to another node, and caches its answers.
type evictionChecker struct {
	fleet     placement.Fleet
	budgetsOf func(pod string) []*Budget
	// blockedBy has the reason why each checked pod cannot be moved. The reason is empty for a pod that can.
	blockedBy map[*model.Pod]string
	// destinations has, for each kind of pod, up to two nodes that are sure to admit it.
	destinations map[adviceKey][]string
	// selectedLabels has the keys of the pod labels that some anti-affinity looks at.
	selectedLabels []string
}

func newEvictionChecker(f placement.Fleet, budgetsOf func(pod string) []*Budget) *evictionChecker {
	return &evictionChecker{
		fleet:          f,
		budgetsOf:      budgetsOf,
		blockedBy:      map[*model.Pod]string{},
		destinations:   map[adviceKey][]string{},
		selectedLabels: selectedLabelsIn(f.Snapshot),
	}
}

// movable returns the pods of a node that can be moved, the smallest first.
func (e *evictionChecker) movable(ctx context.Context, node *model.Node) (pods []*model.Pod, _ error) {
	sizes := map[*model.Pod]podSize{}
	for _, pod := range node.Pods {
		if pod.Held || pod.Fate != model.Staying {
			continue
		}
		if _, known := e.blockedBy[pod]; !known {
			reason, err := e.whyBlocked(ctx, node, pod)
			if err != nil {
				return nil, err
			}
			e.blockedBy[pod] = reason
		}
		if e.blockedBy[pod] == "" {
			pods = append(pods, pod)
			sizes[pod] = podSizeOf(replacementSpec(node, pod))
		}
	}
	slices.SortStableFunc(pods, func(a, b *model.Pod) int { return sizes[a].compare(sizes[b]) })
	return pods, nil
}

// whyBlocked returns the reason why a pod cannot be moved, or "" if it can.
func (e *evictionChecker) whyBlocked(ctx context.Context, node *model.Node, pod *model.Pod) (string, error) {
	switch {
	case pod.Shape == nil:
		return noPodObject, nil
	case isDaemonOrStatic(pod):
		return daemonOrStatic, nil
	case pod.Workload == "":
		return noController, nil
	case len(e.budgetsOf(pod.Name)) > 1:
		// The API server refuses to evict a pod that has two budgets.
		return overBudget, nil
	case !e.budgetsAllow(nil, []*model.Pod{pod}):
		return overBudget, nil
	}
	spec := replacementSpec(node, pod)
	if len(spec.GetUnevaluatedHardRules())+len(spec.GetAntiAffinity()) > 0 {
		return unevaluatedRules, nil
	}
	nodes, err := e.destinationsOf(ctx, spec)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(nodes, func(other string) bool { return other != node.Name }) {
		return noPlace, nil
	}
	return "", nil
}

// destinationsOf returns up to two nodes that are sure to admit a pod. One of them may be the pod's own node.
func (e *evictionChecker) destinationsOf(ctx context.Context, spec *headroomv1.PodSpec) ([]string, error) {
	key := adviceKeyOf(spec, e.selectedLabels)
	if nodes, known := e.destinations[key]; known {
		return nodes, nil
	}
	advice, err := advise(ctx, e.fleet, &headroomv1.PlacementRequest{
		Pods:    []*headroomv1.PodSpec{spec},
		Options: &headroomv1.PlacementOptions{MaxAlternatives: new(int32(1))},
	})
	if err != nil && !errors.Is(err, ErrBadInput) {
		return nil, err
	}
	var nodes []string
	for _, p := range slices.Concat(advice.GetPlacements(), advice.GetAlternatives()) {
		if p.GetVerdict() == headroomv1.Verdict_VERDICT_FITS {
			nodes = append(nodes, p.GetNode())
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
func (e *evictionChecker) warnings() (warnings []string) {
	counts := map[string]int{}
	for _, reason := range e.blockedBy {
		counts[reason]++
	}
	delete(counts, "")
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		warnings = append(warnings, fmt.Sprintf("pods that stay because they %s: %d", reason, counts[reason]))
	}
	return warnings
}
