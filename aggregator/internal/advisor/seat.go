package advisor

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL

	inFlight = headroomv1.DoubtCause_DOUBT_CAUSE_PODS_IN_FLIGHT
)

// seat is a node with the request's pods that have been placed on it so far.
type seat struct {
	site
	supply.State
	ports []*headroomv1.HostPort
	pods  []*workload.Pod
	// emptied is set on a stale node once the request has placed pods on it. It is the node's state with those pods
	// and without the node's own pods.
	emptied *supply.State
}

func newSeat(at site, alignment admission.Alignment) *seat {
	s := &seat{site: at}
	if at.node != nil {
		s.State = supply.New(at.node, alignment)
	}
	return s
}

// with returns the seat after a decision that was made as Followed.
func (s seat) with(pod *workload.Pod, d supply.Decision) *seat {
	if s.stale {
		s.emptied = s.emptiedWith(pod, d.Commons)
	}
	s.State, s.ports, s.pods = s.After(d), append(slices.Clip(s.ports), pod.HostPorts...), append(slices.Clip(s.pods), pod)
	return &s
}

// decide applies the scheduler's rules and then the kubelet's.
func (s *seat) decide(pod *workload.Pod, commons *supply.Commons, opts admission.Options) supply.Decision {
	refusal, doubts := s.eligibility(pod)
	if refusal == nil {
		refusal, doubts = s.checkPorts(pod, doubts)
	}
	if refusal != nil {
		return supply.Refused(*refusal)
	}
	opts.Bound = pod.Spec.GetNodeName() != ""
	d := s.Admit(pod, commons, opts)
	if s.stale {
		return s.decideStale(pod, commons, d, doubts)
	}
	d.Doubt(doubts...)
	return d
}

func (s *seat) checkPorts(pod *workload.Pod, doubts []admission.Doubt) (*admission.Refusal, []admission.Doubt) {
	if len(pod.HostPorts) == 0 {
		return nil, doubts
	}
	taken, unseen := slices.Clip(s.ports), s.node.Unseen
	for _, resident := range s.node.Residents {
		unseen = unseen || resident.Estimated
		knownToBeThere := !s.stale || resident.Held || s.podsAreWatched() && resident.Shape != nil
		if knownToBeThere {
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
		doubts = append(doubts, admission.Unknown("without their Pod objects, the host ports of the node's pods are unknown"))
	}
	return nil, doubts
}
