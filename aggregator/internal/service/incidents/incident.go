package incidents

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// Kind is a kind of incident. A pod has at most one incident of each kind. The store keeps these words.
type Kind string

const (
	// Rejection means that the kubelet rejected the pod.
	Rejection Kind = "rejection"
	// Disagreement means that the kubelet did the opposite of what was predicted.
	Disagreement Kind = "disagreement"
	// ShadowRefusal means that the extender would have refused some nodes, but does not enforce there.
	ShadowRefusal Kind = "shadow_refusal"
	// Unscheduled means that the pod was deleted while the scheduler had no node for it.
	Unscheduled Kind = "unscheduled"
)

// Incident is something that went wrong with one pod, or would have.
type Incident struct {
	// ID is 0 until the store has the incident.
	ID        int64
	Kind      Kind
	Time      time.Time
	Namespace string
	Pod       string
	UID       string
	// Workload is KIND/NAME, or empty.
	Workload string
	// Node is empty unless the pod was bound.
	Node string
	// Reason and Message are what the kubelet or the scheduler said, or what the extender would have said.
	Reason  string
	Message string
	// Predicted and Basis are the prediction from when the pod was bound. They are zero if the binding was not seen.
	Predicted reason.Verdict
	Basis     placement.Basis
	// EncodedEvidence is the stored evidence, which only the edge can read. Only Store.Incident sets it.
	EncodedEvidence []byte
}

// Unsaved is an incident that is about to be stored, with the evidence that reproduces it.
type Unsaved struct {
	Incident
	Spec *model.PodSpec
	// Advice is nil if no advice could be given.
	Advice *placement.Advice
	// NodeBefore is the pod's node as it was without the pod, or nil.
	NodeBefore *model.Node
	// RefusedNodes is set only for a ShadowRefusal.
	RefusedNodes []RefusedNodes
}

// RefusedNodes is the nodes for which the extender would have given the scheduler one message.
type RefusedNodes struct {
	Message string
	Count   int
	// Names has the first few of the nodes.
	Names []string
}

// Filter narrows a list of incidents. An empty field matches every incident.
type Filter struct {
	Kind      Kind
	Namespace string
	Node      string
}

// Describe returns the fields of an incident that come from its pod.
func Describe(p *cluster.Pod) Incident {
	return Incident{
		Namespace: p.Namespace,
		Pod:       p.BareName,
		UID:       p.ObjectUID,
		Workload:  p.Workload,
		Node:      p.Node,
		Reason:    p.Reason,
		Message:   p.Message,
	}
}
