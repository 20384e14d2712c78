package rules

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const (
	classInfix      = ".storageclass.storage.k8s.io/"
	deviceClassName = ".deviceclass.resource.k8s.io/devices"
)

// workloadCounts has the name under which a quota counts each kind of workload.
var workloadCounts = map[string]corev1.ResourceName{
	"Deployment":  "count/deployments.apps",
	"ReplicaSet":  "count/replicasets.apps",
	"StatefulSet": "count/statefulsets.apps",
	"DaemonSet":   "count/daemonsets.apps",
	"Job":         "count/jobs.batch",
}

// usage is amounts under the names that quotas have for them. CPU is in thousandths.
type usage map[corev1.ResourceName]int64

// unitOf returns the resource whose units a quota's name is counted in.
func unitOf(name corev1.ResourceName) string {
	text := string(name)
	if strings.HasSuffix(text, string(corev1.ResourceRequestsStorage)) {
		return amount.Storage
	}
	text = strings.TrimPrefix(strings.TrimPrefix(text, "requests."), "limits.")
	if amount.IsNative(text) || text == amount.Storage {
		return text
	}
	return amount.Pods
}

// podUsage returns what one pod takes of a quota.
func podUsage(pod *workload.PodSet) usage {
	used := usage{corev1.ResourcePods: 1, "count/pods": 1}
	requests, limits := pod.Totals()
	for name, quantity := range requests {
		n := amount.Of(unitOf(name), quantity)
		used["requests."+name] = n
		if !amount.IsExtended(string(name)) {
			used[name] = n
		}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		used["limits."+name] = amount.Of(string(name), limits[name])
	}
	return used
}

// claimUsage returns what one PersistentVolumeClaim takes of a quota.
func claimUsage(request *kubeobject.VolumeRequest, objects *kubeobject.Store) usage {
	used := usage{
		corev1.ResourcePersistentVolumeClaims: 1,
		"count/persistentvolumeclaims":        1,
		corev1.ResourceRequestsStorage:        request.Bytes,
	}
	if class := classNameOf(request, objects); class != "" {
		prefix := corev1.ResourceName(class + classInfix)
		used[prefix+corev1.ResourcePersistentVolumeClaims] = 1
		used[prefix+corev1.ResourceRequestsStorage] = request.Bytes
	}
	return used
}

// inScopes reports whether a pod matches all of a quota's scopes.
func inScopes(pod *workload.PodSet, scopes []corev1.ScopedResourceSelectorRequirement) bool {
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(pod, scope) })
}

func inScope(pod *workload.PodSet, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.HasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !pod.Spec.HasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return hasPriorityClass(pod.Spec.PriorityClass, scope)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(slices.Concat(pod.Spec.Affinity, pod.Spec.AntiAffinity), func(term model.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	}
	return false
}

// isBestEffort reports whether a pod has no request and no limit for CPU or memory. Its overhead does not count.
func isBestEffort(pod *workload.PodSet) bool {
	requests, limits := pod.TotalsWithoutOverhead()
	return requests.Cpu().IsZero() && requests.Memory().IsZero() && limits.Cpu().IsZero() && limits.Memory().IsZero()
}

func hasPriorityClass(class string, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return class != "" && slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return class == "" || !slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	}
	return class != ""
}

// missingAmount returns a container that lacks a request or a limit for CPU or memory that a quota counts, and the quota's name for it.
// A pod with pod-level resources needs none.
func missingAmount(pod *workload.PodSet, quota *kubeobject.ResourceQuota) (container string, name corev1.ResourceName) {
	if len(pod.Spec.Requests)+len(pod.Spec.Limits) > 0 {
		return "", ""
	}
	for _, name := range slices.Sorted(maps.Keys(quota.Hard)) {
		unit := corev1.ResourceName(unitOf(name))
		if unit != corev1.ResourceCPU && unit != corev1.ResourceMemory {
			continue
		}
		for _, c := range pod.Containers {
			amounts := c.Resources.Requests
			if strings.HasPrefix(string(name), "limits.") {
				amounts = c.Resources.Limits
			}
			if _, has := amounts[unit]; !has {
				return c.Name, name
			}
		}
	}
	return "", ""
}

// podSetsBySpec builds the pod set of a running pod once for each spec.
type podSetsBySpec map[model.EncodedSpec]*workload.PodSet

// of returns nil for a pod whose spec is not known.
func (sets podSetsBySpec) of(pod *model.Pod) *workload.PodSet {
	if pod.Shape == nil {
		return nil
	}
	if _, known := sets[pod.Spec]; !known {
		sets[pod.Spec], _ = workload.New(pod.Spec.Decode()) // The API server has accepted the spec.
	}
	return sets[pod.Spec]
}
