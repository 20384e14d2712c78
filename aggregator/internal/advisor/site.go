package advisor

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// site is a node as the scheduler's rules see it.
type site struct {
	name string
	// node is nil for a candidate that the fleet lacks.
	node  *fleet.Node
	stale bool
	// foreign is set for a kubelet's node that the watched cluster lacks.
	foreign bool
	// lost is the fleet's, for a node of the cluster.
	lost string
	// tolerationPlugin says whether the API server runs the admission plugin ExtendedResourceToleration.
	tolerationPlugin fleet.PluginState
}

func (f *Fleet) site(name string, node *fleet.Node) site {
	s := site{name: name, node: node, tolerationPlugin: f.ExtendedResourceToleration()}
	if node != nil {
		s.stale = node.StaleAt(f.StaleBefore)
		s.foreign = f.Foreign(node)
		if node.NodeObject != nil && node.NodeObject.Watched {
			s.lost = f.Lost
		}
	}
	return s
}

// Foreign reports whether an exporter tells of a kubelet that the watched cluster lacks.
func (f *Fleet) Foreign(node *fleet.Node) bool {
	return f.Watching && node.NodeObject == nil && node.Model != nil && !node.LastSeen.IsZero()
}

func (s site) basis() headroomv1.Basis { return BasisOf(s.node) }

// BasisOf returns what a verdict on a node, which may be nil, rests on.
func BasisOf(node *fleet.Node) headroomv1.Basis {
	switch {
	case node == nil:
		return headroomv1.Basis_BASIS_UNSPECIFIED
	case node.Model == nil:
		return headroomv1.Basis_BASIS_TOTALS
	case node.Approximate:
		return headroomv1.Basis_BASIS_NUMA_TOTALS
	}
	return headroomv1.Basis_BASIS_KUBELET
}

func refuse(cause headroomv1.RejectionCause, reason, text string) *admission.Refusal {
	return &admission.Refusal{Cause: cause, Reason: reason, Text: text, Permanent: true}
}

// eligibility applies the rules that hold however full the node is.
func (s site) eligibility(pod *workload.Pod) (*admission.Refusal, []admission.Doubt) {
	named := pod.Spec.GetNodeName()
	switch {
	case s.node == nil:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE, "", "the fleet has no node of this name"), nil
	case s.foreign:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE, "", "the cluster has no Node of this name"), nil
	case named != "" && named != s.name:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR, "", "the pod names another node, "+named), nil
	case pod.Spec.GetNeedsKubelet() && s.node.Setting.NoKubelet:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NO_KUBELET, "", "the host runs no kubelet"), nil
	}
	refusal, doubts := s.checkTaints(pod, named != "")
	if refusal != nil {
		return refusal, nil
	}
	doubts = append(doubts, pod.AntiAffinityDomains.Doubts(s.node.Labels)...)
	if s.lost != "" {
		doubts = append(doubts, admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: s.lost})
	}
	if s.node.NotReady {
		doubts = append(doubts, admission.Unknown("the node is not ready"))
	}
	for _, taint := range s.node.Taints {
		// Tolerating these gets a pod past the scheduler, but not past the kubelet.
		if taint.Key == corev1.TaintNodeDiskPressure || taint.Key == corev1.TaintNodePIDPressure ||
			taint.Key == corev1.TaintNodeMemoryPressure && !pod.Tolerates(taint) {
			doubts = append(doubts, admission.Unknown("the node has the taint "+taint.Key+", and while that lasts its kubelet may admit only critical pods"))
		}
	}
	if len(pod.LabelKeys) == 0 && len(pod.Spec.GetNodeAffinity()) == 0 {
		return nil, doubts
	}
	if !s.node.ObjectKnown && !s.node.Setting.NoKubelet {
		for _, key := range pod.LabelKeys {
			if _, known := s.node.Labels[key]; !known {
				return nil, append(doubts, admission.Unknown("without its Node object, the node's label "+key+" is unknown"))
			}
		}
	}
	if !pod.Selects(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: s.node.Labels}}) {
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR, "NodeAffinity", "the node does not match the pod's node selector or affinity"), nil
	}
	return nil, doubts
}
