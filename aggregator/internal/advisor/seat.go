package advisor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL
)

// seat is a node with the request's pods that have been placed on it so far.
type seat struct {
	name string
	// node is nil for a candidate that the fleet lacks.
	node  *fleet.Node
	facts *fleet.Facts
	stale bool
	// foreign is set for a kubelet's node that the watched cluster lacks.
	foreign bool
	outlook admission.Outlook
	ports   []*headroomv1.HostPort
	pods    []*workload.Pod
}

func (r *Request) seat(f Fleet, name string, node *fleet.Node) *seat {
	s := &seat{name: name, node: node}
	if node != nil {
		s.facts, s.stale = node.Facts, node.StaleAt(f.StaleBefore)
		s.foreign = f.Watching && node.Object == nil && s.facts.Model != nil && !node.LastSeen.IsZero()
		s.outlook = admission.NewOutlook(s.facts.Model, s.facts.Setting, r.alignment)
	}
	return s
}

// seats returns the nodes to choose from, in order of name.
func (r *Request) seats(f Fleet) (seats []*seat) {
	for _, name := range r.candidates {
		seats = append(seats, r.seat(f, name, f.Get(name)))
	}
	if len(r.candidates) == 0 {
		seats = make([]*seat, 0, f.Len())
		for node := range f.From("") {
			seats = append(seats, r.seat(f, node.Name, node))
		}
	}
	return seats
}

func (s *seat) basis() headroomv1.Basis {
	if s.facts.Model == nil {
		return headroomv1.Basis_BASIS_TOTALS
	}
	return headroomv1.Basis_BASIS_KUBELET
}

// with returns the seat after a decision that was made as Followed.
func (s seat) with(pod *workload.Pod, d admission.Decision) *seat {
	s.outlook, s.ports, s.pods = d.Next, append(slices.Clip(s.ports), pod.HostPorts...), append(slices.Clip(s.pods), pod)
	return &s
}

// decide applies the scheduler's rules and then the kubelet's.
func (s *seat) decide(pod *workload.Pod, opts admission.Options) admission.Decision {
	refusal, doubts := s.eligibility(pod)
	if refusal == nil {
		refusal, doubts = s.checkPorts(pod, doubts)
	}
	if refusal != nil {
		return admission.Decision{Verdict: noFit, Refusals: []admission.Refusal{*refusal}}
	}
	opts.Bound = pod.Spec.GetNodeName() != ""
	d := s.outlook.Admit(pod.Shape, opts)
	if s.stale {
		return s.doubtReport(pod, d, doubts)
	}
	if d.Verdict == noFit {
		return d
	}
	if claims := pod.Spec.GetResourceClaims(); len(claims) > 0 {
		doubts = append(doubts, admission.Doubt{
			Cause:   headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED,
			Message: "resource claims are not modelled: " + strings.Join(claims, ", "),
		})
	}
	for _, feature := range pod.Spec.GetUnmodelledFeatures() {
		doubts = append(doubts, admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, Message: "not modelled: " + feature})
	}
	if len(doubts) > 0 {
		d.Verdict, d.Doubts = mayFail, append(d.Doubts, doubts...)
	}
	return d
}

// doubtReport trusts a stale report only in what cannot have changed. A node
// that was full may have emptied.
func (s *seat) doubtReport(pod *workload.Pod, d admission.Decision, doubts []admission.Doubt) admission.Decision {
	message := "the node has been silent since " + s.node.LastSeen.UTC().Format(time.RFC3339)
	if d.Verdict == noFit {
		if d.Refusals[0].Permanent || !s.holdsWhenEmpty(pod) {
			return d
		}
		message += "; by its last report the pod " + d.Refusals[0].Message("it")
		d.Next = s.outlook
	}
	stale := admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: message}
	d.Verdict, d.Doubts = mayFail, slices.Concat([]admission.Doubt{stale}, d.Doubts, doubts)
	return d
}

// holdsWhenEmpty reports whether allocatable covers a pod and those placed before it.
func (s *seat) holdsWhenEmpty(pod *workload.Pod) bool {
	asked := amount.Map{}
	for _, p := range append(slices.Clip(s.pods), pod) {
		for _, ask := range p.Shape.Requests() {
			asked[ask.Resource] += ask.Amount
		}
	}
	return !slices.ContainsFunc(s.outlook.Totals, func(total admission.Total) bool { return asked[total.Resource] > total.Allocatable })
}

