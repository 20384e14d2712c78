package kube

import (
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// coschedulingLabel names the PodGroup of a pod for the coscheduling plugin.
const coschedulingLabel = "scheduling.x-k8s.io/pod-group"

func schedulingOf(pod *corev1.Pod) cluster.Scheduling {
	return cluster.Scheduling{
		Priority:      helpers.PodPriority(pod),
		NominatedNode: pod.Status.NominatedNodeName,
		InPodGroup:    pod.Spec.SchedulingGroup != nil || pod.Labels[coschedulingLabel] != "",
	}
}
