// Package kubelet predicts whether one node's kubelet admits a pod, and with
// which CPUs, memory and devices.
//
// New turns a snapshot into a Node. An Outlook is every state that the node
// may be in, which is more than one once the kubelet has picked devices at
// random, while pods are in flight, or when a fact about it is unknown. Admit tries a pod in each: if all
// admit it the pod fits, if none does it cannot, and otherwise it may fail.
//
// The packages below model the kubelet's resource managers, one each.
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
	// Grants is one outcome that admits the pod, a Grant per container. It is
	// nil when there is none or none can be predicted.
	Grants []Grant
	// Varies is set when other outcomes grant other CPUs or NUMA nodes.
	Varies bool
	// Refusals holds one Refusal for each reason that the kubelet could give.
	Refusals []Refusal
	// Doubts is why the verdict is MAY_FAIL.
	Doubts []Doubt
	// Steps tells the decision in words, when asked for.
	Steps []string
	// Next is the node with the pod admitted. Only a pod that was admitted as
	// Followed leaves a Next that covers every outcome.
	Next PossibleStates
}

// Grant is what one container gets.
type Grant struct {
	Container   string
	CPUs        cpuset.Set
	Memory      []memory.Request
	MemoryNodes numa.Mask
	Devices     []DeviceGrant
	// Nodes is the NUMA nodes of all of these.
	Nodes numa.Mask
	// Span is the most NUMA nodes that it needs in any outcome, at least 1. CPUs
	// that could be exclusive but that this node leaves shared span them all.
	Span int
}

// DeviceGrant is the slots that a container gets of one resource.
type DeviceGrant struct {
	Resource string
	Slots    []device.Slot
}

// Doubt is one reason why a pod may fail.
type Doubt struct {
	Cause   headroomv1.DoubtCause
	Message string
}

// Unknown is the doubt that comes of not knowing a state.
func Unknown(message string) Doubt { return Doubt{stateUnknown, message} }

func doubt(cause headroomv1.DoubtCause, format string, args ...any) Doubt {
	return Doubt{cause, fmt.Sprintf(format, args...)}
}

// Refusal is why a node does not take a pod.
type Refusal struct {
	Cause headroomv1.RejectionCause
	// Reason is the kubelet's. It is empty for a rule that the kubelet lacks.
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

// Wanting words the refusal without what any node has.
func (r Refusal) Wanting() string {
	if r.Resource == "" {
		return r.Text
	}
	return fmt.Sprintf("needs %s %s", amount.Phrase(r.Resource, r.Need), r.Text)
}

// Message words the refusal. holder names whoever has Have, such as "the best".
func (r Refusal) Message(holder string) string {
	if r.Resource == "" {
		return r.Text
	}
	return fmt.Sprintf("%s; %s has %s", r.Wanting(), holder, amount.Short(r.Resource, r.Have))
}
