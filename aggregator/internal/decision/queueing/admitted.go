package queueing

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// KeepAdmission returns the decision for a workload that is admitted already as an existing Workload. It takes no quota.
// It reports false if the workload asks for other pods, or for more of them. Kueue would then queue it again.
func (l *Ledger) KeepAdmission(w *Workload, existing *kueue.Workload) (Decision, bool) {
	if !existing.HasQuota() || existing.Queue != w.Queue {
		return Decision{}, false
	}
	lookup := kubeobject.Lookup{Store: l.objects}
	lookup.Use(existing)
	decision := Decision{ClusterQueue: existing.Admission.ClusterQueue, AlreadyAdmitted: true}
	unmatched := map[string]int{}
	for _, set := range existing.PodSets {
		unmatched[set.Name] = set.Count
	}
	for _, set := range w.PodSets {
		name := matchingPodSet(set, existing, unmatched)
		if name == "" {
			return Decision{}, false
		}
		unmatched[name] -= set.Count
		var assignment Assignment
		for _, flavorName := range slices.Compact(slices.Sorted(maps.Values(existing.Admission.Flavors[name]))) {
			if flavor := kubeobject.Require[*kueue.ResourceFlavor](&lookup, "", flavorName); flavor != nil {
				assignment = l.withFlavor(assignment, flavor)
			}
		}
		decision.Assignments = append(decision.Assignments, assignment)
	}
	for _, check := range existing.PendingChecks {
		decision.MayGetRoom = AdmissionCheckPending{Check: check}
		lookup.Doubt(decision.MayGetRoom)
	}
	decision.Refusal = lookup.Refusal
	decision.Doubts = lookup.Doubts
	return decision, true
}

// matchingPodSet names a pod set of a Workload that has enough pods with the same requests, or returns "".
// Of several, it prefers one whose name is part of the pods' name.
func matchingPodSet(set PodSet, existing *kueue.Workload, unmatched map[string]int) string {
	requests := requestsOf(set.Pod)
	match := ""
	for _, other := range existing.PodSets {
		if unmatched[other.Name] < set.Count || !maps.Equal(requests, requestsOfSpec(other.Spec)) {
			continue
		}
		if match == "" || strings.Contains(set.Pod.Name, other.Name) {
			match = other.Name
		}
	}
	return match
}

// requestsOfSpec returns nil for a spec that is not valid.
func requestsOfSpec(spec model.EncodedSpec) amount.Map {
	pod, err := workload.New(spec.Decode().OnlyResources())
	if err != nil {
		return nil
	}
	return requestsOf(pod)
}

// isIgnored reports whether Kueue has admitted a pod that requests a resource without giving it a flavor for that resource.
// Kueue's configuration, which Headroom does not read, then excludes the resource from quotas.
func (l *Ledger) isIgnored(resource string) bool {
	if l.ignoredResources == nil {
		l.ignoredResources = l.findIgnoredResources()
	}
	return l.ignoredResources[resource]
}

func (l *Ledger) findIgnoredResources() map[string]bool {
	ignored := map[string]bool{}
	requestsBySpec := map[model.EncodedSpec]amount.Map{}
	for _, w := range slices.Concat(slices.Collect(maps.Values(l.admitted))...) {
		for _, set := range w.PodSets {
			if requestsBySpec[set.Spec] == nil {
				requestsBySpec[set.Spec] = requestsOfSpec(set.Spec)
			}
			flavors, isAdmitted := w.Admission.Flavors[set.Name]
			for name, requested := range requestsBySpec[set.Spec] {
				if isAdmitted && set.Count > 0 && requested > 0 && flavors[name] == "" {
					ignored[name] = true
				}
			}
		}
	}
	return ignored
}

// PodOnNode is a pod that has a node, and for which no Workload is known. Its node's labels tell which flavors it has.
type PodOnNode struct {
	Namespace string
	// Queue names a LocalQueue.
	Queue      string
	Spec       model.EncodedSpec
	NodeLabels map[string]string
}

// AdmissionOf returns the decision that Kueue has made on a running pod, as far as the pod's node tells.
func (l *Ledger) AdmissionOf(pod PodOnNode) Decision {
	decision := Decision{AlreadyAdmitted: true, usage: kueue.Amounts{}, Assignments: make([]Assignment, 1)}
	local := kubeobject.Get[*kueue.LocalQueue](l.objects, pod.Namespace, pod.Queue)
	if local == nil || l.queues[local.ClusterQueue] == nil {
		decision.Doubts = []reason.Doubt{reason.NotEvaluated{Rule: "the flavors of queue " + pod.Queue}}
		return decision
	}
	decision.ClusterQueue = local.ClusterQueue
	requests := requestsOfSpec(pod.Spec)
	for _, group := range l.queues[local.ClusterQueue].queue.ResourceGroups {
		amounts := takeCovered(requests, group, 1)
		flavor := l.flavorOfNode(group, pod.NodeLabels)
		if len(amounts) == 0 || flavor == nil {
			continue
		}
		decision.Assignments[0] = l.withFlavor(decision.Assignments[0], flavor)
		for name, requested := range amounts {
			decision.usage[kueue.FlavorResource{Flavor: flavor.Name, Resource: name}] = requested
		}
	}
	return decision
}

// flavorOfNode returns the first flavor of a resource group whose labels a node has, or nil.
func (l *Ledger) flavorOfNode(group kueue.ResourceGroup, nodeLabels labels.Set) *kueue.ResourceFlavor {
	for _, name := range group.Flavors {
		flavor := kubeobject.Get[*kueue.ResourceFlavor](l.objects, "", name)
		if flavor != nil && labels.SelectorFromValidatedSet(flavor.NodeLabels).Matches(nodeLabels) {
			return flavor
		}
	}
	return nil
}

// CountHeld takes the quota that a held pod will need, and which Kueue does not know of yet.
func (l *Ledger) CountHeld(pod PodOnNode) {
	admission := l.AdmissionOf(pod)
	l.use(admission.ClusterQueue, admission.usage, 1)
}

// FreeUnlisted gives back the quota of a pod that stops, as far as only its queue's status counts that quota.
func (l *Ledger) FreeUnlisted(pod PodOnNode) {
	admission := l.AdmissionOf(pod)
	statusOnlyUsage := l.statusOnlyUsage[admission.ClusterQueue]
	for key, used := range admission.usage {
		freed := min(used, statusOnlyUsage[key])
		if freed > 0 {
			statusOnlyUsage[key] -= freed
			l.use(admission.ClusterQueue, kueue.Amounts{key: freed}, -1)
		}
	}
}
