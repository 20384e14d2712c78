// Package kube brings Kubernetes Nodes and Pods into the fleet, from a watch
// on the API server or from files.
package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/manifest"
	"github.com/headroom/headroom/aggregator/internal/network"
	"github.com/headroom/headroom/aggregator/internal/workload"
)

func nodeObject(node *corev1.Node) *fleet.Object {
	allocatable := node.Status.Allocatable
	if allocatable == nil {
		allocatable = node.Status.Capacity // As the API server defaults it.
	}
	object := &fleet.Object{
		Labels: node.Labels, Taints: node.Spec.Taints, Cordoned: node.Spec.Unschedulable,
		Allocatable: workload.Amounts(allocatable), KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		Switches: node.Annotations[network.SwitchesAnnotation],
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			object.NotReady = condition.Status != corev1.ConditionTrue
		}
	}
	return object
}

func podName(pod *corev1.Pod) string { return cmp.Or(pod.Namespace, "default") + "/" + pod.Name }

// residentPod returns nil for a pod that takes no room on any node.
func residentPod(pod *corev1.Pod) *fleet.Pod {
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	shape := workload.Shape(pod)
	return &fleet.Pod{
		Name: podName(pod),
		// The kubelet knows a static pod by the hash that its mirror carries.
		UID:      cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID)),
		Requests: shape.Requests(), HostPorts: workload.HostPorts(manifest.PodSpec(pod)), Shape: shape,
		Pending: pod.Status.Phase == corev1.PodPending,
	}
}
