package samplefleet

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file says who owns the sample's pods, how important they are, and what protects them.

const appLabel = "app"

// priorities has the sample's PriorityClasses. A pod without a class has priority 0.
var priorities = map[string]int32{"training": 100, "serving": 1000}

// podPolicy is how the pods of one job are run.
type podPolicy struct {
	apiVersion, kind string
	// podsPerOwner is how many pods one owner has. It is 0 if all of the job's pods have the same owner.
	podsPerOwner  int
	priorityClass string
	// Every protectEvery-th pod has the annotation protection, and every unownedEvery-th has no controller. 0 means none.
	protection                 map[string]string
	protectEvery, unownedEvery int
	hasScratchVolume           bool
}

var podPolicies = map[string]podPolicy{
	"pretrain": {apiVersion: "kubeflow.org/v1", kind: "PyTorchJob", podsPerOwner: 4, priorityClass: "training"},
	"train":    {apiVersion: "kubeflow.org/v1", kind: "PyTorchJob", podsPerOwner: 2},
	"finetune": {
		apiVersion:   "batch/v1",
		kind:         "Job",
		podsPerOwner: 1,
		protection:   map[string]string{"karpenter.sh/do-not-disrupt": "true"},
		protectEvery: 8,
	},
	"lab": {
		apiVersion:   "apps/v1",
		kind:         "StatefulSet",
		podsPerOwner: 1,
		protection:   map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
		protectEvery: 7,
		unownedEvery: 5,
	},
	"detect":   {apiVersion: "apps/v1", kind: "ReplicaSet"},
	"rank":     {apiVersion: "apps/v1", kind: "ReplicaSet", priorityClass: "serving"},
	"embed":    {apiVersion: "apps/v1", kind: "ReplicaSet", priorityClass: "serving"},
	"router":   {apiVersion: "apps/v1", kind: "ReplicaSet", priorityClass: "serving"},
	"build":    {apiVersion: "batch/v1", kind: "Job", podsPerOwner: 1, hasScratchVolume: true},
	"postgres": {apiVersion: "apps/v1", kind: "StatefulSet", priorityClass: "serving"},
	"cache":    {apiVersion: "apps/v1", kind: "StatefulSet"},
}

// policyOf returns the policy of a job. Unless podPolicies says otherwise, each pod is a Job of its own.
func policyOf(job string) podPolicy {
	policy, found := podPolicies[job]
	if !found {
		return podPolicy{apiVersion: "batch/v1", kind: "Job", podsPerOwner: 1}
	}
	return policy
}

// apply gives a pod its owner, its priority and its protection. number is the pod's position among its job's pods, from 0.
func (p podPolicy) apply(pod *corev1.Pod, job string, number int) {
	isEvery := func(nth int) bool { return nth > 0 && (number+1)%nth == 0 }
	pod.Spec.PriorityClassName = p.priorityClass
	pod.Spec.Priority = new(priorities[p.priorityClass])
	if isEvery(p.protectEvery) {
		pod.Annotations = p.protection
	}
	if p.hasScratchVolume {
		pod.Spec.Volumes = []corev1.Volume{{Name: "workspace", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	if isEvery(p.unownedEvery) {
		return
	}
	owner := job
	if p.podsPerOwner > 0 {
		owner = fmt.Sprint(job, "-", 1+number/p.podsPerOwner)
	}
	if p.kind == "ReplicaSet" {
		// A ReplicaSet whose name ends in its pods' hash belongs to a Deployment.
		const hash = "7d9c5b"
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
		owner += "-" + hash
	}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: p.apiVersion, Kind: p.kind, Name: owner, Controller: new(true)}}
}

func priorityClasses() []any {
	var classes []any
	for _, name := range slices.Sorted(maps.Keys(priorities)) {
		classes = append(classes, &schedulingv1.PriorityClass{
			TypeMeta:   metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Value:      priorities[name],
		})
	}
	return classes
}

// budgets returns the disruption budgets of jobs that have so many pods. The database's budget allows no eviction.
func budgets(pods map[string]int) []any {
	budget := func(namespace, job string, maxUnavailable int) any {
		return &policyv1.PodDisruptionBudget{
			TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: job},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: job}},
				MaxUnavailable: new(intstr.FromInt(maxUnavailable)),
			},
			Status: policyv1.PodDisruptionBudgetStatus{
				DisruptionsAllowed: int32(maxUnavailable),
				ExpectedPods:       int32(pods[job]),
				CurrentHealthy:     int32(pods[job]),
				DesiredHealthy:     int32(pods[job] - maxUnavailable),
			},
		}
	}
	return []any{
		budget("serving", "rank", pods["rank"]/4),
		budget("serving", "embed", pods["embed"]/4),
		budget("network", "router", pods["router"]/5),
		budget("data", "postgres", 0),
	}
}
