package advisor

import (
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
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
		return s.doubtReport(pod, commons, d, doubts)
	}
	d.Doubt(doubts...)
	return d
}

// doubtReport trusts a stale report only in what cannot have changed. A node
// that was full may have emptied.
func (s *seat) doubtReport(pod *workload.Pod, commons *supply.Commons, d supply.Decision, doubts []admission.Doubt) supply.Decision {
	message := "the node has been silent since " + s.node.LastSeen.UTC().Format(time.RFC3339)
	if d.Verdict == noFit {
		if d.Refusals[0].Permanent || !s.holdsWhenEmpty(pod) {
			return d
		}
		message += "; by its last report the pod " + d.Refusals[0].Message("it")
		d.Next, d.Shape, d.Commons = s.Outlook, pod.Shape, commons
	}
	stale := admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: message}
	d.Verdict, d.Doubts = mayFail, slices.Concat([]admission.Doubt{stale}, d.Doubts, doubts)
	return d
}

// holdsWhenEmpty reports whether allocatable covers a pod, those placed before it and the held ones.
func (s *seat) holdsWhenEmpty(pod *workload.Pod) bool {
	asked := amount.Map{}
	for _, resident := range s.node.Residents {
		for _, ask := range resident.Requests {
			if resident.Held {
				asked[ask.Resource] += ask.Amount
			}
		}
	}
	for _, p := range append(slices.Clip(s.pods), pod) {
		for _, ask := range p.Shape.Requests() {
			asked[ask.Resource] += ask.Amount
		}
	}
	return !slices.ContainsFunc(s.Outlook.Totals, func(total admission.Total) bool { return asked[total.Resource] > total.Allocatable })
}

func (s *seat) checkPorts(pod *workload.Pod, doubts []admission.Doubt) (*admission.Refusal, []admission.Doubt) {
	if len(pod.HostPorts) == 0 {
		return nil, doubts
	}
	taken, unseen := slices.Clip(s.ports), s.node.Unseen
	for _, resident := range s.node.Residents {
		if unseen = unseen || resident.Estimated; !s.stale || resident.Held {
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
