package manifest

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file recognises what a cluster adds to a pod. A template that lacks such a setting has not changed.

// addedKeys are labels that controllers give their pods.
var addedKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, "pod-template-generation"}

// addedKeyPrefixes begin the labels and annotations that Kubernetes, its controllers and the common network plugins give pods.
var addedKeyPrefixes = []string{
	"kubernetes.io/", "apps.kubernetes.io/", "statefulset.kubernetes.io/", "topology.kubernetes.io/", "kubectl.kubernetes.io/restartedAt",
	"batch.kubernetes.io/", leaderWorkerPrefix, jobSetPrefix, kueueGroup + "/",
	"cni.projectcalico.org/", "k8s.v1.cni.cncf.io/network-status", "k8s.ovn.org/", "openshift.io/",
}

func isAddedKey(key string) bool {
	return slices.Contains(addedKeys, key) || slices.ContainsFunc(addedKeyPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func never(string) bool { return false }

func isTokenVolume(name string) bool { return strings.HasPrefix(name, "kube-api-access-") }

func isClaimOfOrdinal(volume *corev1.Volume, pod string) bool {
	return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == volume.Name+"-"+pod
}
