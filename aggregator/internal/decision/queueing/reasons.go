package queueing

import "github.com/headroom/headroom/aggregator/internal/model/reason"

// A reason embeds one of these types to say of which kind it is.
type (
	queueRefusal  struct{}
	notEvaluated  struct{}
	preemption    struct{}
	clusterChoice struct{}
)

func (queueRefusal) RefusalKind() reason.RefusalKind { return reason.RefusedQuota }
func (notEvaluated) DoubtKind() reason.DoubtKind     { return reason.DoubtRuleNotEvaluated }
func (preemption) DoubtKind() reason.DoubtKind       { return reason.DoubtPreemption }
func (clusterChoice) DoubtKind() reason.DoubtKind    { return reason.DoubtClusterChoice }

// QuotaShort means that no flavor that suits the pods has enough quota left.
type QuotaShort struct {
	queueRefusal
	ClusterQueue string
	// Shortages has one entry for each flavor that suits the pods.
	Shortages reason.List[Shortage]
}

// Shortage is a resource of which a flavor has too little quota left.
type Shortage struct {
	Flavor, Resource string
	// Need includes the workload's earlier pod sets, and Available includes what can be borrowed.
	// Most is what would be available if no workload used any quota.
	Need, Available, Most int64
}

// BehindEarlierWorkload means that a StrictFIFO queue has a workload that comes first, and that waits.
type BehindEarlierWorkload struct {
	queueRefusal
	ClusterQueue string
	// Workload is NAMESPACE/NAME. It is empty for an earlier workload of the same request.
	Workload string
}

// QueueStopped means that a LocalQueue or a ClusterQueue has a stop policy.
type QueueStopped struct {
	queueRefusal
	Kind, Name, Policy string
}

// QueueInactive means that Kueue reports a ClusterQueue as not active.
type QueueInactive struct {
	queueRefusal
	ClusterQueue, Message string
}

// CohortCycle means that a ClusterQueue's cohort is its own ancestor, or has an ancestor that is.
type CohortCycle struct {
	queueRefusal
	ClusterQueue string
}

// WorkloadDeactivated means that the workload's own object has spec.active set to false.
type WorkloadDeactivated struct {
	queueRefusal
	Workload string
}

// NamespaceNotSelected means that a ClusterQueue's namespaceSelector leaves out the workload's namespace.
type NamespaceNotSelected struct {
	queueRefusal
	ClusterQueue, Namespace string
}

// ResourceNotCovered means that the pods request a resource for which a ClusterQueue has no quota.
type ResourceNotCovered struct {
	queueRefusal
	ClusterQueue, Resource string
}

// NoFlavorSuits means that the pods can use none of the flavors of a resource group.
type NoFlavorSuits struct {
	queueRefusal
	ClusterQueue string
	Mismatches   reason.List[Mismatch]
}

// Mismatch says why the pods cannot use a flavor.
type Mismatch struct {
	Flavor string
	Kind   MismatchKind
	// Name is the taint's key for UntoleratedTaint, and the level for LevelMissing.
	Name string
}

// MismatchKind is a reason why a flavor does not suit a pod. The zero value means that the flavor does suit.
type MismatchKind int

// These are the kinds of mismatch.
const (
	UntoleratedTaint MismatchKind = iota + 1
	LabelsNotSelected
	NotTopologyAware
	OnlyTopologyAware
	LevelMissing
)

// NeedsOneTopologyFlavor means that a pod set that Kueue must place gets no topology-aware flavor, or gets several.
type NeedsOneTopologyFlavor struct {
	queueRefusal
	ClusterQueue string
}

// MayPreempt means that the outcome depends on whether Kueue preempts other workloads.
type MayPreempt struct {
	preemption
	ClusterQueue string
	// Shortage is zero if it is room on the nodes that preemption may free, and not quota.
	Shortage Shortage
}

// AdmissionCheckPending means that the workload starts only once an admission check has passed.
type AdmissionCheckPending struct {
	notEvaluated
	Check string
}

// OthersMayComeFirst means that waiting workloads may be given the quota first, or may keep this workload waiting.
type OthersMayComeFirst struct {
	clusterChoice
	// ClusterQueue is the queue in which they wait.
	ClusterQueue string
	FairSharing  bool
}

// FlavorDependsOnVersion means that versions of Kueue disagree on whether a flavor suits the pods.
// The pods select on a node label that the flavor lacks, and that another flavor of its resource group has.
type FlavorDependsOnVersion struct {
	clusterChoice
	ClusterQueue string
}
