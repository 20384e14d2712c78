package index

import (
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const podDegree = 12

// podEntry lists one pod under a key and a value. Both are hashed, so a reader must check each pod that it finds.
type podEntry struct {
	podKey
	value uint64
	// term is the position in the pod's AffinityTerms, for an entry of the kind byTerm.
	term int32
	node string
	pod  *model.Pod
}

type podKey struct {
	kind entryKind
	name uint32
}

// entryKind says what the key and the value of a podEntry are.
type entryKind uint8

const (
	// byLabel has a label's key and value.
	byLabel entryKind = iota
	// byTerm has the label that an affinity term requires. The key or the value is empty if the term allows any.
	byTerm
	// byWorkload has a namespace and KIND/NAME.
	byWorkload
	// byClaim has a namespace and the name of a PersistentVolumeClaim.
	byClaim
)

var seed = maphash.MakeSeed()

func keyOf(kind entryKind, name string) podKey {
	return podKey{kind: kind, name: uint32(maphash.String(seed, name))}
}

func hashOf(value string) uint64 { return maphash.String(seed, value) }

func (a podEntry) before(b podEntry) bool {
	switch {
	case a.kind != b.kind:
		return a.kind < b.kind
	case a.name != b.name:
		return a.name < b.name
	case a.value != b.value:
		return a.value < b.value
	case a.node != b.node:
		return a.node < b.node
	case a.pod.Name != b.pod.Name:
		return a.pod.Name < b.pod.Name
	case a.pod.UID != b.pod.UID:
		return a.pod.UID < b.pod.UID
	case a.pod != b.pod:
		// Two holds can have members of one name on one node.
		return reflect.ValueOf(a.pod).Pointer() < reflect.ValueOf(b.pod).Pointer()
	}
	return a.term < b.term
}

func hasUnknownLabels(pod *model.Pod) bool { return !pod.LabelsKnown || len(pod.UnknownLabels) > 0 }

// ownerOf returns the KIND/NAME of a pod's workload. A pod without a controller is its own workload.
func ownerOf(pod *model.Pod) string {
	if pod.Workload != "" {
		return pod.Workload
	}
	_, name, _ := strings.Cut(pod.Name, "/")
	return "Pod/" + name
}

// entriesOf returns the entries of a pod on a node.
func entriesOf(node string, pod *model.Pod) []podEntry {
	var entries []podEntry
	add := func(kind entryKind, name, value string, term int) {
		entries = append(entries, podEntry{podKey: keyOf(kind, name), value: hashOf(value), term: int32(term), node: node, pod: pod})
	}
	if !hasUnknownLabels(pod) {
		add(byWorkload, pod.Namespace(), ownerOf(pod), 0)
		for key, value := range pod.Labels {
			add(byLabel, key, value, 0)
		}
	}
	for _, claim := range pod.VolumeClaims {
		add(byClaim, pod.Namespace(), claim, 0)
	}
	for i := range pod.AffinityTerms {
		key, values := pod.AffinityTerms[i].Pods.RequiredLabel()
		if values == nil || slices.Contains(values, "") {
			values = []string{""}
		}
		for _, value := range values {
			add(byTerm, key, value, i)
		}
	}
	return entries
}

// replacePods changes the entries of the pods that have left a node or come to it.
func (e *Editor) replacePods(node string, before, after []*model.Pod) {
	gone, added := differingParts(before, after)
	for _, pod := range gone {
		for _, entry := range entriesOf(node, pod) {
			e.next.pods.Delete(entry)
		}
	}
	for _, pod := range added {
		for _, entry := range entriesOf(node, pod) {
			e.next.pods.Set(entry)
		}
	}
	hadUnknown := slices.ContainsFunc(before, hasUnknownLabels)
	hasUnknown := slices.ContainsFunc(after, hasUnknownLabels)
	switch {
	case hasUnknown && !hadUnknown:
		e.next.withUnknownLabels.Insert(node)
	case hadUnknown && !hasUnknown:
		e.next.withUnknownLabels.Delete(node)
	}
}

// differingParts returns two lists without the pods that both begin or end with. Most changes leave one pod or none.
func differingParts(a, b []*model.Pod) (_, _ []*model.Pod) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return a, b
}
