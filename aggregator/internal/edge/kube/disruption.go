package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file reads what a pod says about the harm of evicting it.

const (
	safeToEvictAnnotation        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumesAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// karpenterAnnotations has Karpenter's annotation against eviction, and then its former name.
var karpenterAnnotations = []string{"karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"}

func disruptionOf(pod *corev1.Pod) model.Disruption {
	disruption := model.Disruption{
		ProtectedBy:          karpenterProtection(pod.Annotations),
		Gang:                 gangOf(pod),
		NotStarted:           pod.Status.Phase == corev1.PodPending,
		WaitsForNodeDeletion: waitsForNodeDeletion(pod),
		Known:                true,
	}
	if pod.Annotations[safeToEvictAnnotation] == "false" {
		disruption.ProtectedBy = safeToEvictAnnotation + "=false"
	}
	disruption.LocalVolumes, disruption.HasLocalData = localVolumesOf(pod)
	return disruption
}

// karpenterProtection returns the annotation by which a pod or a node asks Karpenter to leave it alone, or "".
// The value may be a duration after which the protection ends. Such a pod counts as protected for as long as it runs.
func karpenterProtection(annotations map[string]string) string {
	for _, key := range karpenterAnnotations {
		value := annotations[key]
		if value != "" && value != "false" {
			return key + "=" + value
		}
	}
	return ""
}

// localVolumesOf names the volumes whose data stays behind when a pod leaves its node, and reports whether that data matters.
// As for the cluster autoscaler, it does not matter in memory, or if an annotation says so.
func localVolumesOf(pod *corev1.Pod) (names string, hasData bool) {
	var local []string
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		isWritableHostPath := volume.HostPath != nil && !isOnlyRead(pod, volume.Name)
		if volume.EmptyDir == nil && !isWritableHostPath {
			continue
		}
		local = append(local, volume.Name)
		onDisk := isWritableHostPath || volume.EmptyDir.Medium == corev1.StorageMediumDefault
		if onDisk && !isSafeToLose(pod, volume.Name) {
			hasData = true
		}
	}
	return strings.Join(local, ", "), hasData
}

func isSafeToLose(pod *corev1.Pod, volume string) bool {
	if pod.Annotations[safeToEvictAnnotation] == "true" {
		return true
	}
	for name := range strings.SplitSeq(pod.Annotations[safeToEvictVolumesAnnotation], ",") {
		if strings.TrimSpace(name) == volume {
			return true
		}
	}
	return false
}

// isOnlyRead reports whether a volume is mounted, and is read-only wherever it is mounted.
func isOnlyRead(pod *corev1.Pod, volume string) bool {
	isMounted := false
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.Name != volume {
				continue
			}
			if !mount.ReadOnly {
				return false
			}
			isMounted = true
		}
	}
	return isMounted
}

// waitsForNodeDeletion reports whether a pod on an unreachable node gets no replacement. A StatefulSet waits until the
// old pod is gone, which no kubelet confirms. A pod that tolerates the node's taint without a time limit is never evicted.
func waitsForNodeDeletion(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && owner.Kind == "StatefulSet" {
		return true
	}
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		matchesKey := t.Key == "" || t.Key == corev1.TaintNodeUnreachable
		matchesEffect := t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute
		return matchesKey && matchesEffect && t.TolerationSeconds == nil
	})
}