func refuse(cause headroomv1.RejectionCause, reason, text string) *admission.Refusal {
	return &admission.Refusal{Cause: cause, Reason: reason, Text: text, Permanent: true}
}

func unknown(message string) admission.Doubt {
	return admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, Message: message}
}

// eligibility applies the rules that hold however full the node is.
func (s *seat) eligibility(pod *workload.Pod) (_ *admission.Refusal, doubts []admission.Doubt) {
	named := pod.Spec.GetNodeName()
	switch {
	case s.node == nil:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE, "", "the fleet has no node of this name"), nil
	case s.foreign:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE, "", "the cluster has no Node of this name"), nil
	case named != "" && named != s.name:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR, "", "the pod names another node, "+named), nil
	case pod.Spec.GetNeedsKubelet() && s.outlook.NoKubelet:
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NO_KUBELET, "", "the host runs no kubelet"), nil
	}
	if refusal := s.checkTaints(pod, named != ""); refusal != nil {
		return refusal, nil
	}
	if s.facts.NotReady {
		doubts = append(doubts, unknown("the node is not ready"))
	}
	for _, taint := range s.facts.Taints {
		// Tolerating these gets a pod past the scheduler, but not past the kubelet.
		if taint.Key == corev1.TaintNodeDiskPressure || taint.Key == corev1.TaintNodePIDPressure ||
			taint.Key == corev1.TaintNodeMemoryPressure && !pod.Tolerates(taint) {
			doubts = append(doubts, unknown("the node has the taint "+taint.Key+", and while that lasts its kubelet may admit only critical pods"))
		}
	}
	if len(pod.LabelKeys) == 0 && len(pod.Spec.GetNodeAffinity()) == 0 {
		return nil, doubts
	}
	if !s.facts.ObjectKnown && !s.outlook.NoKubelet {
		for _, key := range pod.LabelKeys {
			if _, known := s.facts.Labels[key]; !known {
				return nil, append(doubts, unknown("without its Node object, the node's label "+key+" is unknown"))
			}
		}
	}
	if !pod.Selects(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: s.facts.Labels}}) {
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR, "NodeAffinity", "the node does not match the pod's node selector or affinity"), nil
	}
	return nil, doubts
}

// checkTaints holds a pod that names its node to NoExecute alone, as the kubelet does.
func (s *seat) checkTaints(pod *workload.Pod, bound bool) *admission.Refusal {
	repels := func(key string) bool {
		return !bound && !pod.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	switch {
	case s.facts.NotReady && repels(corev1.TaintNodeNotReady):
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NOT_READY, "", "the node is not ready")
	case s.facts.Cordoned && repels(corev1.TaintNodeUnschedulable):
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_CORDONED, "", "the node is cordoned")
	}
	for _, taint := range s.facts.Taints {
		reason := ""
		if taint.Effect == corev1.TaintEffectNoExecute {
			reason = "TaintToleration"
		} else if bound || taint.Effect != corev1.TaintEffectNoSchedule {
			continue
		}
		if !pod.Tolerates(taint) {
			return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_TAINT, reason, "the pod does not tolerate taint "+taint.ToString())
		}
	}
	return nil
}

func (s *seat) checkPorts(pod *workload.Pod, doubts []admission.Doubt) (*admission.Refusal, []admission.Doubt) {
	if len(pod.HostPorts) == 0 {
		return nil, doubts
	}
	taken, unseen := slices.Clip(s.ports), s.facts.Unseen
	for _, resident := range s.facts.Residents {
		if unseen = unseen || resident.Estimated; !s.stale {
			taken = append(taken, resident.HostPorts...)
		}
	}
	for _, port := range pod.HostPorts {
		if slices.ContainsFunc(taken, func(other *headroomv1.HostPort) bool { return workload.Clash(port, other) }) {
			return &admission.Refusal{
				Cause: headroomv1.RejectionCause_REJECTION_CAUSE_HOST_PORT, Reason: "NodePorts",
				Text: fmt.Sprintf("host port %d is taken", port.GetPort()),
			}, nil
		}
	}
	if unseen {
		doubts = append(doubts, unknown("without their Pod objects, the host ports of the node's pods are unknown"))
	}
	return nil, doubts
}
