package manifest

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file lays a workload's own settings over those of its runtime.

// mergeInto copies entries into a map, which may be nil, and returns the map.
func mergeInto[M ~map[K]V, K comparable, V any](into, entries M) M {
	if into == nil {
		return maps.Clone(entries)
	}
	maps.Copy(into, entries)
	return into
}

// overrideResources replaces the amounts that overrides has, and keeps the others.
func overrideResources(resources *corev1.ResourceRequirements, overrides corev1.ResourceRequirements) {
	resources.Requests = mergeInto(resources.Requests, overrides.Requests)
	resources.Limits = mergeInto(resources.Limits, overrides.Limits)
	resources.Claims = overrideByName(resources.Claims, overrides.Claims, func(claim corev1.ResourceClaim) string { return claim.Name })
}

// overrideScheduling applies the fields of overrides that decide where a pod can run, other than its containers.
func overrideScheduling(pod, overrides *corev1.PodSpec) {
	pod.NodeSelector = mergeInto(pod.NodeSelector, overrides.NodeSelector)
	pod.SchedulerName = cmp.Or(overrides.SchedulerName, pod.SchedulerName)
	pod.SecurityContext = cmp.Or(overrides.SecurityContext, pod.SecurityContext)
	if overrides.Tolerations != nil {
		pod.Tolerations = overrides.Tolerations
	}
	if overrides.Affinity != nil {
		given := cmp.Or(pod.Affinity, &corev1.Affinity{})
		pod.Affinity = &corev1.Affinity{
			NodeAffinity:    cmp.Or(overrides.Affinity.NodeAffinity, given.NodeAffinity),
			PodAffinity:     cmp.Or(overrides.Affinity.PodAffinity, given.PodAffinity),
			PodAntiAffinity: cmp.Or(overrides.Affinity.PodAntiAffinity, given.PodAntiAffinity),
		}
	}
	pod.Volumes = overrideByName(pod.Volumes, overrides.Volumes, func(volume corev1.Volume) string { return volume.Name })
	pod.ResourceClaims = overrideByName(pod.ResourceClaims, overrides.ResourceClaims, func(claim corev1.PodResourceClaim) string { return claim.Name })
	pod.SchedulingGates = overrideByName(pod.SchedulingGates, overrides.SchedulingGates, func(gate corev1.PodSchedulingGate) string { return gate.Name })
}

// overrideByName returns the items whose names no override has, followed by the overrides.
func overrideByName[T any](items, overrides []T, nameOf func(T) string) []T {
	if len(overrides) == 0 {
		return items
	}
	names := sets.New[string]()
	for _, override := range overrides {
		names.Insert(nameOf(override))
	}
	kept := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return names.Has(nameOf(item)) })
	return append(kept, overrides...)
}
