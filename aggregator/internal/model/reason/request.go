package reason

import "time"

// This file has the causes and doubts that come from a request as a whole, or from the age of what is known.

// NoNodeHasResource means that no node of the fleet lists the refusal's resource.
type NoNodeHasResource struct {
	nodeTotals
	// Similar is a resource of the fleet whose name is close, or is empty.
	Similar string
}

// HeldElsewhere means that a hold keeps the pod's place on another node.
type HeldElsewhere struct {
	exhausted
	Hold string
	// Node is empty if the pod could take places on several nodes.
	Node string
}

// NotChosenForPodGroup means that the extender has chosen another node for a member of a PodGroup.
type NotChosenForPodGroup struct{ exhausted }

// UnmodelledFeature means that a pod or a claim uses a feature that has no model.
type UnmodelledFeature struct {
	notModelled
	Feature string
}

// NotEvaluated means that a manifest has a hard rule that Headroom does not evaluate.
type NotEvaluated struct {
	ruleNotEvaluated
	Rule string
}

// ContainerRequestsUnknown means that only the sum of the containers' requests is known.
type ContainerRequestsUnknown struct{ ruleNotEvaluated }

// WorkloadNotRead means that the files have a workload that could not be read, whose pods need room too.
type WorkloadNotRead struct {
	workloadSkipped
	Workload string
}

// DependsOnHoldOrder means that the kubelet may refuse the pod if a hold's pods reach it in another order.
type DependsOnHoldOrder struct{ podsInFlight }

// ExporterSilent means that the node's report is stale.
type ExporterSilent struct {
	staleReport
	Since time.Time
	// Refusal is zero if the node's last report has room for the pod.
	Refusal Refusal
}

// WatchLost means that the cluster's objects may be out of date.
type WatchLost struct {
	staleReport
	// Err must be comparable.
	Err error
}

// ConflictsWithHeldPod means that required anti-affinity keeps the pod away from a pod that a hold keeps room for.
type ConflictsWithHeldPod struct{}

// RefusalKind implements Cause.
func (ConflictsWithHeldPod) RefusalKind() RefusalKind { return RefusedPodAntiAffinity }
