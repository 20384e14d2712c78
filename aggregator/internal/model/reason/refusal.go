package reason

// Refusal is why a node does not take a pod. The zero value is no refusal.
type Refusal struct {
	Cause Cause
	// KubeletReason is the reason that the kubelet would put in the pod's status. It is empty for a rule that the kubelet
	// does not have.
	KubeletReason string
	// Resource is empty when no one amount is short.
	Resource   string
	Need, Have int64
	// Permanent is set when the node would refuse the pod even if all of the node's pods ended.
	Permanent bool
}

// Cause is what a node has against a pod.
type Cause interface {
	RefusalKind() RefusalKind
}

// NodeSpecific is a Cause with fields that differ from node to node, such as the pod that is in the way.
type NodeSpecific interface {
	// WithoutNodeDetails returns the cause with those fields cleared, so that nodes can be counted by it.
	WithoutNodeDetails() Cause
}

// RefusalKind is a group of causes. The API's RejectionCause has the same numbers, and describes each value.
type RefusalKind int

// These are the kinds of refusal.
const (
	RefusedNodeTotals RefusalKind = iota + 1
	RefusedNUMAFragmented
	RefusedNUMAMismatch
	RefusedPartialCores
	RefusedExhausted
	RefusedMemoryPinning
	RefusedAlignmentDemand
	RefusedNodeSelector
	RefusedTaint
	RefusedHostPort
	RefusedCordoned
	RefusedNotReady
	RefusedUnknownNode
	RefusedNoKubelet
	RefusedClassExhausted
	RefusedDeviceConstraint
	RefusedClaimElsewhere
	RefusedAdmission
	RefusedQuota
	RefusedObjectMissing
	RefusedPodAffinity
	RefusedPodAntiAffinity
	RefusedTopologySpread
	RefusedVolume
)

// DependsOnLayout reports whether the refusal depends on where other pods' resources lie, and not only on how many those are.
func (r Refusal) DependsOnLayout() bool {
	switch r.Cause.RefusalKind() {
	case RefusedNUMAFragmented, RefusedNUMAMismatch, RefusedMemoryPinning, RefusedAlignmentDemand:
		return true
	}
	return false
}

// A reason embeds one of these types to say of which kind it is.
type (
	nodeTotals         struct{}
	numaFragmented     struct{}
	numaMismatch       struct{}
	partialCores       struct{}
	exhausted          struct{}
	memoryPinning      struct{}
	alignmentDemand    struct{}
	classExhausted     struct{}
	deviceConstraint   struct{}
	claimElsewhere     struct{}
	admission          struct{}
	objectDoesNotExist struct{}
)

func (nodeTotals) RefusalKind() RefusalKind         { return RefusedNodeTotals }
func (numaFragmented) RefusalKind() RefusalKind     { return RefusedNUMAFragmented }
func (numaMismatch) RefusalKind() RefusalKind       { return RefusedNUMAMismatch }
func (partialCores) RefusalKind() RefusalKind       { return RefusedPartialCores }
func (exhausted) RefusalKind() RefusalKind          { return RefusedExhausted }
func (memoryPinning) RefusalKind() RefusalKind      { return RefusedMemoryPinning }
func (alignmentDemand) RefusalKind() RefusalKind    { return RefusedAlignmentDemand }
func (classExhausted) RefusalKind() RefusalKind     { return RefusedClassExhausted }
func (deviceConstraint) RefusalKind() RefusalKind   { return RefusedDeviceConstraint }
func (claimElsewhere) RefusalKind() RefusalKind     { return RefusedClaimElsewhere }
func (admission) RefusalKind() RefusalKind          { return RefusedAdmission }
func (objectDoesNotExist) RefusalKind() RefusalKind { return RefusedObjectMissing }
