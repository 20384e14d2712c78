package index

import (
	"iter"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// PodOnNode is a pod with the number of its node.
type PodOnNode struct {
	*model.Pod
	Node int
}

// scanEntries calls visit for the entries of a key that have one of some values, or any value if there are none.
func (x *Index) scanEntries(key podKey, values []string, visit func(podEntry)) {
	first := podEntry{podKey: key, pod: &model.Pod{}}
	if values == nil {
		x.pods.Ascend(first, func(entry podEntry) bool {
			if entry.podKey == key {
				visit(entry)
			}
			return entry.podKey == key
		})
	}
	for _, value := range values {
		first.value = hashOf(value)
		x.pods.Ascend(first, func(entry podEntry) bool {
			inRange := entry.podKey == key && entry.value == first.value
			if inRange {
				visit(entry)
			}
			return inRange
		})
	}
}

func (x *Index) listPods(key podKey, values []string) []PodOnNode {
	var pods []PodOnNode
	x.scanEntries(key, values, func(entry podEntry) {
		pods = append(pods, PodOnNode{Pod: entry.pod, Node: x.Number(entry.node)})
	})
	return pods
}

// AllPods yields every pod of the fleet.
func (x *Index) AllPods() iter.Seq[PodOnNode] {
	return func(yield func(PodOnNode) bool) {
		for row := range x.Rows() {
			for _, pod := range row.Node.Pods {
				if !yield(PodOnNode{Pod: pod, Node: row.Number}) {
					return
				}
			}
		}
	}
}

// podsWithUnknownLabels returns the pods that have no entries for their labels and workloads.
func (x *Index) podsWithUnknownLabels() []PodOnNode {
	var pods []PodOnNode
	x.withUnknownLabels.Scan(func(name string) bool {
		number := x.Number(name)
		for _, pod := range x.Get(name).Pods {
			if hasUnknownLabels(pod) {
				pods = append(pods, PodOnNode{Pod: pod, Node: number})
			}
		}
		return true
	})
	return pods
}

// PodsMaybeSelected returns every pod that a selector may select, once. It may return other pods too.
func (x *Index) PodsMaybeSelected(selector *model.PodSelector) []PodOnNode {
	if selector.SelectsNothing() {
		return nil
	}
	key, values := selector.RequiredLabel()
	if key == "" {
		return slices.Collect(x.AllPods())
	}
	return append(x.listPods(keyOf(byLabel, key), values), x.podsWithUnknownLabels()...)
}

// PodsOfWorkload returns the pods of the workload KIND/NAME. The workload Pod/NAME is one pod without a controller.
func (x *Index) PodsOfWorkload(namespace, workload string) []PodOnNode {
	pods := x.listPods(keyOf(byWorkload, namespace), []string{workload})
	pods = slices.DeleteFunc(pods, func(pod PodOnNode) bool { return pod.Namespace() != namespace })
	for _, pod := range x.podsWithUnknownLabels() {
		if pod.Workload == workload && pod.Namespace() == namespace {
			pods = append(pods, pod)
		}
	}
	return pods
}

// PodsUsingClaim returns the pods that mount a PersistentVolumeClaim.
func (x *Index) PodsUsingClaim(namespace, claim string) []PodOnNode {
	pods := x.listPods(keyOf(byClaim, namespace), []string{claim})
	return slices.DeleteFunc(pods, func(pod PodOnNode) bool { return pod.Namespace() != namespace })
}

// TermOnNode is one affinity term of a pod on a node.
type TermOnNode struct {
	PodOnNode
	Term *model.AffinityTerm
}

// TermsMaybeSelecting returns every affinity term of the fleet's pods that may select a pod, once. It may return other terms too.
func (x *Index) TermsMaybeSelecting(pod *model.Pod) []TermOnNode {
	var terms []TermOnNode
	add := func(entry podEntry) {
		owner := PodOnNode{Pod: entry.pod, Node: x.Number(entry.node)}
		terms = append(terms, TermOnNode{PodOnNode: owner, Term: &entry.pod.AffinityTerms[entry.term]})
	}
	x.scanEntries(keyOf(byTerm, ""), nil, add)
	for key, value := range pod.Labels {
		if !slices.Contains(pod.UnknownLabels, key) {
			x.scanEntries(keyOf(byTerm, key), slices.Compact([]string{"", value}), add)
		}
	}
	// A term has an entry for each of its values, and an unknown label may have any of them.
	seen := map[podEntry]bool{}
	for _, key := range pod.UnknownLabels {
		x.scanEntries(keyOf(byTerm, key), nil, func(entry podEntry) {
			entry.value = 0
			if !seen[entry] {
				seen[entry] = true
				add(entry)
			}
		})
	}
	return terms
}

// SelectedLabels returns the keys of the pod labels that the affinity terms of the fleet's pods look at, in order.
func (x *Index) SelectedLabels() []string {
	keys := map[string]bool{}
	x.pods.Ascend(podEntry{podKey: podKey{kind: byTerm}, pod: &model.Pod{}}, func(entry podEntry) bool {
		if entry.kind != byTerm {
			return false
		}
		for _, key := range entry.pod.AffinityTerms[entry.term].Pods.Keys() {
			keys[key] = true
		}
		return true
	})
	return slices.Sorted(maps.Keys(keys))
}
