package manifest

import (
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// This file finds the RayCluster that a RayJob or a RayService has created, since its pods carry only the cluster's name.

const rayClusterLabel = "ray.io/cluster"

// generatedClusterName matches the name of an owner, followed by Kubernetes's random suffix of five letters without vowels.
var generatedClusterName = regexp.MustCompile(`^(.+?)(-raycluster)?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// rayClusterOf returns the name of an owner's cluster. inStatus is the name in the owner's status, and may be empty.
// An owner that has no running cluster gets a name that stands for a new one.
func (r *requestReader) rayClusterOf(namespace, owner, inStatus string) string {
	if inStatus != "" {
		return inStatus
	}
	r.needsFleet = true
	if r.rayClusters == nil {
		r.rayClusters = runningRayClusters(r.fleet)
	}
	running := r.rayClusters[namespacedName{namespace: cmp.Or(namespace, corev1.NamespaceDefault), name: owner}]
	return cmp.Or(running, owner+"-xxxxx")
}

// runningRayClusters returns the clusters that have pods and generated names, by their owners.
func runningRayClusters(fleet Fleet) map[namespacedName]string {
	clusters := map[namespacedName]string{}
	if fleet.Pods == nil {
		return clusters
	}
	for pod := range fleet.Pods {
		parts := generatedClusterName.FindStringSubmatch(pod.Labels[rayClusterLabel])
		if parts != nil {
			clusters[namespacedName{namespace: pod.Namespace(), name: parts[1]}] = parts[0]
		}
	}
	return clusters
}
