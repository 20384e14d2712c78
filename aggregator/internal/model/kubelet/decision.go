// Package kubelet predicts whether one node's kubelet admits a pod, and with which CPUs, memory and devices.
//
// New turns a snapshot into a Node. PossibleStates is every state that the node's resource managers may be in. There is
// more than one state once the kubelet has picked devices at random, while pods are starting or ending, or when a fact
// about the node is unknown. Admit tries a pod in each state. The pod fits if all states admit it, does not fit if none
// does, and otherwise may fail.
//
// The subpackages model the kubelet's resource managers, one each.
package kubelet

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The reasons that the kubelet puts in the status of a pod that it rejects.
const (
	ReasonTopology   = "TopologyAffinityError"
	reasonSMT        = "SMTAlignmentError"
	reasonUnexpected = "UnexpectedAdmissionError"
	reasonOutOf      = "OutOf"
)

// Decision is what a node would do with a pod.
type Decision struct {
	Verdict headroomv1.Verdict
	// Grants holds a Grant for each container, from one outcome that admits the pod. It is nil when no outcome admits
	// the pod, or when none can be predicted.
	Grants []Grant
	// Varies is set when other outcomes grant other CPUs or NUMA nodes.
	Varies bool
	// Refusals holds one Refusal for each reason that the kubelet could give.
	Refusals []Refusal
	// Doubts lists the reasons why the verdict is MAY_FAIL.
	Doubts []Doubt
	// Steps explains the decision in sentences, if Options.Explain was set.
	Steps []string
	// Next is the node with the pod admitted. It covers every outcome only if Options.MorePodsFollow was set.
	Next PossibleStates
}

func noFit(refusals []Refusal, steps []string) Decision {
	return Decision{Verdict: headroomv1.Verdict_VERDICT_NO_FIT, Refusals: refusals, Steps: steps}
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

// These are short names for the causes of doubt that the package uses most.
const (
	stateUnknown  = headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN
	policyUnknown = headroomv1.DoubtCause_DOUBT_CAUSE_POLICY_UNKNOWN
	notModelled   = headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED
	inFlight      = headroomv1.DoubtCause_DOUBT_CAUSE_PODS_IN_FLIGHT
)

// Doubt is one reason why a pod may fail.
type Doubt struct {
	Cause   headroomv1.DoubtCause
	Message string
}

// Unknown returns a doubt that is caused by an unknown state.
func Unknown(message string) Doubt { return Doubt{stateUnknown, message} }

func doubt(cause headroomv1.DoubtCause, format string, args ...any) Doubt {
	return Doubt{cause, fmt.Sprintf(format, args...)}
}

// Refusal is why a node does not take a pod.
type Refusal struct {
	Cause headroomv1.RejectionCause
	// Reason is the reason that the kubelet would put in the pod's status. It is empty for a rule that the kubelet
	// does not have.
	Reason string
	// Resource is empty when no one amount is short.
	Resource   string
	Need, Have int64
	// Text qualifies the need, as in "on one NUMA node". Without a Resource it
	// is the whole message.
	Text string
	// Permanent is set when even the empty node would be too small.
	Permanent bool
}

// Wanting returns the refusal in words, without the amount that the node has.
func (r Refusal) Wanting() string {
	if r.Resource == "" {
		return r.Text
	}
	return fmt.Sprintf("needs %s %s", amount.Phrase(r.Resource, r.Need), r.Text)
}

// Message returns the refusal in words. holder names the node that has the amount Have, such as "the best".
func (r Refusal) Message(holder string) string {
	if r.Resource == "" {
		return r.Text
	}
	return fmt.Sprintf("%s; %s has %s", r.Wanting(), holder, amount.Short(r.Resource, r.Have))
}
