// Package kueue holds Kueue's objects, with only the fields that decide whether a workload is admitted.
// Each is a kubeobject.Object, and is immutable. Amounts are in the units of package amount.
package kueue

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// LocalQueue is the queue that the workloads of one namespace name.
type LocalQueue struct {
	kubeobject.Meta
	ClusterQueue string
	// StopPolicy is Hold or HoldAndDrain for a queue that admits nothing. Otherwise it is empty.
	StopPolicy string
}

// Kind implements kubeobject.Object.
func (*LocalQueue) Kind() string { return "LocalQueue" }

// ClusterQueue has the quota that the workloads of its LocalQueues share.
type ClusterQueue struct {
	kubeobject.Meta
	// Cohort is empty for a queue that neither borrows nor lends.
	Cohort         string
	ResourceGroups []ResourceGroup
	Quotas         map[FlavorResource]Quota
	// Namespaces selects the namespaces whose workloads the queue admits.
	Namespaces labels.Selector
	// StopPolicy is as in LocalQueue.
	StopPolicy string
	// StrictFIFO is set when a workload that waits keeps all later ones waiting.
	StrictFIFO bool
	// UsageBasedOrder is set when admission fair sharing orders the waiting workloads.
	UsageBasedOrder bool
	Fungibility     Fungibility
	Preemption      Preemption
	AdmissionChecks []AdmissionCheck
	Status          ClusterQueueStatus
}

// Kind implements kubeobject.Object.
func (*ClusterQueue) Kind() string { return "ClusterQueue" }

// WithStatusOf returns the queue as it would be once it had been applied over an older version of itself.
func (q *ClusterQueue) WithStatusOf(old kubeobject.Object) kubeobject.Object {
	applied := *q
	applied.Status = old.(*ClusterQueue).Status
	// Kueue works out again whether the queue is active.
	applied.Status.InactiveBecause = ""
	return &applied
}

// ResourceGroup is some resources that a pod set takes from one flavor. Flavors is in the order in which they are tried.
type ResourceGroup struct {
	Resources []string
	Flavors   []string
}

// FlavorResource is one resource of one flavor.
type FlavorResource struct{ Flavor, Resource string }

// Amounts has an amount for each resource of each flavor.
type Amounts map[FlavorResource]int64

// Quota is what a queue or a cohort has of one resource of one flavor. A limit that is nil is not set.
type Quota struct {
	Nominal        int64
	BorrowingLimit *int64
	LendingLimit   *int64
}

// Fungibility says when the search for a flavor goes on, although the workload could be admitted to the present one.
type Fungibility struct {
	// TryNextBeforeBorrowing is whenCanBorrow: TryNextFlavor.
	TryNextBeforeBorrowing bool
	// PreemptBeforeTryingNext is whenCanPreempt: MayStopSearch.
	PreemptBeforeTryingNext bool
	// PreemptBeforeBorrowing is preference: PreemptionOverBorrowing.
	PreemptBeforeBorrowing bool
}

// Preemption says which admitted workloads a waiting one may evict. A policy that is empty means Never.
type Preemption struct {
	// WithinClusterQueue is LowerPriority or LowerOrNewerEqualPriority.
	WithinClusterQueue string
	// ReclaimWithinCohort is LowerPriority or Any.
	ReclaimWithinCohort string
	// BorrowWithinCohort is LowerPriority.
	BorrowWithinCohort string
}

// AdmissionCheck is a check that a workload with quota must still pass. Flavors is empty if the check is for all flavors.
type AdmissionCheck struct {
	Name    string
	Flavors []string
}

// ClusterQueueStatus is what Kueue has written to a ClusterQueue.
type ClusterQueueStatus struct {
	// Reserved is the quota that workloads have been given.
	Reserved         Amounts
	PendingWorkloads int
	// InactiveBecause is Kueue's message if the queue admits nothing, and is otherwise empty.
	InactiveBecause string
	// FairSharing is set when Kueue reports the queue's share, which it does only with fair sharing turned on.
	FairSharing bool
}

// Cohort lets the queues and cohorts below it borrow each other's unused quota, and its own.
type Cohort struct {
	kubeobject.Meta
	// Parent is empty for the root of a tree of cohorts.
	Parent string
	Quotas map[FlavorResource]Quota
}

// Kind implements kubeobject.Object.
func (*Cohort) Kind() string { return "Cohort" }

// ResourceFlavor is a kind of node.
type ResourceFlavor struct {
	kubeobject.Meta
	// NodeLabels is added to the node selector of the pods that get the flavor, and Tolerations to their tolerations.
	NodeLabels  map[string]string
	Tolerations []corev1.Toleration
	// NodeTaints must be tolerated by a pod that is to get the flavor.
	NodeTaints []corev1.Taint
	// Topology is empty unless the flavor is for topology-aware scheduling.
	Topology string
}

// Kind implements kubeobject.Object.
func (*ResourceFlavor) Kind() string { return "ResourceFlavor" }

// WorkloadPriorityClass gives workloads their priority in a queue.
type WorkloadPriorityClass struct {
	kubeobject.Meta
	Value int32
}

// Kind implements kubeobject.Object.
func (*WorkloadPriorityClass) Kind() string { return "WorkloadPriorityClass" }
