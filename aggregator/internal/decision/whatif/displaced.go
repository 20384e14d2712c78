package whatif

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// adviceKey is equal for pods that get the same advice.
type adviceKey struct {
	spec model.EncodedSpec
	// labels has only the labels that some rule looks at. Many others differ from pod to pod.
	labels string
}

func adviceKeyOf(pod replacement, selectedLabels []string) adviceKey {
	selected := labels.Set{}
	for _, key := range selectedLabels {
		if value, has := pod.labels[key]; has {
			selected[key] = value
		}
	}
	return adviceKey{pod.encoded, selected.String()}
}

// selectedLabelsWith returns the labels that a fleet's rules look at, and also those that the rules of some more pods look at.
func selectedLabelsWith(ofFleet []string, displaced []replacement, specs []*model.PodSpec) []string {
	keys := slices.Clone(ofFleet)
	for _, spec := range specs {
		keys = append(keys, model.SelectedLabels(spec)...)
	}
	for _, pod := range displaced {
		keys = append(keys, model.SelectedLabels(pod.shared)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// groupedPods has the displaced pods in the form that the first entries of a request take.
type groupedPods struct {
	// specs has one entry, with a count, for the pods that are alike.
	specs []*model.PodSpec
	// byRank has each pod at the rank that advice gives it.
	byRank []replacement
}

// groupAlike groups the pods that get the same advice, and puts the largest pods first.
func (r *replacements) groupAlike(pods []replacement, selectedLabels []string) groupedPods {
	type group struct {
		size podSize
		pods []replacement
	}
	var groups []*group
	byKey := map[adviceKey]*group{}
	for _, pod := range pods {
		key := adviceKeyOf(pod, selectedLabels)
		if byKey[key] == nil {
			byKey[key] = &group{size: r.sizeOf(pod)}
			groups = append(groups, byKey[key])
		}
		byKey[key].pods = append(byKey[key].pods, pod)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return b.size.compare(a.size) })

	var grouped groupedPods
	for _, g := range groups {
		spec := g.pods[0].spec()
		spec.Count = len(g.pods)
		grouped.specs = append(grouped.specs, spec)
		grouped.byRank = append(grouped.byRank, g.pods...)
	}
	return grouped
}

// namePlacements gives each placement of the pods its pod's own name, and returns the pods that have no placement.
func (g groupedPods) namePlacements(advice *placement.Advice) (unplaced []string) {
	isPlaced := make([]bool, len(g.byRank))
	for _, p := range advice.Placements {
		if p.Gang == "" && p.Rank < len(g.byRank) {
			p.Name = g.byRank[p.Rank].name
			isPlaced[p.Rank] = true
		}
	}
	if len(g.byRank) > 0 {
		for _, alternative := range advice.Alternatives {
			alternative.Name = g.byRank[0].name
		}
	}
	for rank, pod := range g.byRank {
		if !isPlaced[rank] {
			unplaced = append(unplaced, pod.shared.Namespace+"/"+pod.name)
		}
	}
	slices.Sort(unplaced)
	return unplaced
}
