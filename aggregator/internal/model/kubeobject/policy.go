package kubeobject

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Namespace has the labels by which affinity terms select a namespace.
type Namespace struct {
	Meta
	Labels      map[string]string
	Terminating bool
}

// Kind implements Object.
func (*Namespace) Kind() string { return "Namespace" }

// LimitRange gives defaults and bounds to the pods and claims of its namespace. Its items have their own defaults filled in.
type LimitRange struct {
	Meta
	Items []corev1.LimitRangeItem
}

// Kind implements Object.
func (*LimitRange) Kind() string { return "LimitRange" }

// ResourceQuota limits the sum of what its namespace's pods and claims ask for.
type ResourceQuota struct {
	Meta
	Hard corev1.ResourceList
	// Used lacks each resource that the quota controller has yet to count.
	Used corev1.ResourceList
	// Scopes selects the pods that count. A pod must match all of them.
	Scopes []corev1.ScopedResourceSelectorRequirement
	// FromHistory is set on a quota of a past time. History does not keep what was used.
	FromHistory bool
}

// Kind implements Object.
func (*ResourceQuota) Kind() string { return "ResourceQuota" }

// RuntimeClass adds to the requests and rules of the pods that name it.
type RuntimeClass struct {
	Meta
	Overhead     corev1.ResourceList
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
}

// Kind implements Object.
func (*RuntimeClass) Kind() string { return "RuntimeClass" }

// PriorityClass gives pods their priority.
type PriorityClass struct {
	Meta
	Value            int32
	GlobalDefault    bool
	PreemptionPolicy corev1.PreemptionPolicy
}

// Kind implements Object.
func (*PriorityClass) Kind() string { return "PriorityClass" }

// DisruptionBudget is a PodDisruptionBudget.
type DisruptionBudget struct {
	Meta
	Selector labels.Selector
	// Allowed is how many more of the budget's pods may be evicted.
	Allowed int
	// AllowsUnready is set when a pod that is not ready may be evicted without counting against Allowed.
	AllowsUnready bool
}

// Kind implements Object.
func (*DisruptionBudget) Kind() string { return "PodDisruptionBudget" }
