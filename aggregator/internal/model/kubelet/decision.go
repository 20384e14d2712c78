// Package kubelet predicts whether one node's kubelet admits a pod, and with which CPUs, memory and devices.
//
// New turns a Description into a Node. PossibleStates is every state that the node's resource managers may be in. There is
// more than one state once the kubelet has picked devices at random, while pods are starting or ending, or when a fact
// about the node is unknown. Admit tries a pod in each state. The pod fits if all states admit it, does not fit if none
// does, and otherwise may fail.
//
// The subpackages model the kubelet's resource managers, one each.
package kubelet

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// The reasons that the kubelet puts in the status of a pod that it rejects.
const (
	ReasonTopology     = "TopologyAffinityError"
	reasonSMT          = "SMTAlignmentError"
	reasonUnexpected   = "UnexpectedAdmissionError"
	reasonEmptyPodPool = "EmptyPodSharedPoolError"
	reasonOutOf        = "OutOf"
)

// Decision is what a node would do with a pod.
type Decision struct {
	Verdict reason.Verdict
	// Grants holds a Grant for each container, from one outcome that admits the pod. It is nil when no outcome admits
	// the pod, or when none can be predicted.
	Grants []Grant
	// Varies is set when other outcomes grant other CPUs or NUMA nodes.
	Varies bool
	// Refusals holds one Refusal for each reason that the kubelet could give.
	Refusals []reason.Refusal
	// Doubts lists the reasons why the verdict is MAY_FAIL.
	Doubts []reason.Doubt
	// Steps explains the decision, if Options.Explain was set.
	Steps []reason.Step
	// Next is the node with the pod admitted. It covers every outcome only if Options.MorePodsFollow was set.
	Next PossibleStates
}

func noFit(refusals []reason.Refusal, steps []reason.Step) Decision {
	return Decision{Verdict: reason.NoFit, Refusals: refusals, Steps: steps}
}

// Grant is what one container gets.
type Grant struct {
	Container   string
	CPUs        cpuset.Set
	Memory      []memory.Request
	MemoryNodes numa.Mask
	Devices     []DeviceGrant
	// Nodes is the NUMA nodes of the container's CPUs, memory and devices together.
	Nodes numa.Mask
	// Span is the most NUMA nodes that the container needs in any outcome, and is at least 1. CPUs that could be
	// exclusive, but that this node leaves shared, span all NUMA nodes.
	Span int
}

// DeviceGrant is the slots that a container gets of one resource.
type DeviceGrant struct {
	Resource string
	Slots    []device.Slot
}
