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
	// Allowed is how many more of its pods may be evicted.
	Allowed int
}

// Why pods stay, to follow "they".
const (
	noObject   = "have no Pod object, so it is unknown what they need; watch the cluster, or add the pods with --from"
	fixture    = "belong to a DaemonSet or are static"
	unowned    = "have no controller to start them again"
	unverified = "have rules that advice does not evaluate, such as volumes or pod affinity"
	overBudget = "are protected by a disruption budget"
	noPlace    = "are not sure to be admitted anywhere else"
)

// movers knows which pods can be moved.
type movers struct {
	fleet     placement.Fleet
	budgetsOf func(pod string) []*Budget
	// stays has a reason, or nothing for a pod that may move.
	stays map[*model.Pod]string
	// places has up to two nodes that are sure to admit a pod.
	places map[adviceKey][]string
	// selectedLabels has the keys of the pod labels that some anti-affinity looks at.
	selectedLabels []string
}

func newMovers(f placement.Fleet, budgetsOf func(pod string) []*Budget) *movers {
	return &movers{
		fleet:          f,
		budgetsOf:      budgetsOf,
		stays:          map[*model.Pod]string{},
		places:         map[adviceKey][]string{},
		selectedLabels: selectedLabelsIn(f.Snapshot),
	}
}

// movable returns a node's, the smallest first.
func (m *movers) movable(ctx context.Context, node *model.Node) (pods []*model.Pod, _ error) {
	sizes := map[*model.Pod][3]int64{}
	for _, pod := range node.Pods {
		if pod.Held || pod.Fate != model.Staying {
			continue
		}
		if _, known := m.stays[pod]; !known {
			reason, err := m.whyStays(ctx, node, pod)
			if err != nil {
				return nil, err
			}
			m.stays[pod] = reason
		}
		if m.stays[pod] == "" {
			pods = append(pods, pod)
			sizes[pod] = sizeOf(specOf(node, pod))
		}
	}
	slices.SortStableFunc(pods, func(a, b *model.Pod) int { return slices.Compare(new(sizes[a])[:], new(sizes[b])[:]) })
	return pods, nil
}

func (m *movers) whyStays(ctx context.Context, node *model.Node, pod *model.Pod) (string, error) {
	switch {
	case pod.Shape == nil:
		return noObject, nil
	case isFixture(pod):
		return fixture, nil
	case pod.Workload == "":
		return unowned, nil
	case len(m.budgetsOf(pod.Name)) > 1 || !m.allowed(nil, []*model.Pod{pod}): // The API server refuses to evict a pod of two budgets.
		return overBudget, nil
	}
	spec := specOf(node, pod)
	if len(spec.GetUnevaluatedHardRules())+len(spec.GetAntiAffinity()) > 0 {
		return unverified, nil
	}
	key := adviceKeyOf(spec, m.selectedLabels)
	if _, known := m.places[key]; !known {
		advice, err := advise(ctx, m.fleet, &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{spec}, Options: &headroomv1.PlacementOptions{MaxAlternatives: new(int32(1))}})
		if err != nil && !errors.Is(err, ErrBadInput) {
			return "", err
		}
		m.places[key] = nil
		for _, p := range slices.Concat(advice.GetPlacements(), advice.GetAlternatives()) {
			if p.GetVerdict() == headroomv1.Verdict_VERDICT_FITS {
				m.places[key] = append(m.places[key], p.GetNode())
			}
		}
	}
	if !slices.ContainsFunc(m.places[key], func(other string) bool { return other != node.Name }) {
		return noPlace, nil
	}
	return "", nil
}

// allowed reports whether the budgets let some more pods go.
func (m *movers) allowed(chosen map[string][]*model.Pod, more []*model.Pod) bool {
	spent := map[*Budget]int{}
	for _, pod := range slices.Concat(append(slices.Collect(maps.Values(chosen)), more)...) {
		for _, budget := range m.budgetsOf(pod.Name) {
			spent[budget]++
			if spent[budget] > budget.Allowed {
				return false
			}
		}
	}
	return true
}

func (m *movers) warnings() (warnings []string) {
	counts := map[string]int{}
	for _, reason := range m.stays {
		counts[reason]++
	}
	delete(counts, "")
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		warnings = append(warnings, fmt.Sprintf("pods that stay because they %s: %d", reason, counts[reason]))
	}
	return warnings
}
