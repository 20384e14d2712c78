package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
)

// This file finds what a pod belongs to beyond its own controller.

// parentOf returns the KIND/NAME of the object that made a pod's controller, or "" if the pod's labels do not tell.
func parentOf(pod *corev1.Pod) string {
	if name := pod.Labels["jobset.sigs.k8s.io/jobset-name"]; name != "" {
		return "JobSet/" + name
	}
	if name := pod.Labels["leaderworkerset.sigs.k8s.io/name"]; name != "" {
		return "LeaderWorkerSet/" + name
	}
	return ""
}

// kueueWorkloadOf returns the name of the Workload that a pod names, or "".
func kueueWorkloadOf(pod *corev1.Pod) string {
	return cmp.Or(
		pod.Annotations["kueue.x-k8s.io/workload"],
		pod.Labels["kueue.x-k8s.io/prebuilt-workload-name"],
		pod.Labels["kueue.x-k8s.io/pod-group-name"],
	)
}

func hasKueueGate(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return manifest.IsKueueGate(gate.Name) })
}
