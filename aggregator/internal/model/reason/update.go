package reason

// This file has the reasons of preemption, and of updates to a workload that runs.

// NeedsPreemption means that the pod starts only once the scheduler has evicted some pods from its node.
type NeedsPreemption struct {
	preemption
	Node string
	// Victims has each pod as NAMESPACE/NAME.
	Victims List[string]
	// OverBudget counts the victims whose eviction breaks a disruption budget.
	OverBudget int
}

// SchedulerPrefersRejectingNode means that the scheduler would rather send the pod to a node whose kubelet rejects it.
type SchedulerPrefersRejectingNode struct {
	schedulerDisagrees
	Node string
}

// PreemptionDoesNotHelp warns that the scheduler would evict pods for a pod that the kubelet then rejects.
type PreemptionDoesNotHelp struct {
	warning
	Node    string
	Victims List[string]
	Refusal Refusal
}

// GrantsUnknownAfterStop means that pods of the request reached the node before others stopped, so it is unknown which CPUs are free.
type GrantsUnknownAfterStop struct{ podsInFlight }

// DependsOnStopOrder means that a rollout finishes only if the controller stops the right old pods first.
type DependsOnStopOrder struct{ clusterChoice }

// ReplicasFitOnlyInSomeOrder warns that a pod's rules depend on each other, so that another order may place more replicas.
type ReplicasFitOnlyInSomeOrder struct {
	warning
	Pod string
}

// MayBeReplaced means that the verdict depends on whether a workload's running pods have the request's template.
type MayBeReplaced struct {
	clusterChoice
	Workload string
}

// TemplateMayHaveChanged warns that a workload's running pods have settings that its template lacks, or that their settings are unknown.
type TemplateMayHaveChanged struct {
	warning
	Workload string
}

// JobMayHaveFinishedPods warns that a running Job may need fewer new pods than its parallelism.
type JobMayHaveFinishedPods struct {
	warning
	Workload string
}

// FitsOnceOthersStop warns that a pod has room only if another workload of the request stops the right pods in time.
type FitsOnceOthersStop struct {
	warning
	Pod string
}

// UpdateWaitsForPod means that a controller goes on with an update only once one of its pods is ready or has been deleted.
type UpdateWaitsForPod struct {
	clusterChoice
	Workload, Pod string
}

// UpdateIsBlocked warns of the same, also where the answer has no placement to doubt.
type UpdateIsBlocked struct {
	warning
	Workload, Pod string
}
