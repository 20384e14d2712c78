package whatif

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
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

// selectorUse is what the affinity terms and spread constraints of some pods can tell apart in other pods.
type selectorUse struct {
	// keys has the keys of the pod labels that the selectors look at, in order.
	keys []string
	// maySelectAnyPod is set when some selector requires no label, and so may select a pod by its namespace alone.
	maySelectAnyPod bool
}

func selectorUseOf(fleet cache.Snapshot) selectorUse {
	return selectorUse{keys: fleet.SelectedLabels(), maySelectAnyPod: len(fleet.TermsMaybeSelecting(&model.Pod{})) > 0}
}

// with adds the selectors of some displaced pods and of some more specs.
func (u selectorUse) with(displaced []replacement, specs []*model.PodSpec) selectorUse {
	all := sets.New(specs...)
	for _, pod := range displaced {
		all.Insert(pod.shared)
	}
	keys := sets.New(u.keys...)
	for spec := range all {
		keys.Insert(model.SelectedLabels(spec)...)
		u.maySelectAnyPod = u.maySelectAnyPod || hasSelectorWithoutRequiredLabel(spec)
	}
	u.keys = sets.List(keys)
	return u
}

func hasSelectorWithoutRequiredLabel(spec *model.PodSpec) bool {
	var selectors []*string
	for _, term := range slices.Concat(spec.Affinity, spec.AntiAffinity) {
		selectors = append(selectors, term.LabelSelector)
	}
	for _, constraint := range spec.Spread {
		selectors = append(selectors, constraint.LabelSelector)
	}
	return slices.ContainsFunc(selectors, func(text *string) bool {
		selector, err := labels.Parse(ptr.Deref(text, ""))
		return err != nil || selector.Matches(labels.Set{})
	})
}

// groupKeyOf is like adviceKeyOf, but is also equal for pods of different namespaces if no rule can tell those pods apart.
// Each group costs a pass over all nodes, and most of a large fleet's pods differ in nothing else.
func groupKeyOf(pod replacement, selectors selectorUse) adviceKey {
	key := adviceKeyOf(pod, selectors.keys)
	isSelectable := key.labels != "" || selectors.maySelectAnyPod
	if !isSelectable && pod.withoutNamespace != (model.EncodedSpec{}) {
		key.spec = pod.withoutNamespace
	}
	return key
}

// groupedPods has the displaced pods in the form that the first entries of a request take.
type groupedPods struct {
	// specs has one entry, with a count, for the pods that are alike.
	specs []*model.PodSpec
	// byRank has each pod at the rank that advice gives it.
	byRank []replacement
}

// groupAlike groups the pods that get the same advice, and puts the largest pods first.
func (r *replacements) groupAlike(pods []replacement, selectors selectorUse) groupedPods {
	type group struct {
		size podSize
		pods []replacement
	}
	var groups []*group
	byKey := map[adviceKey]*group{}
	for _, pod := range pods {
		key := groupKeyOf(pod, selectors)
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

// namePlacements gives each placement of the pods its pod's own name and namespace, and returns the pods that have no placement.
func (g groupedPods) namePlacements(advice *placement.Advice) (unplaced []string) {
	isPlaced := make([]bool, len(g.byRank))
	// podSets has the pod set of each spec that was placed as part of another namespace's group.
	podSets := map[*model.PodSpec]*workload.PodSet{}
	for _, p := range advice.Placements {
		if p.Gang != "" || p.Rank >= len(g.byRank) {
			continue
		}
		pod := g.byRank[p.Rank]
		p.Name = pod.name
		isPlaced[p.Rank] = true
		if p.Pod.Spec.Namespace == pod.shared.Namespace {
			continue
		}
		if podSets[pod.shared] == nil {
			podSets[pod.shared] = inNamespace(p.Pod, pod.shared.Namespace)
		}
		p.Pod = podSets[pod.shared]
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

func inNamespace(pod *workload.PodSet, namespace string) *workload.PodSet {
	moved := *pod
	moved.Spec = new(*pod.Spec)
	moved.Spec.Namespace = namespace
	moved.Pod = new(*pod.Pod)
	moved.Pod.Name = namespace + "/" + pod.Name
	return &moved
}
