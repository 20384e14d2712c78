package kube

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// This file finds the gang of a running pod, from the labels and annotations that controllers and schedulers give it.

// podGroupLabels name a pod's group for the coscheduling plugin, for Kueue and for Sakkara.
var podGroupLabels = []string{coschedulingLabel, "kueue.x-k8s.io/pod-group-name", "sakkara.group.name"}

// gangOwnerKinds are the controllers whose pods all work on one computation.
var gangOwnerKinds = []string{"PyTorchJob", "TFJob", "XGBoostJob", "JAXJob", "PaddleJob", "MPIJob", "RayCluster"}

// gangOf returns the KIND/NAME that a pod shares with the other pods of its gang, or "" for a pod outside a gang.
func gangOf(pod *corev1.Pod) string {
	if name := pod.Labels["leaderworkerset.sigs.k8s.io/name"]; name != "" {
		return "LeaderWorkerSet/" + name + "-" + pod.Labels["leaderworkerset.sigs.k8s.io/group-index"]
	}
	if parent := parentOf(pod); parent != "" {
		return parent
	}
	owner := ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{})
	if group := podGroupOf(pod, owner.Kind); group != "" {
		return "PodGroup/" + group
	}
	// An MPIJob's launcher belongs to a Job, and only its labels name the MPIJob.
	if pod.Labels["training.kubeflow.org/operator-name"] == "mpi-operator" {
		return "MPIJob/" + pod.Labels["training.kubeflow.org/job-name"]
	}
	isGangJob := owner.Kind == "Job" && worksWithItsPeers(pod)
	if isGangJob || slices.Contains(gangOwnerKinds, owner.Kind) {
		return owner.Kind + "/" + owner.Name
	}
	return ""
}

// podGroupOf returns the name of the group that a scheduler starts all at once, or "".
func podGroupOf(pod *corev1.Pod, ownerKind string) string {
	if pod.Spec.SchedulingGroup != nil {
		return ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")
	}
	for _, label := range podGroupLabels {
		if name := pod.Labels[label]; name != "" {
			return name
		}
	}
	// Volcano and KAI also put the independent replicas of a Deployment in a group.
	isReplica := ownerKind == "ReplicaSet" && pod.Annotations["scheduling.volcano.sh/group-min-member"] == ""
	if isReplica {
		return ""
	}
	return cmp.Or(
		pod.Annotations["scheduling.k8s.io/group-name"],
		pod.Annotations["scheduling.volcano.sh/group-name"],
		pod.Annotations["pod-group-name"],
	)
}

// worksWithItsPeers reports whether a Job's pod shows that it talks to the Job's other pods.
// It does so by having a rank and a DNS name, or by asking Kueue to keep the pods close together.
func worksWithItsPeers(pod *corev1.Pod) bool {
	_, hasRank := pod.Annotations[batchv1.JobCompletionIndexAnnotation]
	if hasRank && pod.Spec.Subdomain != "" {
		return true
	}
	topology := cmp.Or(pod.Annotations["kueue.x-k8s.io/podset-required-topology"], pod.Annotations["kueue.x-k8s.io/podset-preferred-topology"])
	return topology != ""
}
